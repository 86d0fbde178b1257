# shellcheck shell=bash
background provider '[0-9]' python3 examples/telco/telco2.py 0
replace '^python3 .*' ''
replace localhost:8080 "127.0.0.1:$(grep -oE '[0-9]+$' ../provider.log)"
mkdir app
{ echo 'async onEvent({ number }, ctx) {' && block js 1 && echo 'ctx.publish("Ported", reply); }'; } | class >app/a.js
eventlets check app
eventlets serve
run 1
printed | has REST
curl localhost:7400/v1/registry/revisions --get --data-urlencode "where=$(block text 1)"
curl localhost:7400/v1/registry/events --json "$(block json 1 | sed 's/"Id": 3/"Id": 1/')"
curl 'localhost:7400/v1/events?type=QoSEvent' | has '"Accuracy":0.99'
