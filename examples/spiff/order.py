"""SpiffWorkflow runs order.bpmn, and leaves its stream task to an Eventlets server, which it calls over SOAP.

eventlets serve examples/spiff/monitor.js
python order.py http://127.0.0.1:PORT SHIPMENT DESTINATION
"""

import json
import sys
from pathlib import Path

import zeep
from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser
from SpiffWorkflow.bpmn.script_engine import PythonScriptEngine, TaskDataEnvironment


def main(url: str, shipment: str, destination: str) -> None:
    transport = zeep.Transport()
    transport.session.trust_env = False
    eventlets = zeep.Client(f"{url}/ws/espt?wsdl", transport=transport).service

    def monitor(shipment: str, destination: str) -> str:
        quoted = destination.replace("'", "''")
        # The call returns when the shipment has arrived.
        reply = eventlets.EsptInstantiate(
            EsptName="MonitorShipment",
            EventStreamFilter="Reading",
            SubStreamAttribute="shipmentID",
            SubStreamId=shipment,
            CompletionCondition=f"location = '{quoted}'",
            Timeout="P2D",
            PublishedEventType=["ThresholdExceeded"],
            Blocking=True,
        )
        return str(reply.Reason)

    parser = BpmnParser()
    parser.add_bpmn_file(str(Path(__file__).with_name("order.bpmn")))
    engine = PythonScriptEngine(TaskDataEnvironment({"monitor": monitor}))
    workflow = BpmnWorkflow(parser.get_spec("Order"), script_engine=engine)
    workflow.get_next_task().set_data(shipment=shipment, destination=destination)
    workflow.do_engine_steps()
    print(json.dumps({"completed": workflow.is_completed(), **workflow.data}))


if __name__ == "__main__":
    main(*sys.argv[1:])
