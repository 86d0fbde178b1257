"""What the console asks of a server with a million instances."""

import statistics
import sys
import time
from urllib.parse import urlencode

from apps import EVENTLET, PENDING_TIMEOUT, javascript
from common import generate, say, table
from server import Server, empty_data_folder

PAGE = 50


def search(server: Server, path: str, member: str, query: dict[str, str]) -> tuple[float, int]:
    """The seconds until a page is full or the search has ended, and what it found."""
    start, found = time.perf_counter(), 0
    cursor: str | None = ""
    while cursor is not None and found < PAGE:
        place = {"cursor": cursor} if cursor else {}
        page = server.get(f"{path}?{urlencode({**query, **place, 'limit': PAGE - found})}")
        found, cursor = found + len(page[member]), page.get("next")
    return time.perf_counter() - start, found


def measure(instances: int, rounds: int) -> None:
    say(f"search: {instances:,} instances")
    data, app = generate(instances, instances, "jsonl-in-turn"), javascript("large", PENDING_TIMEOUT)
    run_seconds, listing, last = app.timed_run(data), f"/v1/eventlets/{EVENTLET}/instances", str(instances - 1)
    cases = [
        ("the first page", listing, "instances", {}, PAGE),
        ("a key", listing, "instances", {"prefix": last}, 1),
        ("a filter that many match", listing, "instances", {"filter": "count >= 0"}, PAGE),
        ("a filter that none matches", listing, "instances", {"filter": "count < 0"}, 0),
        ("the newest events", "/v1/events", "events", {"order": "newest"}, PAGE),
        ("one timeline", f"{listing}/{last}/trace", "steps", {}, 2),
    ]
    rows = []
    with empty_data_folder() as folder, Server(app, folder) as server:
        server.load_batches(data)
        for name, path, member, query, expected in cases:
            results = [search(server, path, member, query) for _ in range(rounds)]
            if any(found != expected for _, found in results):
                sys.exit(f"{name}: found {results[0][1]}, not {expected}")
            seconds = statistics.median(each for each, _ in results)
            rows.append([name, f"**{seconds / run_seconds:.3f}**", f"{seconds * 1000:,.0f} ms"])
    table([f"{instances:,} JavaScript instances, of one event each", "÷ `run` of those events", "time"], rows)
