# shellcheck shell=bash
run 1
diff <(block text 1) <(printed)
block csv 1 >monday.csv
run 2
diff <(block json 1) <(printed)
block js 1 >incident.js
run 3
block json 2 >tests/incident.jsonl
run 4
diff <(block text 2) <(printed)
run 5
run 6
printed | has '"readings":2'

sed -e '/readings = 0;/r '<(block js 2) -e '/this.readings++;/r '<(block js 3) shipment.js >../saved.js
mv ../saved.js shipment.js
is_reloaded() { curl localhost:7400/v1/app | has warmest; }
await is_reloaded
run 7
printed | has '"key":"S-1"'
crash
run 8
run 9
printed | has raise
node "$CHECKOUT/crates/console/web/node_modules/typescript/bin/tsc"
