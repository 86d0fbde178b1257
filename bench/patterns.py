"""Stream SPARQL beside Oxigraph run afresh on each window, and the planner on large tables."""

import json
import random
import re
import statistics
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

from common import RELEASE, ROOT, WORK, output_of, prepare, say, table

START = 1_767_225_600_000
# There is an event each millisecond.
WINDOW = 10_000
PEER_WINDOWS = 40
DEVICES = 1000

ROOMS = """SELECT ?room (COUNT(*) AS ?count) (SUM(?value) AS ?sum) (MAX(?value) AS ?most) WHERE {
  STREAM <Reading> [RANGE 10s%s] { ?e attr:device ?device ; attr:value ?value }
  ?sensor <id> ?device ; <room> ?room .
} GROUP BY ?room"""
SWINGS = """SELECT ?low ?high WHERE {
  STREAM <Reading> [RANGE 10s] { ?a attr:device ?device ; attr:value ?v ; attr:n ?low FILTER (?v < 100) }
  STREAM <Reading> [RANGE 10s] { ?b attr:device ?device ; attr:value ?w ; attr:n ?high FILTER (?w >= 900) }
  FILTER (?low < ?high)
}"""
# With how many events come between two states of the window.
QUERIES = [
    ("aggregates by room, from the knowledge base", ROOMS % "", 1),
    ("a join of two windows", SWINGS, 1),
    ("the aggregates with `SLIDE 1s` (no target)", ROOMS % " SLIDE 1s", 1000),
]


def readings(events: int) -> Path:
    path, chance = WORK / f"readings-{events}.jsonl", random.Random(1)
    if not path.exists():
        with (WORK / "partial").open("w") as out:
            for n in range(events):
                device, value = chance.randrange(DEVICES), chance.randrange(1000)
                out.write(f'{{"type":"Reading","time":{START + n},"n":{n},"device":{device},"value":{value}}}\n')
        (WORK / "partial").rename(path)
    return path


def results_of(output: Path, step: int) -> list[list[list[int]]]:
    """The whole result for each window that the peer sees, from the rows that we published."""
    rows = []
    with output.open() as lines:
        for line in lines:
            _, when, *values = json.loads(line).values()
            rows.append((round(datetime.fromisoformat(when).timestamp() * 1000) - START, values))
            if rows[-1][0] > WINDOW + step * PEER_WINDOWS:
                break
    results = []
    for end in range(WINDOW + step, WINDOW + step * PEER_WINDOWS + 1, step):
        known = [values for when, values in rows if when < end + (step > 1)]
        pairs = [values for values in known if values[0] >= end - WINDOW]
        results.append(sorted(pairs if len(known[0]) == 2 else {values[0]: values for values in known}.values()))
    return results


def rates(query: str, step: int, events: int) -> tuple[float, float]:
    """Events a second, for the peer and for us, on one thread each."""
    app, data = WORK / "sparql", readings(events)
    app.mkdir(exist_ok=True)
    (app / "q.rq").write_text(query)
    (app / "k.ttl").write_text("".join(f"<s{id}> <id> {id} ; <room> {id % 100} .\n" for id in range(DEVICES)))
    prepare(data)
    with (WORK / "out").open("wb") as out:
        start = time.perf_counter()
        command: list[str | Path] = [RELEASE / "eventlets", "run", app, data, "--threads", "1"]
        subprocess.run(command, stdout=out, stderr=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
    plain, sizes = re.sub(r"STREAM (\S+) \[.*?\]", r"GRAPH \1", query), map(str, [WINDOW, step, PEER_WINDOWS])
    python = output_of(ROOT / "scripts" / "peers", "pyoxigraph==0.5.*")
    peer = json.loads(output_of(python, ROOT / "bench" / "oxigraph.py", plain, app / "k.ttl", data, *sizes))
    if peer["results"] != results_of(WORK / "out", step) or not peer["results"][0]:
        sys.exit(f"Oxigraph has other results for {query}")
    return step * PEER_WINDOWS / peer["seconds"], events / seconds


def plan_seconds(seed: int, is_circular: bool) -> float:
    """A third of 500 events are required, and most can be derived in up to three ways from up to three others."""
    chance, rows = random.Random(seed), ["id,event,required,simple_cost,derived_cost,needs"]
    for id in range(500):
        others = range(500 if is_circular else id)
        ways = [chance.sample(others, chance.randint(1, 3)) for _ in range(chance.randint(0, 3) * (id > 20))]
        needs = " or ".join(",".join(map(str, way)) for way in ways)
        required, derived = chance.choice(["yes", "no", "no"]), chance.randint(1, 20) if ways else ""
        rows.append(f'{id},E{id},{required},{chance.randint(10, 150)},{derived},"{needs}"')
    (WORK / "plan.csv").write_text("\n".join(rows))
    start = time.perf_counter()
    output_of(RELEASE / "eventlets", "plan", WORK / "plan.csv", "--json", "--time-limit", "10m")
    return time.perf_counter() - start


def measure(events: int, rounds: int) -> None:
    rows = []
    for name, query, step in QUERIES:
        say(f"patterns: {name}")
        runs = [rates(query, step, max(events, 100_000)) for _ in range(rounds)]
        peer, ours = (statistics.median(column) for column in zip(*runs, strict=True))
        rows.append([name, f"{peer:,.0f}/s", f"**{ours / peer:,.1f}×**; {ours:,.0f}/s"])
    table(["Events a second, in windows of 10,000 (target 20×)", "Oxigraph 0.5", "`run`"], rows)
    say("patterns: plans")
    times = [sorted(plan_seconds(seed, is_circular) for seed in range(9)) for is_circular in (False, True)]
    cells = [f"median {each[4]:.2f} s, slowest {each[-1]:.2f} s" for each in times]
    table(["Planning 500 events (target: seconds)", "without circles", "with circles"], [["nine tables", *cells]])
