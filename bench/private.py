"""A server as an untrusted broker, in the dissertation's scenarios, and the cost of blinding."""

import random
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from apps import App
from common import RELEASE, WORK, output_of, say, table
from registry import catch_up
from server import Server, empty_data_folder

SCHEMES = ["plain", "tokens", "paillier"]
CHANGES_A_SECOND = 20
CHECKED = 20
FOLDER = WORK / "private"


def make_keys(scheme: str, attributes: int) -> None:
    routes = "".join(f'a{index} = "equality"\n' for index in range(attributes))
    channel, keys = FOLDER / "channel.toml", [str(RELEASE / "eventlets"), "keys"]
    channel.write_text(f'scheme = "{scheme}"\n[routes]\n{routes}[[policies]]\nname = "all"\nreaders = "true"\n')
    enrolments = [["enrol", "authority", role, role] for role in ("publisher", "subscriber")]
    for arguments in [["init", "authority", str(channel)], *enrolments]:
        subprocess.run([*keys, *arguments], check=True, cwd=FOLDER, stderr=subprocess.DEVNULL)


def through(command: str, role: str, lines: list[str]) -> tuple[list[str], float]:
    """With the lines a second."""
    arguments: list[str | Path] = [RELEASE / "datagen", command, FOLDER / role]
    start = time.perf_counter()
    done = subprocess.run(arguments, input="\n".join(lines), stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines(), len(lines) / (time.perf_counter() - start)


def workload(subscriptions: int, attributes: int, events: int) -> tuple[list[str], list[str], Counter[int]]:
    """Each event has one subscriber's id in one of its attributes, and nobody's in the others."""
    chance, lines, expected = random.Random(1), [], Counter[int]()
    for n in range(events):
        own, place = chance.randrange(subscriptions), chance.randrange(attributes)
        ids = "".join(f',"a{at}":"P-2026-{own if at == place else 99999:05}"' for at in range(attributes))
        readings = f'"pulse":{chance.randint(50, 150)},"oxygen":{chance.randint(880, 999) / 10}'
        lines.append(f'{{"type":"Vitals","time":{1_767_225_600_000 + n}{ids},{readings}}}')
        expected[own] += 1
    filters = [" OR ".join(f"a{at} = 'P-2026-{own:05}'" for at in range(attributes)) for own in range(subscriptions)]
    return lines, filters, expected


@contextmanager
def churn(server: Server, ids: list[str], filters: list[str]) -> Iterator[None]:
    """Subscribers leave and join again, but not those whose notifications are counted."""
    is_over = threading.Event()

    def change() -> None:
        while not is_over.wait(1 / CHANGES_A_SECOND):
            index = random.randrange(CHECKED, len(ids))
            server.delete(f"/v1/subscriptions/{ids[index]}")
            ids[index] = server.post("/v1/subscriptions", {"filter": filters[index]})["id"]

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        try:
            yield
        finally:
            is_over.set()
        changing.result()


def rates(scheme: str, subscriptions: int, attributes: int, events: int, rounds: int) -> tuple[float, float, float]:
    """Events a second: through the broker, the same while subscribers change, and through one publisher's sealing."""
    say(f"private: {scheme}, {subscriptions:,} subscriptions on {attributes}")
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "app").mkdir(parents=True)
    (FOLDER / "app" / "idle.js").write_text("export default class Idle { static filter = \"type = 'None'\"; }")
    (lines, filters, expected), sealing = workload(subscriptions, attributes, events), 0.0
    if scheme != "plain":
        make_keys(scheme, attributes)
        (lines, sealing), (filters, _) = (
            through("seal", "publisher", lines),
            through("selectors", "subscriber", filters),
        )
    data = FOLDER / "events.jsonl"
    data.write_text("\n".join(lines) + "\n")
    with (
        empty_data_folder() as folder,
        Server(App(RELEASE / "eventlets", FOLDER / "app"), folder, "--no-index") as server,
    ):
        with ThreadPoolExecutor(32) as pool:
            ids = list(pool.map(lambda text: server.post("/v1/subscriptions", {"filter": text})["id"], filters))
        catch_up(server)

        def rate() -> float:
            return events / statistics.median(
                server.load_batches(data).seconds + catch_up(server) for _ in range(rounds)
            )

        steady = rate()
        with churn(server, ids, filters):
            changing = rate()
        for own in range(CHECKED):
            found = server.get(f"/v1/subscriptions/{ids[own]}/notifications?limit=10000")["notifications"]
            if len(found) != 2 * rounds * expected[own]:
                sys.exit(f"subscriber {own} got {len(found)} events, and not {2 * rounds * expected[own]}")
    return steady, changing, sealing


def cells(plain: float, *others: float) -> list[str]:
    return [f"{plain:,.0f}/s", *(f"**{rate / plain:.2g}**; {rate:,.0f}/s" for rate in others)]


def measure(events: int, rounds: int) -> None:
    def scenario(subscriptions: int, attributes: int) -> list[tuple[float, float, float]]:
        # All that a subscriber gets must fit its queue.
        most = min(events, 25 * subscriptions // attributes)
        counts = [most, most, min(most, 20_000_000 // subscriptions // attributes)]
        return [rates(it, subscriptions, attributes, count, rounds) for it, count in zip(SCHEMES, counts, strict=True)]

    few, many, complex = scenario(1000, 1), scenario(10_000, 1), scenario(10_000, 6)
    table(
        ["Through the broker, ÷ plain (target for tokens 0.5)", "plain", "tokens", "Paillier, 2048 bits"],
        [
            ["CONSTANT, 1,000 subscriptions", *cells(*(each[0] for each in few))],
            ["CONSTANT, 10,000", *cells(*(each[0] for each in many))],
            [
                f"DYNAMIC, 10,000, of which {CHANGES_A_SECOND} leave and join a second",
                *cells(*(each[1] for each in many)),
            ],
            ["COMPLEXITY, 10,000, each an OR of six attributes", *cells(*(each[0] for each in complex))],
            ["one publisher seals, with one route", "", *(f"{each[2]:,.0f}/s" for each in many[1:])],
            ["with six", "", *(f"{each[2]:,.0f}/s" for each in complex[1:])],
        ],
    )
    rows = []
    for bits in (512, 1024, 2048):
        ours, textbook = map(float, output_of(RELEASE / "datagen", "blinding", str(bits)).split())
        rows.append([f"{bits} bits", f"**{textbook / ours:,.0f}×**", f"{ours:.1f} µs", f"{textbook:,.0f} µs"])
    table(
        ["Blinding a value and matching it", "faster (target at 2048: 100×)", "ours", "with the textbook's powers"],
        rows,
    )
