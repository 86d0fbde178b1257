# shellcheck shell=bash
cp -r examples/cold-chain app
openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out chain.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 2>/dev/null
export CURL_CA_BUNDLE=chain.pem
replace https://events.example.com:7400 localhost:7400
run 1
printed | has Shipment
