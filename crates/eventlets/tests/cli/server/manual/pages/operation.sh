# shellcheck shell=bash
eventlets serve examples/cold-chain --clock event
eventlets publish examples/cold-chain/input.jsonl
eventlets list Shipment >before
run 1
eventlets serve --data restored
eventlets list Shipment | diff - before
