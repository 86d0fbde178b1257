# shellcheck shell=bash
mkdir app
echo 'static key = "shipmentID"; count = 0; lastNote = ""; onEvent() { this.count++; }' | class Shipment >app/shipment.js
eventlets serve app
echo '{"shipmentID":1}' | eventlets publish
block js 1 >app/shipment.js
eventlets deploy app
eventlets inspect Shipment 1 | has '"readings":{"count":1,"warm":0}'

echo '// The next version.' >>app/shipment.js
run 1
eventlets versions --json | has '"version":4'
shown rust 1 "it is a doctest"
