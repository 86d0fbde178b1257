# shellcheck shell=bash
printf '%s\n' time,type,sensor,temp 2026-01-01T00:00:00,Reading,s1,9 2026-01-01T00:00:01,Reading,s1,10 >readings.csv
run 1
printed | has '"mean":9.5'
mkdir tables && printf '%s\n' id,room,most s1,hall,8 >tables/sensors.csv
block sql 1 >hot.epl
eventlets run hot.epl readings.csv | has Alarm
block js 1 >sensor.js
eventlets run sensor.js readings.csv | has '"mean":9.5'
{ block js 2 && echo 'onExpiration(reason, ctx) { ctx.publish("Ended", { reason }); }'; } | class >until.js
printf '%s\n' time,type 2026-01-01,Unloaded 2026-01-02,Signed | eventlets run until.js | has '"reason":"until"'
shown json 1 "it is part of an answer"
