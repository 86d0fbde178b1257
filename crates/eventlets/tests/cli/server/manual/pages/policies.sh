# shellcheck shell=bash
run 1
printed | has PolicyAction
mkdir -p app/{lib,tables}
printf '%s\n' id,status,age gina,guest,30 >app/tables/persons.csv
printf '%s\n' id,security,x1,y1,x2,y2 office,restricted,10,0,20,20 lobby,public,0,0,9,20 >app/tables/rooms.csv
echo ben,employee,40 >>app/tables/persons.csv
{ block toml 1 && block toml 2 && block toml 3; } >app/eventlets.toml
block js 1 >app/lib/places.js
block text 1 >app/guests.dpl
block text 2 >app/escort.dpl
echo 'IF person A IS NORTH BY 3m OF person B AND B IS OLDER THAN A THEN open window' >app/north.dpl
printf '%s\n' time,type,person,x,y 2026-01-01T00:00:09,Position,gina,12,4 2026-01-01T00:00:10,Position,ben,12,0 |
  eventlets run app >out
has '"policy":"guests"' <out
has '"action":"open window"' <out
has "$(block json 1 | tr -d '\n' | sed 's/, "facts/,"facts/; s/"\.\.\.".*//')" <out
