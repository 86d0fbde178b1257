# shellcheck shell=bash
{ echo 'static key = "shipmentID";' && block js 1; } | class >a.js
{ block toml 1 && block toml 2 && block toml 3; } >eventlets.toml
block json 1 >replies.jsonl
echo '{"shipmentID":"S-201","truckID":"T-7","temp":7}' | eventlets run a.js --replies replies.jsonl | has '"depot":"Mainz"'
