# shellcheck shell=bash
block js 1 >monitor.js
mkdir tables && printf '%s\n' id,limit S-1,4 >tables/shipments.csv
printf '%s\n' type,time,shipmentID,temp Reading,2026-01-01,S-1,5 | eventlets run monitor.js >out
has TooWarm <out
has '"readings":1' <out
