# shellcheck shell=bash
mkdir app && cp -r examples/cold-chain/tables app/
sed -n "/^export default class ShipmentMonitor/,/^}/p" "$CHECKOUT/docs/eventlets.md" >app/monitor.js
{ echo type,shipmentID,temp && seq -f 'Reading,S-201,%g' 101; } >readings.csv
eventlets serve
run 1
printed | has '"readings":101'
printf '2026-01-01,7,3\n' >export.csv
run 2
eventlets history --filter 'id = 7' | has '"temp":3'
