#!/usr/bin/env bash
# Follows one page of the manual, whose blocks are in blocks/, by the script $1. Servers get free loopback ports.
set -eEo pipefail
top=$PWD
export HOME=$top/home EVENTLETS_URL=none
unset EVENTLETS_TOKEN
mkdir "$HOME" work
cd work
cp -r "$CHECKOUT/examples" .
started=()
trap 'kill -9 "${started[@]}" 2>/dev/null || true' EXIT
trap 'echo "failed: $BASH_COMMAND" >&2; tail -n 5 "$top"/*.log "$top/out" >&2 2>/dev/null || true' ERR

# block LANGUAGE N prints a block.
block() {
  echo "$1-$2" >>"$top/used"
  cat "$top/blocks/$1-$2"
}

# run N runs a block of shell. Servers go to the background by themselves, as if in another terminal.
run() {
  eval "$(block sh "$1" | sed -E '/^eventlets serve/s/ &$//')" >"$top/out"
}

# Of the last block that ran.
printed() { cat "$top/out"; }
has() { grep -F -- "$1" >/dev/null; }

# Puts something that is here in the place of an example, in all blocks.
replace() { sed -i "s|$1|$2|g" "$top"/blocks/*; }

# For a block that cannot be run, with the reason.
shown() { block "$1" "$2" >/dev/null; }

await() {
  for _ in $(seq 1200); do
    "$@" && return
    sleep 0.05
  done
  return 1
}

# background NAME PATTERN COMMAND... starts a command, and waits for its log to match.
background() {
  : >"$top/$1.log"
  "${@:3}" >"$top/$1.log" 2>&1 &
  started+=($!)
  await grep -qE "$2|^error" "$top/$1.log" && grep -qE "$2" "$top/$1.log"
}

eventlets() {
  case $1 in
  serve | demo)
    local listen=(--listen 127.0.0.1:0)
    [[ $* != *--listen* ]] || listen=()
    background server 'listening on' env TMPDIR="$top" "$BINARY" "${@/0.0.0.0:7400/127.0.0.1:0}" "${listen[@]}"
    EVENTLETS_URL=$(sed -n 's/.*listening on //p' "$top/server.log")
    ;;
  tail) timeout 1 "$BINARY" "$@" || [ $? = 124 ] ;;
  *) "$BINARY" "$@" ;;
  esac
}

curl() {
  local call=(command curl --silent --show-error --fail-with-body --noproxy '*' "${@/#localhost:7400/$EVENTLETS_URL}")
  if [ "$1" = -N ]; then "${call[@]}" --max-time 1 2>/dev/null || [ $? = 28 ]; else "${call[@]}"; fi
}

crash() {
  kill -9 "${started[-1]}"
  wait "${started[-1]}" 2>/dev/null || true
  unset 'started[-1]'
}

start_nats() {
  background nats 'Server is ready' nats-server -a 127.0.0.1 -p -1 "$@"
  replace 'nats://nats[^ "]*' "nats://$(sed -n 's/.*Listening for client connections on //p' "$top/nats.log")"
}

# Wraps the members on standard input in a class.
class() { echo "export default class ${1:-A} { $(cat)"$'\n}'; }

# shellcheck source=/dev/null
source "$1"
