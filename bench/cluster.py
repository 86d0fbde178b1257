"""A cluster on three NATS servers: its rate beside bare JetStream's, the work of each node, and fail-over."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from apps import EVENTLET, PENDING_TIMEOUT, App, counting, javascript
from common import LANGUAGES, WORK, generate, say, table
from jetstream import bare_seconds, nats_servers, stored
from server import BATCH, Server, empty_data_folder

# As many bytes are in flight as in the four largest messages, which is what bare JetStream does best with.
CONNECTIONS = 72
# The most that a node packs into one message.
MESSAGE_BYTES = (1 << 20) - 1024


@dataclass(frozen=True)
class Cluster:
    ports: list[int]
    nodes: list[Server]

    def await_balance(self) -> None:
        while True:
            status = self.nodes[0].get("/v1/cluster")
            shares = [len(node["partitions"]) for node in status["nodes"]]
            if len(shares) == len(self.nodes) and min(shares) >= len(status["partitions"]) // len(shares):
                return
            time.sleep(0.05)

    def take(self, data: Path) -> float:
        """Spreads a file over the nodes, and returns the time until every partition has handled it."""
        shards = split(data, len(self.nodes))
        connections = CONNECTIONS // len(self.nodes)
        with ThreadPoolExecutor(len(self.nodes)) as pool:
            loads = pool.map(
                lambda node, shard: node.load(input=shard, batch=BATCH, connections=connections), self.nodes, shards
            )
            sending: float = max(load.seconds for load in loads)
        start = time.perf_counter()
        self.nodes[0].get("/v1/eventlets")
        return sending + time.perf_counter() - start


def split(data: Path, count: int) -> list[Path]:
    shards = [WORK / f"{data.name}.{index}-of-{count}" for index in range(count)]
    if not shards[-1].exists():
        lines = data.read_bytes().splitlines(keepends=True)
        for index, shard in enumerate(shards):
            shard.write_bytes(b"".join(lines[index::count]))
    return shards


@contextmanager
def cluster(app: App, nodes: int) -> Iterator[Cluster]:
    with empty_data_folder() as folder, nats_servers(folder) as ports, ExitStack() as stack:
        urls = ",".join(f"nats://127.0.0.1:{port}" for port in ports)
        servers = [stack.enter_context(Server(app, folder / f"n{index}", "--cluster", urls)) for index in range(nodes)]
        running = Cluster(ports, servers)
        running.await_balance()
        yield running


def against_bare(events: int, rounds: int) -> None:
    """Bare JetStream gets the same events at its best packing, and also only as many bytes as the log took."""
    data, rows = generate(events, 20), []
    content = data.read_bytes()
    for language in LANGUAGES:
        app = counting(language)
        _, counts = app.run(data)
        for nodes in [1, 3]:
            say(f"cluster: {language}, {nodes} nodes")
            ours, same_events, same_bytes, written = [], [], [], 0
            for _ in range(rounds):
                with cluster(app, nodes) as running:
                    ours.append(running.take(data))
                    written, messages = stored(running.ports[0], "eventlets_log")
                    running.nodes[-1].require_counts(f"{language}, {nodes} nodes", counts)
                    ways = [(len(content) // events * BATCH, CONNECTIONS), (MESSAGE_BYTES, 4)]
                    same_events.append(min(bare_seconds(running.ports, content, *way) for way in ways))
                    same_bytes.append(bare_seconds(running.ports, content[:written], written // messages, nodes))
            ratios = [
                statistics.median(theirs / own for own, theirs in zip(ours, bare, strict=True))
                for bare in (same_events, same_bytes)
            ]
            rates = [f"{events / statistics.median(seconds):,.0f}/s" for seconds in (ours, same_events)]
            figures = [f"**{ratios[0]:.2f}**", *rates, f"{written / len(content):.2f}", f"{ratios[1]:.2f}"]
            rows.append([language, str(nodes), *figures])
    columns = ["cluster ÷ bare (target 0.5)", "cluster", "bare JetStream", "log ÷ input bytes", "÷ bare on the log"]
    table([f"{events:,} events in batches of {BATCH:,}", "nodes", *columns], rows)


def work_per_node(events: int) -> None:
    data, rows = generate(events, 1_000_000), []
    for language in LANGUAGES:
        per_node: dict[int, float] = {}
        for nodes in [1, 2, 4]:
            say(f"work per node: {language}, {nodes} nodes")
            with cluster(counting(language), nodes) as running:
                before = sum(node.cpu_seconds() for node in running.nodes)
                running.take(data)
                per_node[nodes] = (sum(node.cpu_seconds() for node in running.nodes) - before) / nodes
        cells = [f"**{per_node[1] / cpu:.1f}×**; {cpu / events * 1e9:,.0f} ns" for cpu in per_node.values()]
        rows.append([language, *cells])
    table(["CPU of a node for each event of the cluster, 1,000,000 ids", "1 node", "2 nodes", "4 nodes"], rows)


def fail_over(events: int) -> None:
    """The load goes on during it. A look at the eventlet is answered once every partition has caught up."""
    rows = []
    for ids in [20, 1_000_000]:
        say(f"fail-over: {ids:,} ids")
        data = generate(events, ids)
        with cluster(javascript("timeout", PENDING_TIMEOUT), 3) as running, ThreadPoolExecutor(1) as pool:
            running.take(data)
            survivor, _, victim = running.nodes
            load = pool.submit(survivor.load, input=data, batch=BATCH, connections=4, rate=50, requests=750)
            time.sleep(2)
            start = time.perf_counter()
            victim.kill()
            instances = survivor.get(f"/v1/eventlets/{EVENTLET}")["instances"]
            seconds = time.perf_counter() - start
            rows.append([f"{instances:,}", f"**{seconds:.1f} s**", f"{load.result().retries:,}"])
    table(["JavaScript instances on 3 nodes, 50,000 events/s", "from kill -9 to caught up (target 10 s)", "429s"], rows)


def measure(events: int, rounds: int) -> None:
    against_bare(events // 2, rounds)
    work_per_node(events // 2)
    fail_over(events // 2)
