# shellcheck shell=bash
eventlets new app
block json 1 >app/tests/moves.jsonl
eventlets test app --update | has '"time":"2026-01-01T08:10:00.000Z"'
block ts 1 >app/fridge.ts
printf '%s\n' fridge,temp a,1 a,2 | eventlets run app/fridge.ts | has '"fridge":"a","temp":2'
node "$CHECKOUT/crates/console/web/node_modules/typescript/bin/tsc" --project app

cd app || exit
eventlets serve .
echo '{"type":"Reading","id":"S-1","temp":9,"fridge":"a"}' | eventlets publish
run 1
has TooWarm <tests/recorded.expected.jsonl
