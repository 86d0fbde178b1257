"""What a policy costs as its site grows, and what converting units costs."""

import json
import math
import random
import shutil
import statistics
import sys
from pathlib import Path

from apps import App
from common import RELEASE, ROOT, WORK, generate, say, table

ROOM_METRES = 20
PEOPLE_PER_ROOM = 10
START = 1_767_225_600_000

WARM = """export default class Count {
  static filter = "value > %s";
  static key = "id";
  count = 0;
  onEvent({ value }) { if (value > %s) this.count++; }
  onRemove(reason, ctx) { ctx.publish("Count", { id: ctx.key, count: this.count }); }
}"""

FAHRENHEIT = """[contexts.root]
types = { TypeA = { value = "°C" }, TypeB = { value = "°C" } }
[contexts.us]
rules = [{ pattern = "°C", unit = "°F" }]
[producers.all]
filter = "TRUE"
context = "us"
"""


def fresh_app(name: str, files: dict[str, str], base: Path | None = None) -> App:
    folder = WORK / "apps" / name
    shutil.rmtree(folder, ignore_errors=True)
    if base:
        shutil.copytree(base, folder)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return App(RELEASE / "eventlets", folder)


def site(rooms: int) -> App:
    """The visitors example on a square of rooms, in which every fifth person is a guest."""
    side = math.isqrt(rooms)

    def room(index: int) -> str:
        x, y = index % side * ROOM_METRES, index // side * ROOM_METRES
        security = ["public", "internal", "internal", "public", "restricted"][index % 7 % 5]
        return f"r{index},{security},{x},{y},{x + ROOM_METRES - 1},{y + ROOM_METRES - 1}\n"

    people = (f"p{index},{'employee' if index % 5 else 'guest'}\n" for index in range(rooms * PEOPLE_PER_ROOM))
    tables = {
        "tables/rooms.csv": "id,security,x1,y1,x2,y2\n" + "".join(map(room, range(rooms))),
        "tables/persons.csv": "id,status\n" + "".join(people),
    }
    return fresh_app(f"site-{rooms}", tables, ROOT / "examples" / "visitors")


def walks(rooms: int, events: int) -> Path:
    """Each person reports every ten seconds, in no order of place, and has moved by up to 2 m each way."""
    path = WORK / f"walks-{rooms}-{events}.jsonl"
    if path.exists():
        return path
    rng, people, metres = random.Random(1), rooms * PEOPLE_PER_ROOM, math.isqrt(rooms) * ROOM_METRES
    places = [[rng.uniform(0, metres), rng.uniform(0, metres)] for _ in range(people)]
    with (WORK / "partial").open("w") as out:
        for index in range(events):
            person, time = index % people, START + index * 10_000 // people
            x, y = places[person] = [(at + rng.uniform(-2, 2)) % metres for at in places[person]]
            out.write(f'{{"type":"Position","time":{time},"person":"p{person}","x":{x:.2f},"y":{y:.2f}}}\n')
    return (WORK / "partial").rename(path)


def growth(events: int, rounds: int) -> None:
    """Loading the tables, everyone's first report and the end of input are timed apart, and taken off."""
    seconds: dict[int, list[float]] = {100: [], 10_000: []}
    alarms = {}
    for _ in range(rounds):
        for rooms, times in seconds.items():
            say(f"policies: {rooms} rooms")
            app, people = site(rooms), rooms * PEOPLE_PER_ROOM
            first_seconds = app.timed_run(walks(rooms, people))
            first_alarms = (WORK / "out").read_bytes().count(b"\n")
            times.append(app.timed_run(walks(rooms, people + events)) - first_seconds)
            alarms[rooms] = (WORK / "out").read_bytes().count(b"\n") - first_alarms
    if not 0.7 < alarms[10_000] / alarms[100] < 1.4:
        sys.exit(f"at the same density, the sites should raise about as many alarms: {alarms}")
    small, large = (statistics.median(times) / events * 1e6 for times in seconds.values())
    table(
        ["Time per event", "large ÷ small (target at most 3)", "1,000 people, 100 rooms", "100,000 and 10,000"],
        [["the visitors policy", f"**{large / small:.2f}**", f"{small:.2f} µs", f"{large:.2f} µs"]],
    )


def conversion(events: int, rounds: int, threshold: float) -> list[str]:
    """Both apps pass the same events, as the threshold of one is that of the other in °C."""
    data, celsius = generate(events, 20), (threshold - 32) / 1.8
    apps = [
        fresh_app("plain", {"count.js": WARM % (threshold, threshold)}),
        fresh_app("converted", {"count.js": WARM % (celsius, celsius), "eventlets.toml": FAHRENHEIT}),
    ]
    seconds: list[list[float]] = [[], []]
    results = set()
    say("policies: converting units")
    for _ in range(rounds):
        for app, times in zip(apps, seconds, strict=True):
            took, counts = app.run(data)
            times.append(took)
            results.add(json.dumps(counts, sort_keys=True))
    if len(results) != 1:
        sys.exit("converting units changed the counts")
    plain, converted = (events / statistics.median(times) / 1e6 for times in seconds)
    name = f"{1 - threshold:.0%} pass the filter"
    return [name, f"**{converted / plain:.2f}**", f"{plain:.1f} M", f"{converted:.1f} M"]


def measure(events: int, rounds: int) -> None:
    growth(events // 20, rounds)
    table(
        ["Events a second, with °F to °C in each", "converted ÷ plain (target at least 0.8)", "plain", "converted"],
        [conversion(events, rounds, threshold) for threshold in [0.00005, 0.99005]],
    )
