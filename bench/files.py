"""`eventlets run` on files: against Flink, XML against JSON, and memory."""

import hashlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from common import LANGUAGES, RELEASE, ROOT, WORK, generate, output_of, prepare, say, table
from queries import app_of

TIME_FORMAT = "--format=peak %M cpu %U %S"
FLINK_VERSION = "2.3.0"
FLINK_JARS = ["flink-dist", "flink-connector-files", "log4j-api", "log4j-core", "log4j-slf4j-impl"]


@dataclass(frozen=True)
class Workload:
    name: str
    ids: int
    timeout: str | None
    targets: tuple[float, float]
    query_target: float | None = None


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    instances: int


def halves(path: Path) -> Path:
    """Flink reads one file with one thread, so it is also given the same events as two files."""
    folder = path.with_suffix(".halves")
    if not folder.exists():
        folder.mkdir()
        subprocess.run(["split", "--number=l/2", path, folder / "part"], check=True)
    return folder


def digest() -> str:
    return output_of(RELEASE / "datagen", "digest", *WORK.glob("out*"))


def checksum() -> str:
    with (WORK / "out").open("rb") as out:
        return hashlib.file_digest(out, "sha1").hexdigest()


def install_flink() -> str:
    """Returns the class path."""
    home, classes = WORK / f"flink-{FLINK_VERSION}", WORK / "classes"
    if not home.exists():
        package = f"apache-flink-libraries=={FLINK_VERSION}"
        output_of(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", home, package)
    jars = [str(next((home / "pyflink" / "lib").glob(f"{name}-2*.jar"))) for name in FLINK_JARS]
    source = ROOT / "bench" / "flink"
    output_of("javac", "-proc:none", "-cp", os.pathsep.join(jars), "-d", classes, source / "Bench.java")
    return os.pathsep.join([*jars, str(classes), str(source)])


def flink(class_path: str, workload: Workload, data: Path) -> float:
    """Returns the job's time, which leaves out the start of the JVM and of the cluster."""
    prepare(data)
    job = "timeout" if workload.timeout else "count"
    printed = output_of(
        "java", "-XX:+UseParallelGC", "-Xmx2g", "-cp", class_path, "Bench", job, data, "2", WORK / "out"
    )
    return int(printed.rsplit("job_ms=", 1)[1]) / 1000


def script(timeout: str | None, key: str) -> Path:
    """The counting example, with a timeout and a key."""
    app = WORK / "app"
    app.mkdir(exist_ok=True)
    shutil.copy(ROOT / "examples" / "counting" / "count.js", app)
    validity = f'{{ timeout: "{timeout}" }}' if timeout else "{}"
    members = f'static key = "{key}"; static validity = {validity};'
    (app / "main.js").write_text(
        f'import Count from "./count.js";\nexport default class Main extends Count {{ {members} }}\n'
    )
    return app / "main.js"


def eventlets(language: str, data: Path, timeout: str | None = None, threads: int = 2, key: str = "id") -> Run:
    """Times the whole process."""
    command: list[str | Path] = ["time", TIME_FORMAT]
    if language == "Rust":
        command += [RELEASE / "examples" / "counting", "run"]
    else:
        command += [RELEASE / "eventlets", "run", script(timeout, key)]
    command += [data, "--threads", str(threads)]
    return measured(command, data, os.environ | {"COUNT_KEY": key} | ({"COUNT_TIMEOUT": timeout} if timeout else {}))


def measured(command: list[str | Path], data: Path, env: dict[str, str] | None = None) -> Run:
    prepare(data)
    with (WORK / "out").open("wb") as out:
        start = time.perf_counter()
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True, env=env, check=False)
        seconds = time.perf_counter() - start
    found = re.search(r"(?:(\d+) instances? .*)?peak (\d+) cpu (\S+) (\S+)", done.stderr, re.DOTALL)
    if done.returncode != 0 or found is None:
        sys.exit(f"{command[2]} failed on {data.name}:\n{done.stderr}")
    return Run(seconds, float(found[3]) + float(found[4]), int(found[2]) * 1024, int(found[1] or 0))


def count_by_query(data: Path) -> float:
    """It must give the counts that the last run left, but for those of 0, for which a query has no row."""
    with (WORK / "out").open("rb") as out:
        counts = {event["id"]: event["count"] for event in map(json.loads, out) if event["count"] > 0}
    statement = (ROOT / "examples" / "counting" / "count.epl").read_text()
    seconds, found = app_of("count", [re.sub(r"\d+ events", f"{sum(counts.values())} events", statement)]).run(data)
    if found != {str(key): count for key, count in counts.items()}:
        sys.exit(f"the query's counts differ on {data.name}")
    return seconds


def require_same(what: str, results: set[str]) -> None:
    if len(results) != 1:
        sys.exit(f"{what}: the outputs differ: {sorted(results)}")


def against_flink(events: int, rounds: int) -> None:
    workloads = [
        Workload("count, 20 ids", 20, None, (4, 1.5), 2),
        Workload("count, 1M ids", 1_000_000, None, (7, 1.5), 4),
        Workload("timeout", 1_000_000, "120s", (5, 1)),
    ]
    class_path = install_flink()
    median: dict[tuple[str, Workload], float] = {}
    for workload in workloads:
        data = generate(events, workload.ids)
        seconds: dict[str, list[float]] = defaultdict(list)
        digests, checksums = set(), set()
        for round_number in range(rounds):
            # The timeout depends on the order of events, which two readers would lose.
            for layout in [data] if workload.timeout else [data, halves(data)]:
                seconds[f"Flink on {layout.name}"].append(flink(class_path, workload, layout))
                digests.add(digest())
            for language in LANGUAGES:
                for threads in [2, 1] if round_number == 0 or not workload.timeout else [2]:
                    seconds[f"{language} {threads}"].append(
                        eventlets(language, data, workload.timeout, threads).seconds
                    )
                    checksums.add(checksum())
            digests.add(digest())
            if workload.query_target:
                seconds["EPL 2"].append(count_by_query(data))
        say(f"{workload.name}: {next(iter(digests))}")
        for name, times in seconds.items():
            say(f"  {name}: {' '.join(f'{each:.2f}' for each in times)} s")
            median[name, workload] = statistics.median(times)
        require_same(f"{workload.name}, against Flink", digests)
        require_same(f"{workload.name}, across languages and threads", checksums)
        median["Flink", workload] = min(median[name, workload] for name in seconds if name.startswith("Flink"))

    def timed(name: str, workload: Workload) -> str:
        return f"{median[name, workload]:.2f} s, {events / median[name, workload] / 1e6:.1f}M/s"

    def ratio(language: str, workload: Workload) -> str:
        target = workload.query_target if language == "EPL" else workload.targets[LANGUAGES.index(language)]
        if target is None:
            return ""
        times = median["Flink", workload] / median[f"{language} 2", workload]
        return f"**{times:.1f}×** (target {target:g}×); {timed(f'{language} 2', workload)}"

    def scaling(language: str, workload: Workload) -> str:
        return f"{median[f'{language} 1', workload] / median[f'{language} 2', workload]:.2f}×"

    rows = [[f"Flink {FLINK_VERSION}", *(timed("Flink", workload) for workload in workloads)]]
    rows += [[f"{each} eventlet", *(ratio(each, workload) for workload in workloads)] for each in LANGUAGES]
    rows += [["EPL query", *(ratio("EPL", workload) for workload in workloads)]]
    rows += [
        [f"{each}, 2 threads against 1", *(scaling(each, workload) for workload in workloads)] for each in LANGUAGES
    ]
    table(["", *(workload.name for workload in workloads)], rows)


def against_loop(events: int, rounds: int) -> None:
    """By CPU time, of the user and the system."""
    cases = {"count, 20 ids": (20, None), "count, 1M ids": (1_000_000, None), "timeout": (1_000_000, 120)}
    ours = {"Rust eventlet, 1 thread": ("Rust", 1), "Rust eventlet, 2 threads": ("Rust", 2)}
    ours["JavaScript eventlet, 2 threads"] = ("JavaScript", 2)
    rows = [["a hand-written loop"], *([name] for name in ours)]
    for case, (ids, timeout) in cases.items():
        say(f"against a loop: {case}")
        data, digests = generate(events, ids), set()
        loop: list[str | Path] = ["time", TIME_FORMAT, RELEASE / "datagen", "by-hand", data]
        seconds: list[list[float]] = [[] for _ in rows]
        for _ in range(rounds):
            seconds[0].append(measured([*loop, f"{timeout}000"] if timeout else loop, data).cpu_seconds)
            digests.add(digest())
            for times, (language, threads) in zip(seconds[1:], ours.values(), strict=True):
                times.append(eventlets(language, data, f"{timeout}s" if timeout else None, threads).cpu_seconds)
            digests.add(digest())
        require_same(f"{case}, against the loop", digests)
        base, *others = (max(statistics.median(times), 0.01) for times in seconds)
        cells = [f"{base:.2f} s", *(f"**{it / base:.2f}×**; {it:.2f} s" for it in others)]
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell)
    table(["CPU time (target for Rust at most 1.5×)", *cases], rows)


def xml_against_json(events: int, rounds: int) -> None:
    forms = [("jsonl", "id"), ("xml-lines", "id"), ("xml", "id"), ("xml", "/event/id")]
    rows, checksums = [], set()
    for language in LANGUAGES:
        seconds: list[list[float]] = [[] for _ in forms]
        for _ in range(rounds):
            for times, (form, key) in zip(seconds, forms, strict=True):
                times.append(eventlets(language, generate(events, 20, form), key=key).seconds)
                checksums.add(checksum())
        json_seconds, *xml_seconds = map(statistics.median, seconds)
        rows.append([language, *(f"{json_seconds / each:.2f}" for each in xml_seconds)])
    require_same("XML against JSON", checksums)
    table(["XML rate ÷ JSON rate (target 0.5)", "one event a line", "one document", "one document, XPath key"], rows)


def memory(events: int) -> None:
    rows = []
    for language, target in zip(LANGUAGES, [100, 300], strict=True):
        # A timeout that is set but never reached keeps every instance alive.
        sizes = [(events // 10, 20), (events, 20), (events, events // 100), (events, events // 10)]
        short, few, some, many = (eventlets(language, generate(*size), "7d") for size in sizes)
        each = (many.peak_bytes - few.peak_bytes) / many.instances
        peaks = [f"{run.peak_bytes / 1e6:.1f} MB" for run in (short, few, some, many)]
        rows.append([language, f"**{each:.0f}** (target {target})", *peaks])
    columns = [f"{count:,} events, {ids:,} ids" for count, ids in sizes]
    table(["Peak memory", "bytes per instance", *columns], rows)
