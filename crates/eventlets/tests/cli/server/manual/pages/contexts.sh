# shellcheck shell=bash
block toml 1 >eventlets.toml
echo 'static filter = "temp > 8"; onEvent(e, ctx) { ctx.publish("Hot", { sensor: e.sensor, temp: e.temp }); }' | class >a.js
echo '{"type":"TempReport","vendor":"acme","device":"d","data":{"degrees":212}}' | eventlets run . | has '"sensor":"d","temp":100'
