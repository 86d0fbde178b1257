"""A server with its history indexed and many subscriptions, and the search for a correlation id."""

import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

from apps import App, counting, javascript
from common import LANGUAGES, generate, say, table
from server import Server, empty_data_folder

SUBSCRIPTIONS = 10_000
MATCHING = 10
IDS = 100_000
EVENTS_PER_ID = 10
SEARCHES = 200


def catch_up(server: Server) -> float:
    """The seconds until the index and the subscriptions have read all of the log."""
    start = time.perf_counter()
    while any(server.get("/v1/lags").values()):
        time.sleep(0.005)
    return time.perf_counter() - start


def occurrences(data: Path, ids: range) -> Counter[int]:
    with data.open("rb") as lines:
        found = (int(line[line.index(b'"id":') + 5 : line.index(b',"value"')]) for line in lines)
        return Counter(each for each in found if each in ids)


def subscribed_seconds(app: App, data: Path, expected: Counter[int]) -> float:
    """Each subscription asks for one id, and only the first few of those occur."""
    ids = [*range(MATCHING), *range(IDS, IDS + SUBSCRIPTIONS - MATCHING)]
    with empty_data_folder() as folder, Server(app, folder) as server:
        with ThreadPoolExecutor(32) as pool:
            made = list(pool.map(lambda each: server.post("/v1/subscriptions", {"filter": f"id = {each}"}), ids))
        catch_up(server)
        seconds = server.load_batches(data).seconds + catch_up(server)
        for each, subscription in zip(ids[: 2 * MATCHING], made, strict=False):
            page = server.get(f"/v1/subscriptions/{subscription['id']}/notifications?limit=10000")
            if len(page["notifications"]) != expected[each]:
                sys.exit(f"id = {each} got {len(page['notifications'])} notifications, not {expected[each]}")
    return seconds


def plain_seconds(app: App, data: Path) -> float:
    with empty_data_folder() as folder, Server(app, folder, "--no-index") as server:
        return server.load_batches(data).seconds


def rates(events: int, rounds: int) -> None:
    rows, data = [], generate(events, IDS)
    expected = occurrences(data, range(MATCHING))
    for language in LANGUAGES:
        say(f"registry: subscriptions, {language}")
        app = counting(language)
        times = [(plain_seconds(app, data), subscribed_seconds(app, data, expected)) for _ in range(rounds)]
        plain, full = (statistics.median(column) for column in zip(*times, strict=True))
        rows.append([language, f"**{plain / full:.2f}**", f"{events / full:,.0f}/s", f"{events / plain:,.0f}/s"])
    title = f"{events:,} events in batches, {expected.total():,} notifications"
    table([title, "ratio (target 0.5)", f"indexed, {SUBSCRIPTIONS:,} subscriptions", "neither"], rows)


def search_seconds(events: int) -> float:
    """The median for an id with about ten events, which are anywhere in the history."""
    say(f"registry: searches in {events:,} events")
    app, data = javascript("correlated"), generate(events, events // EVENTS_PER_ID)
    assert app.folder is not None
    (app.folder / "eventlets.toml").write_text('[correlations.entity]\nattributes = ["id"]\n')
    expected, times = occurrences(data, range(SEARCHES)), []
    with empty_data_folder() as folder, Server(app, folder) as server:
        server.load_batches(data)
        catch_up(server)
        for each in range(SEARCHES):
            start = time.perf_counter()
            page = server.get(f"/v1/events?{urlencode({'correlation': 'entity', 'id': each})}")
            times.append(time.perf_counter() - start)
            if (len(page["events"]), page["next"]) != (expected[each], None):
                sys.exit(f"the id {each} has {expected[each]} events, and the search found {len(page['events'])}")
    return statistics.median(times)


def measure(events: int, rounds: int) -> None:
    rates(events // 2, rounds)
    small, large = search_seconds(events // 100), search_seconds(events)
    table(
        [
            "Search by correlation id",
            "large ÷ small (target at most 3)",
            f"{events // 100:,} events",
            f"{events:,} events",
        ],
        [[f"median of {SEARCHES}", f"**{large / small:.2f}**", f"{small * 1000:.2f} ms", f"{large * 1000:.2f} ms"]],
    )
