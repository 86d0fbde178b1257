"""What a query's cost depends on: the size of its windows, and the number of other queries."""

import statistics
import sys
from pathlib import Path

from apps import App
from common import RELEASE, WORK, generate, say, table
from server import Server, empty_data_folder

SUBSCRIBED_IDS = 100_000


def app_of(name: str, statements: list[str]) -> App:
    folder = WORK / "apps" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "q.epl").write_text(";\n".join(statements))
    return App(RELEASE / "eventlets", folder)


def windows(events: int, rounds: int) -> None:
    aggregates = "count(*) as n, sum(value), avg(value), stddev(value), min(value), max(value)"
    pace = f"output last every {events // 10} events"
    # With twice as many ids as rows, an event finds as many partners in either size.
    join = "select count(*) as n from TypeA#length({0}) a, TypeB#length({0}) b where a.id = b.id"
    cases = [
        ("six aggregates, `#length`", f"select {aggregates} from *#length({{}})", 1_000_000, False),
        ("six aggregates, `#time`", f"select {aggregates} from *#time({{}} msec)", 1_000_000, False),
        ("a join on an equality", join, 500_000, True),
    ]
    rows = []
    for name, statement, large, scales_ids in cases:
        say(f"windows: {name}")
        seconds: dict[int, list[float]] = {10: [], large: []}
        for _ in range(rounds):
            for size, times in seconds.items():
                app = app_of("window", [f"{statement.format(size)} {pace}"])
                times.append(app.timed_run(generate(events, 2 * size if scales_ids else 20)))
        small_ns, large_ns = (statistics.median(times) / events * 1e9 for times in seconds.values())
        rows.append([name, f"**{large_ns / small_ns:.2f}**", f"{small_ns:.0f} ns", f"{large_ns:.0f} ns for {large:,}"])
    table(["Time per event", "large ÷ small (target about 1)", "window of 10", "large window"], rows)


def subscriptions(count: int, limit: str) -> list[str]:
    """However many they are, they share out the ids, so that each event is of interest to one."""
    width = SUBSCRIBED_IDS // count

    def condition(index: int) -> str:
        if width == 1 and index % 2 == 0:
            return f"id = {index}"
        return f"id >= {index * width} and id < {(index + 1) * width}"

    return [f"select id from TypeA where {condition(index)} and value {limit}" for index in range(count)]


def served(app: App, data: Path) -> float:
    with empty_data_folder() as folder, Server(app, folder) as server:
        return server.load_batches(data).seconds


def many_queries(events: int, rounds: int) -> None:
    data, start_only = generate(events, SUBSCRIBED_IDS), generate(1, 1)
    ten, idle, busy = (subscriptions(*each) for each in [(10, "< 0.2"), (100_000, "> 1"), (100_000, "< 0.2")])
    apps, matches = [app_of("ten", ten), app_of("idle", ten + idle[10:]), app_of("busy", busy)], set()

    def replayed(app: App, data: Path) -> float:
        """Without the time to load the app."""
        seconds = -app.timed_run(start_only) + app.timed_run(data)
        matches.add((WORK / "out").read_bytes().count(b"\n"))
        return seconds

    rows = []
    for name, timed in [("`run`", replayed), ("`serve`, batches of 1,000", served)]:
        say(f"many queries: {name}")
        times = [[timed(app, data) for app in apps] for _ in range(rounds)]
        few, *many = (events / statistics.median(each) for each in zip(*times, strict=True))
        rows.append([name, f"{few:,.0f}/s", *(f"**{each / few:.2f}**; {each:,.0f}/s" for each in many)])
    if len(matches) != 1:
        sys.exit(f"the numbers of matches differ: {matches}")
    columns = ["10 queries", "100,000, of which the same 10 match", "100,000 that share the matches"]
    table([f"{matches.pop():,} matches (target 0.5)", *columns], rows)


def measure(events: int, rounds: int) -> None:
    windows(events // 2, rounds)
    many_queries(events, rounds)
