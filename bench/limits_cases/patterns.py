"""Drawn patterns, stream SPARQL, knowledge and plans."""

import signal
import time
from pathlib import Path

from .processes import flows, model
from .served import Served, silent_receiver, until
from .trial import MIB, START, Files, Outcome, Trial, case, lines, many, nested, padded, require, require_equal

KNOWLEDGE = "a file of knowledge; a sensor's mappings"
STATIC_PART = "a part of a query over the knowledge base"
PREFIXES = "@prefix ev: <urn:eventlets:rdf:> . @prefix attr: <urn:eventlets:attribute:> .\n"
STREAM = "STREAM <A> [NOW] { ?e attr:v ?v }"


def query(rest: str = "", knowledge: str = "") -> dict[str, str]:
    return {"main.rq": f"SELECT ?v WHERE {{ {STREAM} {rest} }}", "knowledge/facts.ttl": PREFIXES + knowledge}


@case(KNOWLEDGE)
def knowledge(trial: Trial) -> None:
    def mapped(mapping: str) -> Files:
        return query("STREAM <s> [NOW] { ?o <p> ?x }", f'<s> ev:filter "n = 1" ; ev:mapping {mapping} .')

    trial.refuses(lambda size: query("", " " * (size - len(PREFIXES))), 64 * MIB, [64 * MIB + 1], "64 MiB")
    trial.refuses(lambda n: mapped(many("[ <p> attr:v§ ]", n, ",")), 250, [260, 100_000], "256 nodes")
    trial.refuses(lambda n: mapped(nested(n, "[ <p> ", "attr:v", " ]")), 16, [18, 100_000], "16 levels")


@case("a query")
def query_sizes(trial: Trial) -> None:
    trial.refuses(lambda size: {"main.rq": padded(query()["main.rq"], size)}, MIB, [MIB + 1], "1 MiB")
    trial.refuses(lambda n: query(f"VALUES ?v {{ {many('§', n, ' ')} }}"), 19_900, [20_001], "20000 words")
    trial.refuses(lambda n: query(f"FILTER {nested(n, '(', '?v', ')')}"), 98, [101, 9000], "100 brackets")
    trial.refuses(lambda n: query(f"FILTER ({nested(n, 'ABS(', '?v', ')')})"), 9, [11, 90], "10 calls")
    trial.refuses(lambda n: query(f"FILTER ({many('?v', n, ' + ')})"), 199, [202, 9000], "200 operators")


@case("the triple patterns of one event; `REPEAT`")
def stream_blocks(trial: Trial) -> None:
    def block(count: int) -> Files:
        return query(f"STREAM <B> [NOW] {{ {many('?b attr:v§ ?v§ .', count)} }}")

    def repeating(count: int) -> Files:
        return {"main.rq": f"SELECT ?v WHERE {{ REPEAT {count} ?e BY ?v {{ {STREAM.replace('NOW', 'RANGE 1h')} }} }}"}

    trial.refuses(block, 200, [201], "200 triple patterns")
    trial.refuses(repeating, 1000, [1001], "1000 times")


@case(STATIC_PART)
def static_solutions(trial: Trial) -> None:
    def pairs(count: int) -> Files:
        return query("{ SELECT ?v ?w { ?a <p> ?v . ?b <p> ?w } }", many("<s§> <p> § .\n", count))

    trial.refuses(pairs, 1000, [1001, 20_000], "limit of 1000000")


@case(STATIC_PART, cap_gib=2)
def static_values(trial: Trial) -> None:
    sorting = "{ SELECT ?v { ?a <p> ?v . ?b <p> ?w } ORDER BY ?w LIMIT 1 }"
    trial.refuses(lambda count: query(sorting, many("<s§> <p> § .\n", count)), 100, [20_000], "limit of 10000000")


@case(STATIC_PART)
def static_time(trial: Trial) -> None:
    triples = "?a <p> ?v . ?b <p> ?w . ?c <p> ?x"
    endless = query(f"{{ SELECT ?v {{ {triples} FILTER (?v + ?w + ?x < 0) }} }}", many("<s§> <p> § .\n", 5000))
    start, process = time.monotonic(), trial.start("check", trial.app(endless))
    # It stands still for most of its minute, which saves the work.
    until(lambda: len(list(Path(f"/proc/{process.pid}/task").iterdir())) > 1, "it compiles")
    time.sleep(2)
    process.send_signal(signal.SIGSTOP)
    time.sleep(57)
    process.send_signal(signal.SIGCONT)
    trial.finish(process).require(2, "takes too long")
    require(time.monotonic() - start < 70, f"it was refused after {time.monotonic() - start:.0f} s")


def crossing(trial: Trial, window: str, sizes: list[tuple[int, int]]) -> Outcome:
    """An event has a solution for each pair of items of its arrays. Each is for a time and a length."""
    text = f"SELECT (COUNT(*) AS ?n) WHERE {{ STREAM <A> [{window}] {{ ?e attr:a ?a ; attr:b ?b }} }}"
    events = ({"type": "A", "time": at, "a": [*range(size)], "b": [*range(size)]} for at, size in sizes)
    return trial.run({"main.rq": text}, lines(events))


@case("the partial solutions that one event or instant makes or undoes")
def step_solutions(trial: Trial) -> None:
    outcome = crossing(trial, "RANGE 1h", [(START, 1500), (START, 30_000), (START, 3)])
    outcome.require_letters("limit of 2000000", 2)
    require_equal(outcome.column("n"), [9])


@case("the events and partial solutions that an instance keeps", cap_gib=3)
def kept_solutions(trial: Trial) -> None:
    text = """SELECT ?a WHERE { STREAM <A> [RANGE 1h] { ?e attr:a ?a ; attr:b ?b }
        STREAM <B> [NOW] { ?f attr:a ?a ; attr:b ?b } }"""
    items, later = [*range(100)], START + 7_200_000
    crowd = [{"type": "A", "time": START + n, "a": items, "b": items} for n in range(1010)]
    match = [{"type": kind, "time": later, "a": 1, "b": 1} for kind in "AB"]
    outcome = trial.run({"main.rq": text}, lines(crowd + match))
    outcome.require_letters("keeps 10000000", None)
    require_equal(outcome.column("a"), [1])


@case("a pattern's elements; its events, with groups of several written out; `times`")
def drawings(trial: Trial) -> None:
    def drawing(body: str) -> Files:
        pattern = '<extensionElements><ev:pattern within="1h"/></extensionElements>'
        return model(f'{pattern}<endEvent id="out" name="Found"/>{body}')

    def inputs(count: int) -> str:
        return many('<intermediateCatchEvent id="i§" name="T§"/>', count) + flows(*(f"i{n}" for n in range(count)))

    def group(size: int, times: int) -> Files:
        repeats = f'<extensionElements><ev:group times="{times}"/></extensionElements>'
        return drawing(f'<subProcess id="group">{repeats}{inputs(size)}</subProcess>{flows("group", "out")}')

    def sequence(count: int) -> Files:
        return drawing(inputs(count) + flows(f"i{count - 1}", "out"))

    trial.refuses(sequence, 100, [501, 100_000], "500 elements")
    trial.check(sequence(101)).require(2, "100 events")
    trial.refuses(lambda times: group(2, times), 50, [51, 1000], "100 events")
    trial.refuses(lambda times: group(1, times), 1000, [1001], "1 to 1000")


@case("a notification of a sensor")
def notification(trial: Trial) -> None:
    with silent_receiver() as (url, taken):
        files = query("STREAM <s> [NOW] { ?o attr:v ?v }", f"<s> ev:producer <{url}> .")
        with Served(trial, files) as server:
            until(lambda: taken, "the server subscribes")
            request = b""
            while b"Envelope>" not in request:
                request += taken[0].recv(MIB)
            target = "/ws/notification/" + request.decode().split("/ws/notification/")[1].split("<")[0]
            envelope = '<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body><v>1</v></Body></Envelope>'
            server.expect(413, "POST", target, padded(envelope, MIB + 1))
            server.expect(202, "POST", target, padded(envelope, MIB))


@case("a planner's table; its ways to produce events; a cost")
def plans(trial: Trial) -> None:
    def plan(rows: str) -> Outcome:
        return trial.command(
            "plan", trial.file("plan.csv", "id,event,required,simple_cost,derived_cost,needs\n" + rows)
        )

    plan("a,A,yes,1000000000000,,\n").require(0)
    plan("a,A,yes,1000000000001,,\n").require(2, "10^12")
    plan("a,A,yes,1,,\n" + "\n" * (16 * MIB)).require(2, "16 MiB")
    plan("a,A,yes,1,,\n" + many("§,E§,no,1,,\n", 99_999)).require(0)
    for count in [100_000, 700_000]:
        plan("a,A,yes,1,,\n" + many("§,E§,no,1,,\n", count)).require(2, "100000 ways")
