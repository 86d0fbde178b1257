"""A cluster, of nodes on one NATS server."""

import signal
import time

from .served import COUNT, Served, nats, until
from .trial import MIB, Trial, case, require, require_equal

STUCK = {"main.js": "export default class Main { n = 0; onEvent({ stuck }) { while (stuck); this.n++; } }"}


@case("partitions")
def partitions(trial: Trial) -> None:
    with nats(trial) as (url, _):
        trial.command("serve", "--cluster", url, "--listen", "127.0.0.1:0", "--partitions", "257").require(2, "256")
        with Served(trial, COUNT, "--cluster", url, "--partitions", "256") as node:
            node.publish({"id": n} for n in range(1000))
            require_equal(node.get("/v1/eventlets/Count")["instances"], 1000)
            require_equal(len(node.get("/v1/cluster")["partitions"]), 256)


@case("partitions")
def spare_node(trial: Trial) -> None:
    with nats(trial) as (url, _), Served(trial, COUNT, "--cluster", url, "--partitions", "1"):
        with Served(trial, COUNT, "--cluster", url, data="second") as spare:
            spare.publish([{"id": 1}])
            require_equal(spare.get("/v1/eventlets/Count")["instances"], 1)
            require_equal(sorted(len(node["partitions"]) for node in spare.get("/v1/cluster")["nodes"]), [0, 1])


@case("a partition's lag")
def lag(trial: Trial) -> None:
    options = ["--partitions", "1", "--hook-time", "22s"]
    with nats(trial) as (url, _), Served(trial, STUCK, "--cluster", url, *options) as node:
        start, taken = time.monotonic(), 0
        node.publish([{"stuck": True}])
        while node.ask("POST", "/v1/events", [{"text": "x" * MIB}] * 8)[0] == 200:
            taken += 8
        require(32 <= taken <= 56 and time.monotonic() - start < 15, f"{taken} MiB were taken")
        node.publish([{"stuck": True}])
        start = time.monotonic()
        while (status := node.ask("POST", "/v1/events", {})[0]) == 200:
            taken += 1
            time.sleep(0.5)
        require(status == 429 and 12 < time.monotonic() - start < 22, f"{status} after {time.monotonic() - start} s")
        node.publish([{}])
        require_equal(node.get("/v1/eventlets/Main/instances/-")["state"], {"n": taken + 1})


@case("a request's wait for JetStream or a partition")
def wait(trial: Trial) -> None:
    with nats(trial) as (url, process), Served(trial, COUNT, "--cluster", url) as node:
        process.send_signal(signal.SIGSTOP)
        start = time.monotonic()
        node.expect(503, "POST", "/v1/events", {"id": 1})
        require(time.monotonic() - start < 25, f"it waited {time.monotonic() - start:.0f} s")
        process.send_signal(signal.SIGCONT)
        until(lambda: node.ask("POST", "/v1/events", {"id": 2})[0] == 200, "it takes events again")
        node.expect(200, "GET", "/v1/eventlets/Count/instances/2", text='"count":1')


@case("a cycle at one instant")
def cycle(trial: Trial) -> None:
    countdown = """export default class Circle { static key = "n"; static feedback = true;
        onEvent({ n }, ctx) { if (n > 0) ctx.publish("Again", { n: n - 1 }); } }"""
    with nats(trial) as (url, _), Served(trial, {"main.js": countdown}, "--cluster", url, "--partitions", "2") as node:
        node.publish([{"n": 10**9}])
        until(node.errors, "the cycle is broken off")
        node.require_letters("cycle", 1)
        node.publish([{"n": 100}])
        until(lambda: node.ask("GET", "/v1/eventlets/Circle/instances/0")[0] == 200, "a shorter one ends")
