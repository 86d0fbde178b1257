# shellcheck shell=bash
mkdir knowledge && echo '<fridge> <id> 17 ; <urn:eventlets:rdf:locatedIn> <kitchen> .' >knowledge/store.ttl
block sparql 1 >warm.rq
printf '%s\n' time,type,device,temp 2026-01-01T00:00,Reading,17,9 2026-01-01T00:06,Reading,17,1 |
  eventlets run . | has RoomTooWarm
