"""Processes, their models, and stream tasks."""

import json
import select
from contextlib import ExitStack
from itertools import pairwise

from .served import Served, head, status_on, until
from .trial import KIB, MIB, Event, Files, Outcome, Trial, case, lines, many, nested, padded, require, require_equal

MODEL_SIZES = "a model's file; a process's elements, flows and nested subprocesses"
HOLDINGS = "an instance's variables; its tokens; what it can compensate"
EARLY = "an instance's early messages; what a stream task raises before its token"
ENDS = '<startEvent id="start"/><endEvent id="end"/>'
WATCHER = {"watcher.js": "export default class Watcher {}"}


def flows(*ids: str) -> str:
    return "".join(f'<sequenceFlow id="{a}_{b}" sourceRef="{a}" targetRef="{b}"/>' for a, b in pairwise(ids))


def model(body: str, before: str = "") -> dict[str, str]:
    namespaces = 'xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:ev="urn:eventlets:bpmn"'
    return {"main.bpmn": f'<definitions {namespaces}>{before}<process id="Main">{body}</process></definitions>'}


def tasks(count: int) -> Files:
    return model(ENDS + many('<task id="t§"/>', count) + flows("start", *(f"t{n}" for n in range(count)), "end"))


def script(code: str) -> str:
    return f'<scriptTask id="script"><script><![CDATA[{code}]]></script></scriptTask>'


def loop(steps: list[str]) -> str:
    """Goes through the steps `n` times."""
    condition = "<conditionExpression>n &gt; 0</conditionExpression>"
    return (
        f'{ENDS}{script("data.n--")}<exclusiveGateway id="more" default="more_end"/>'
        f'<sequenceFlow id="again" sourceRef="more" targetRef="script">{condition}</sequenceFlow>'
        + flows("start", "script", *steps, "more", "end")
    )


def start(instance: int, **variables: object) -> Event:
    return {"type": "StartProcess", "instance": instance, **variables}


def instances_with(status: str, outcome: Outcome) -> list[int]:
    return [event["instance"] for event in outcome.events() if event.get("status") == status]


def start_fails(trial: Trial, files: Files, within: int, beyond: list[int], text: str) -> None:
    outcome = trial.run(files, lines(start(index, n=n) for index, n in enumerate([*beyond, within])))
    outcome.require_letters(text, len(beyond))
    require_equal([event["instance"] for event in outcome.events() if "status" in event], [len(beyond)])


@case(MODEL_SIZES)
def model_sizes(trial: Trial) -> None:
    def parallel(count: int) -> Files:
        return model(ENDS + many('<sequenceFlow id="f§" sourceRef="start" targetRef="end"/>', count))

    def subprocesses(levels: int) -> Files:
        return model(
            ENDS + flows("start", "s0", "end") + many('<subProcess id="s§">', levels) + "</subProcess>" * levels
        )

    trial.refuses(lambda size: {"main.bpmn": padded(tasks(1)["main.bpmn"], size)}, 16 * MIB, [16 * MIB + 1], "16 MiB")
    trial.refuses(tasks, 9997, [10_001], "it has over")
    trial.check(model(many('<task id="t§"/>', 750_000))).require(2, "10000 elements")
    trial.refuses(parallel, 30_000, [30_001, 250_000], "30000 flows")
    trial.refuses(subprocesses, 31, [33, 200], "32 levels")


@case("nesting in a model's XML")
def xml_nesting(trial: Trial) -> None:
    def deep(levels: int) -> Files:
        return model(ENDS + flows("start", "end"), nested(levels, '<a xmlns="urn:other">', "", "</a>"))

    trial.refuses(deep, 255, [257, 500_000], "256 levels")


@case("an EPC's elements and arcs; the elements of one scope for BPEL")
def conversions(trial: Trial) -> None:
    def epc(items: int, arcs: int) -> Outcome:
        nodes = "".join(f'<{("event", "function")[n % 2]} id="{n}"/>' for n in range(items))
        ends = (n % (items - 1) for n in range(arcs))
        links = "".join(f'<arc><flow source="{n}" target="{n + 1}"/></arc>' for n in ends)
        text = f'<epml><directory><epc epcId="1" name="Main">{nodes}{links}</epc></directory></epml>'
        return trial.command("convert", trial.file("main.epml", text), "--to", "bpmn")

    def bpel(count: int) -> Outcome:
        return trial.command("convert", trial.app(tasks(count)) / "main.bpmn", "--to", "bpel")

    epc(5000, 4999).require(0)
    epc(5001, 5000).require(2, "5000 elements")
    epc(5, 10_001).require(2, "10000 arcs")
    bpel(1990).require(0)
    bpel(2001).require(2, "2000 elements")


@case("the states that `check` tries")
def checked_states(trial: Trial) -> None:
    def choices(count: int) -> Files:
        """Each branch ends early, or goes on to a join."""
        branch = '<exclusiveGateway id="x§"/><task id="t§"/>' + flows("fork", "x§", "t§", "join") + flows("x§", "end")
        gateways = '<parallelGateway id="fork"/><parallelGateway id="join"/>'
        return model(ENDS + gateways + flows("start", "fork") + flows("join", "end") + many(branch, count))

    few = trial.check(choices(3))
    require(few.status == 0 and "too many" not in few.log, few.log)
    trial.check(choices(40)).require(0, "too many")


@case(HOLDINGS)
def variables(trial: Trial) -> None:
    files = model(ENDS + flows("start", "end"))
    values = ["x" * (MIB + 1), json.loads(nested(102)), "x" * (MIB - KIB), json.loads(nested(99))]
    outcome = trial.run(files, lines(start(index, value=value) for index, value in enumerate(values)))
    outcome.require_letters("variable", 2)
    require_equal(instances_with("completed", outcome), [2, 3])


@case(HOLDINGS)
def tokens(trial: Trial) -> None:
    files = model(loop(["fork"]) + '<parallelGateway id="fork"/><userTask id="wait"/>' + flows("fork", "wait"))
    start_fails(trial, files, 990, [1001, 10**9], "1000 tokens")


@case(HOLDINGS)
def compensations(trial: Trial) -> None:
    undoable = """<task id="do"/><task id="undo" isForCompensation="true"/>
        <boundaryEvent id="regret" attachedToRef="do"><compensateEventDefinition/></boundaryEvent>
        <association id="by" sourceRef="regret" targetRef="undo"/>"""
    start_fails(trial, model(loop(["do"]) + undoable), 10_000, [10_001], "10000 things to compensate")


@case("steps without waiting; a script")
def steps(trial: Trial) -> None:
    start_fails(trial, model(loop([])), 10_000, [10**9], "100000 steps")
    counting = model(ENDS + script("for (let i = 0; i < data.n; i++);") + flows("start", "script", "end"))
    start_fails(trial, counting, 100_000, [10**15], "1000000 steps")


@case(EARLY)
def early_messages(trial: Trial) -> None:
    body = '<userTask id="wait"/><receiveTask id="take" name="Note"/>' + flows("start", "wait", "take", "end")
    for count, size in [(101, 1), (6, 900 * KIB)]:
        notes: list[Event] = [{"type": "Note", "instance": 1, "text": "x" * size}] * count
        outcome = trial.run(model(ENDS + body), lines([start(1), *notes, {"type": "CompleteTask", "instance": 1}]))
        outcome.require_letters("100 such messages or 4 MiB")
        require_equal(instances_with("completed", outcome), [1])


def stream_task(options: str) -> str:
    return f"""{ENDS}<dataObjectReference id="readings">
        <extensionElements><ev:stream type="Reading" key="sensor" external="true"/></extensionElements>
      </dataObjectReference>
      <serviceTask id="watch">
        <extensionElements>
          <ev:streamTask eventlet="Watcher" subStreamId="sensor" completionCondition="v = 0" {options}/>
        </extensionElements>
        <dataInputAssociation><sourceRef>readings</sourceRef></dataInputAssociation>
      </serviceTask>{flows("start", "watch", "end")}"""


def reading(value: int) -> Event:
    return {"type": "Reading", "sensor": 7, "v": value}


@case(EARLY)
def early_raises(trial: Trial) -> None:
    raised = """<boundaryEvent id="high" attachedToRef="watch" cancelActivity="false">
        <conditionalEventDefinition><condition>type = 'Reading' AND v = 9</condition></conditionalEventDefinition>
      </boundaryEvent><endEvent id="alarm" name="Alarm"><messageEventDefinition/></endEvent>"""
    files = model(stream_task('start="implicit"') + raised + flows("high", "alarm")) | WATCHER
    outcome = trial.run(files, lines([*[reading(9)] * 101, start(1, sensor=7), reading(0)]))
    outcome.require_letters("over 100 events")
    require_equal((outcome.column("type").count("Alarm"), instances_with("completed", outcome)), (100, [1]))


@case("those who wait for one instance of a stream task")
def waiters(trial: Trial) -> None:
    outcome = trial.run(
        model(stream_task("")) | WATCHER, lines([*(start(n, sensor=7) for n in range(1001)), reading(0)])
    )
    outcome.require_letters("1000 already wait")
    require_equal(len(instances_with("completed", outcome)), 1000)


@case("all that one signal sends")
def signal(trial: Trial) -> None:
    catch = '<intermediateCatchEvent id="wait" name="Go"><signalEventDefinition/></intermediateCatchEvent>'
    signals = [{"type": "Go", "text": "x" * (500 * KIB)}, {"type": "Go"}]
    outcome = trial.run(
        model(ENDS + catch + flows("start", "wait", "end")), lines([*map(start, range(5000)), *signals])
    )
    outcome.require_letters("256 MiB")
    require_equal(len(instances_with("completed", outcome)), 5000)


@case("blocked calls")
def blocked_calls(trial: Trial) -> None:
    target = "/v1/espt/Watcher/instances/7"
    with Served(trial, WATCHER) as server, ExitStack() as stack:
        server.ask("PUT", target, {"eventStreamFilter": "Reading", "subStreamAttribute": "sensor"})
        for _ in range(1023):
            stream = stack.enter_context(server.connect())
            stream.sendall(head("GET", "/v1/stream"))
            require_equal(status_on(stream), 200)
        calls = [stack.enter_context(server.connect()) for _ in range(2)]
        answers = select.poll()
        for call in calls:
            answers.register(call, select.POLLIN)
            call.sendall(head("GET", f"{target}?wait"))
        until(lambda: answers.poll(0), "one call is refused")
        server.post(f"{target}/complete", {})
        require_equal(sorted(map(status_on, calls)), [200, 429])
