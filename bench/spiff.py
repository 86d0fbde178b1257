"""Runs order.bpmn in SpiffWorkflow. Prints the seconds without start-up, and how many orders were reviewed."""

import sys
import time
from pathlib import Path

from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser


def main(instances: int) -> None:
    parser = BpmnParser()
    parser.add_bpmn_file(str(Path(__file__).with_name("order.bpmn")))
    spec, reviewed, start = parser.get_spec("Order"), 0, time.perf_counter()
    for index in range(instances):
        workflow = BpmnWorkflow(spec)
        workflow.get_next_task().set_data(total=index % 1000)
        workflow.do_engine_steps()
        while task := workflow.get_next_task(state=TaskState.READY):
            reviewed += task.task_spec.name == "review"
            task.run()
            workflow.do_engine_steps()
        if not workflow.is_completed():
            sys.exit(f"instance {index} did not complete")
    print(time.perf_counter() - start, reviewed)


if __name__ == "__main__":
    main(int(sys.argv[1]))
