"""Process instances a second, beside SpiffWorkflow on the same model, and the memory of those that wait."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from apps import App
from common import RELEASE, ROOT, WORK, output_of, prepare, say, table
from server import Server, empty_data_folder

MODEL = ROOT / "bench" / "order.bpmn"
PEER_INSTANCES = 2000
START = 1_767_225_600_000


def orders(instances: int, completes: bool) -> Path:
    """Each task is completed a thousand orders after it was opened."""
    path, lag = WORK / f"orders-{instances}-{completes}.jsonl", 1000
    if not path.exists():
        with (WORK / "partial").open("w") as out:
            for index in range(instances + lag):
                head = f'"time":{START + index},"instance"'
                if index < instances:
                    out.write(f'{{"type":"StartProcess",{head}:{index},"total":{index % 1000}}}\n')
                if completes and index >= lag:
                    out.write(f'{{"type":"CompleteTask",{head}:{index - lag},"task":"confirm"}}\n')
        (WORK / "partial").rename(path)
    return path


def reviewed(instances: int) -> int:
    return sum(index % 1000 > 500 for index in range(instances))


def peer_rate() -> float:
    python = output_of(ROOT / "scripts" / "peers")
    seconds, count = output_of(python, ROOT / "bench" / "spiff.py", str(PEER_INSTANCES)).split()
    if int(count) != reviewed(PEER_INSTANCES):
        sys.exit("SpiffWorkflow took other paths than expected")
    return PEER_INSTANCES / float(seconds)


def run(data: Path) -> tuple[float, int, bytes]:
    """On one thread, as the peer is. Gives the seconds, the peak of memory in KiB, and the output."""
    prepare(data)
    command: list[str | Path] = ["time", "--format=%M", RELEASE / "eventlets", "run", MODEL, data, "--threads", "1"]
    with (WORK / "out").open("wb") as out:
        start = time.perf_counter()
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]), (WORK / "out").read_bytes()


def run_rate(instances: int) -> float:
    seconds, _, output = run(orders(instances, True))
    if (output.count(b'"status":"completed"'), output.count(b'"review"')) != (instances, reviewed(instances)):
        sys.exit("the processes took other paths than expected")
    return instances / seconds


def serve(data: Path, left: int) -> tuple[float, float]:
    """Gives the seconds, and the peak of memory in MiB."""
    with empty_data_folder() as folder, Server(App(RELEASE / "eventlets", MODEL), folder) as server:
        seconds = server.load(input=data, batch=1000, connections=1).seconds
        if server.get("/v1/eventlets/Order")["instances"] != left or server.get("/v1/dead-letters")["deadLetters"]:
            sys.exit(f"the server should have {left:,} instances, and no dead letter")
    return seconds, server.peak_bytes / 2**20


def measure(instances: int, rounds: int) -> None:
    say("processes: instances a second")
    rates = [
        (peer_rate(), run_rate(instances), instances / serve(orders(instances, True), 0)[0]) for _ in range(rounds)
    ]
    peer, *ours = (statistics.median(column) for column in zip(*rates, strict=True))
    cells = [f"**{rate / peer:,.0f}×**; {rate:,.0f}/s" for rate in ours]
    table(
        ["Process instances a second (target 20×)", "SpiffWorkflow 3.2", "`run`, one thread", "`serve`, durable"],
        [["order.bpmn", f"{peer:,.0f}/s", *cells]],
    )
    say("processes: waiting instances")
    _, kibibytes, output = run(orders(instances, False))
    if output.count(b'"at":["confirm"]') != instances:
        sys.exit("not all instances were waiting")
    peaks = [kibibytes / 1024, serve(orders(instances, False), instances)[1]]
    table(
        ["Peak memory ÷ 1 GiB (target at most 1)", "`run`", "`serve`"],
        [
            [
                f"{instances:,} waiting at a user task with a timer",
                *(f"**{mib / 1024:.2f}**; {mib:.0f} MiB" for mib in peaks),
            ]
        ],
    )
