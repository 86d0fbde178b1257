"""`eventlets serve`: throughput, latency and the time to restart. Every acknowledgement is synced."""

import math
import statistics
from dataclasses import dataclass
from pathlib import Path

from apps import ANSWERS_PROBES, counting, javascript
from common import LANGUAGES, generate, say, table
from server import BATCH, Load, Server, empty_data_folder

CONNECTIONS = 256
LATENCY_SECONDS = 5
PROBES_PER_SECOND = 500
RESTART_IDS = 10_000
RESTARTS = 7
NO_CHECKPOINT = ["--checkpoint-size", "64GiB", "--checkpoint-every", "1d"]


@dataclass(frozen=True)
class FullLoad:
    """The most that the JavaScript app took."""

    name: str
    data: Path
    batch: int
    load: Load


def batches(events: int) -> list[FullLoad]:
    rows, full_loads = [], []
    for language in LANGUAGES:
        for ids in [20, 1_000_000]:
            name, app, data = f"{language}, {ids:,} ids", counting(language), generate(events, ids)
            say(f"batches: {name}")
            run_seconds, counts = app.run(data)
            with empty_data_folder() as folder, Server(app, folder) as server:
                load = server.load_batches(data)
                server.require_counts(name, counts)
            rates = [f"{rate:,.0f}/s" for rate in (load.event_rate, events / run_seconds)]
            rows.append([name, f"**{run_seconds / load.seconds:.2f}**", *rates, f"{load.retries:,}"])
            if language == "JavaScript":
                full_loads.append(FullLoad(f"batches of {BATCH:,}, {ids:,} ids", data, BATCH, load))
    table([f"{events:,} events in batches of {BATCH:,}", "serve ÷ run (target 0.33)", "serve", "run", "429s"], rows)
    return full_loads


def single_events(events: int) -> list[FullLoad]:
    rows, full_loads, data = [], [], generate(events, 20)
    for language in LANGUAGES:
        say(f"single events: {language}")
        app = counting(language)
        _, counts = app.run(data)
        with empty_data_folder() as folder, Server(app, folder) as server:
            health = server.load(requests=events, connections=CONNECTIONS)
            load = server.load(input=data, connections=CONNECTIONS)
            server.require_counts(f"{language}, single events", counts)
        rates = [f"{each.request_rate:,.0f}/s" for each in (load, health)]
        rows.append([language, f"**{load.request_rate / health.request_rate:.2f}**", *rates, f"{load.retries:,}"])
        if language == "JavaScript":
            full_loads.append(FullLoad("single events, 20 ids", data, 1, load))
    title = f"{events:,} single events on {CONNECTIONS} connections"
    table([title, "POST ÷ /healthz (target 0.5)", "POST", "/healthz", "429s"], rows)
    return full_loads


def latency(full_loads: list[FullLoad]) -> None:
    """The generator fails unless every probe comes back on the stream."""
    rows = []
    for full in full_loads:
        say(f"latency: {full.name}")
        rate = full.load.request_rate / 10
        with empty_data_folder() as folder, Server(javascript("probed", ANSWERS_PROBES), folder) as server:
            load = server.load(
                input=full.data,
                batch=full.batch,
                connections=CONNECTIONS,
                rate=rate,
                requests=math.ceil(rate * LATENCY_SECONDS),
                probe_every=math.ceil(rate / PROBES_PER_SECOND),
            )
        percentiles = [f"**{each:.1f} ms**" for each in (load.p50_ms, load.p99_ms)]
        rows.append([full.name, *percentiles, f"{load.event_rate:,.0f}/s", f"{load.probes:,}"])
    table(["Request to output at a tenth of full load, JavaScript", "p50", "p99", "events", "probes"], rows)


def restart_seconds(history: int, log: int) -> tuple[float, float]:
    """After a clean stop that follows the history, and after a kill that follows the log."""
    say(f"restart: {history:,} events, a checkpoint, and {log:,} more")
    app, before, since = counting("JavaScript"), generate(history, RESTART_IDS), generate(log, RESTART_IDS)
    (_, first), (_, second) = app.run(before), app.run(since)
    counts = {key: first.get(key, 0) + second.get(key, 0) for key in first | second}
    with empty_data_folder() as folder:
        with Server(app, folder) as server:
            server.load_batches(before)
        with Server(app, folder, *NO_CHECKPOINT) as checkpointed:
            checkpointed.load_batches(since)
            checkpointed.kill()
        recoveries = []
        for _ in range(RESTARTS):
            with Server(app, folder, *NO_CHECKPOINT) as again:
                recoveries.append(again.start_seconds)
                again.kill()
        with Server(app, folder) as recovered:
            recovered.require_counts("after kill -9", counts)
    return checkpointed.start_seconds, statistics.median(recoveries)


def restarts(events: int) -> None:
    cases = [
        ("base", events, events, ""),
        ("10× the history", events * 10, events, " (target about 1)"),
        ("10× the log", events, events * 10, " (target at most 10)"),
    ]
    times = [restart_seconds(history, log) for _, history, log, _ in cases]
    _, base = times[0]
    rows = [
        [name, f"**{killed / base:.1f}**{target}", f"{killed:.2f} s", f"{clean:.2f} s", f"{history:,}", f"{log:,}"]
        for (name, history, log, target), (clean, killed) in zip(cases, times, strict=True)
    ]
    columns = ["÷ base", "after kill -9", "after a clean stop", "events before the checkpoint", "events since"]
    table(["Restart, JavaScript", *columns], rows)


def measure(events: int) -> None:
    latency(batches(events // 2) + single_events(events // 40))
    restarts(events // 40)
