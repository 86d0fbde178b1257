# shellcheck shell=bash
start_nats
cp -r examples/patients/{app,events.jsonl} .
block toml 1 >app/eventlets.toml
{ echo 'instance = "patient"' && block toml 2; } >channel.toml
run 1
# Core NATS keeps nothing for a source that is still connecting.
has_alerts() { eval "$(block sh 1 | tail -n 1)" && eventlets history --kind published | has Alert; }
await has_alerts
run 2
[ -d bed-17 ]
shown rust 1 "it is a doctest"
