# shellcheck shell=bash
cp -r examples/cold-chain app
block toml 1 >app/eventlets.toml
eventlets serve app
echo '{"type":"Loaded","cargo":{"shipment":"S-1"}}' | eventlets publish
curl 'localhost:7400/v1/events?correlation=shipment&id=S-1' | has Loaded
run 1
printed | has '"events":[]'
