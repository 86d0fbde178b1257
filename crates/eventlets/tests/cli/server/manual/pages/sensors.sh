# shellcheck shell=bash
mkdir -p APP/knowledge
{ block turtle 1 && block turtle 2; } >APP/knowledge/store.ttl
cat >repository.n3 <<'END'
@prefix ct: <http://www.insight-centre.org/citytraffic#> .
@prefix geo: <http://www.w3.org/2003/01/geo/wgs84_pos#> .
<garage> <http://www.w3.org/ns/sosa/observes> [ a ct:ParkingVacancy ] ; geo:lat 56.151 ; geo:long 10.2 .
END
run 1
printed | has fridge1
printed | has garage
