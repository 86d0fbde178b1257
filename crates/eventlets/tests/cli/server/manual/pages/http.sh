# shellcheck shell=bash
eventlets new app
sed -i 's/static key = "id"/static key = "shipmentID"/' app/shipment.js
eventlets serve app
run 1
printed | has '"readings":1'
without_ids() { tr -d ' \n' | sed -E 's/"[0-9]+-[0-9]+"/ID/g'; }
printf '{"a":1}\n{a}\n{"a":2}\n' |
  curl localhost:7400/v1/events -H 'content-type: application/x-ndjson' --data-binary @- | without_ids >answer
diff answer <(block json 1 | without_ids)
