# shellcheck shell=bash
mkdir app && cp examples/orders/implicit/monitor.js app/
cat >app/order.bpmn <<END
<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:ev="urn:eventlets:bpmn"><process id="Order">
<startEvent id="start"/> $(block xml 1) <endEvent id="end"/>
<sequenceFlow id="a" sourceRef="start" targetRef="monitor"/><sequenceFlow id="b" sourceRef="monitor" targetRef="end"/>
</process></definitions>
END
eventlets check app

eventlets serve examples/orders/implicit/monitor.js
arrive() {
  eventlets inspect MonitorShipment 42 >/dev/null 2>&1 &&
    echo '{"type":"Reading","shipmentID":42,"location":"Mainz","destination":"Mainz"}' | eventlets publish
}
await arrive &
run 1
printed | has "$(block sh 1 | sed -n 's/^# \(.*\),"completedAt.*/\1/p')"
