"""What the tests ask of other people's programs. Each command prints JSON."""

import json
import sys
from pathlib import Path
from typing import Any

from lxml import etree
from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser


def paths(file: str, cases: str) -> list[list[str]]:
    """For each process and its variables, the tasks that SpiffWorkflow passes."""
    parser, found = BpmnParser(), []
    parser.add_bpmn_file(file)
    for case in json.loads(Path(cases).read_text()):
        workflow = BpmnWorkflow(parser.get_spec(case["process"]), parser.get_subprocess_specs(case["process"]))
        workflow.get_next_task().set_data(**case)
        workflow.do_engine_steps()
        while task := workflow.get_next_task(state=TaskState.READY):
            task.run()
            workflow.do_engine_steps()
        names = [task.task_spec.name for task in workflow.get_tasks(state=TaskState.COMPLETED)]
        found.append(sorted(name for name in names if name.startswith("t")) if workflow.is_completed() else ["stuck"])
    return found


def validate(schema: str, *files: str) -> list[str]:
    validator = etree.XMLSchema(etree.parse(schema, etree.XMLParser(no_network=True)))
    return [str(validator.error_log) for file in files if not validator.validate(etree.parse(file))]


def inventory(*files: str) -> list[Any]:
    """Every element of each file, with its attributes and text."""

    def describe(element: Any) -> Any:  # noqa: ANN401
        attributes = {name: value for name, value in element.attrib.items() if name != "targetNamespace"}
        return [element.tag, attributes, (element.text or "").strip()]

    return [[describe(element) for element in etree.parse(file).iter("{*}*")] for file in files]


def merge(bpel: str) -> list[dict[str, str]]:
    """What the stylesheet in an exported process makes of two variables: with a message, and with one value."""
    sheet = next(etree.parse(bpel).iter("{http://www.w3.org/1999/XSL/Transform}stylesheet"))
    transform = etree.XSLT(etree.fromstring(etree.tostring(sheet)))
    Path("more.xml").write_text("<m><message><b>3</b><c>4</c></message><reason>stopped</reason></m>")
    data, more = (
        etree.fromstring("<data><a>1</a><b>2</b></data>"),
        f"document('{Path('more.xml').resolve().as_uri()}')/m/",
    )
    results = [transform(data, more=more + "message", name="''"), transform(data, more=more + "reason", name="'b'")]
    return [{child.tag: child.text for child in result.getroot()} for result in results]


if __name__ == "__main__":
    commands: dict[str, Any] = {"paths": paths, "validate": validate, "inventory": inventory, "merge": merge}
    print(json.dumps(commands[sys.argv[1]](*sys.argv[2:])))
