# shellcheck shell=bash
mkdir app && echo 'onEvent(e, ctx) { ctx.publish("Seen", { temp: e.temp }); }' | class >app/a.js
echo '2026-01-01T00:00:00 7 1 21.5' >sensors.txt
echo '2026-01-01T00:00:01 7 2 21.6' >>sensors.txt
run 1
printed | has '"temp":21.6'
