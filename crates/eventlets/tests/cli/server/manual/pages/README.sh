# shellcheck shell=bash
block js 1 >vessel.js
printf '%s\n' MMSI,time 1,2026-01-01T00:00 2,2026-01-01T01:00 | eventlets run vessel.js | has '"vessel":1,"reports":1'

# scripts/try-install does the installing.
cargo() { [ -f "$CHECKOUT/${*: -1}/src/main.rs" ]; }
run 1
printed | has "$(head -n 1 examples/cold-chain/expected.jsonl)"
printed | has '1 passed, 0 failed'
curl localhost:7400/v1/eventlets | has Shipment
