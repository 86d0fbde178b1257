# shellcheck shell=bash
{ block js 1 && echo 'onEvent(_, ctx) { ctx.publish("Seen", { key: ctx.key }); }'; } | class >a.js
echo '<event truck="T"><type>Reading</type><temp>9</temp><shipment><id>4</id></shipment></event>' |
  eventlets run a.js --xml-event event | has '"key":["T",4]'
