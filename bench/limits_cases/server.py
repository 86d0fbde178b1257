"""Requests to a server, and what it keeps."""

import gzip
import socket
import time
from contextlib import ExitStack

from .served import COUNT, Served, filler, head, nats, silent_receiver, status_on, until
from .trial import KIB, MIB, Trial, case, many, padded, require_equal, require_text

EVENTS, EVENT = "/v1/events", '{"id":1}'
GZIP = {"Content-Encoding": "gzip", "Content-Type": "application/x-ndjson"}


def count_of(server: Served, key: object) -> object:
    return server.get(f"/v1/eventlets/Count/instances/{key}")["state"]["count"]


@case("a request of events")
def request(trial: Trial) -> None:
    with Served(trial) as server:
        body = (padded(EVENT, MIB - 1) + "\n") * 16
        server.expect(413, "POST", EVENTS, body + "\n")
        server.expect(200, "POST", EVENTS, body)
        require_equal(count_of(server, 1), 16)


@case("what it unpacks to")
def unpacked(trial: Trial) -> None:
    with Served(trial) as server:
        member = gzip.compress((padded(EVENT, MIB - 1) + "\n").encode())
        for count in [65, 4096]:
            server.expect(400, "POST", EVENTS, member * count, "64 MiB", GZIP)
        server.expect(200, "POST", EVENTS, member * 63, headers=GZIP)
        for record, count in [("{}\n", 1_000_001), ("{}\n", 20_000_000), ("{\n", 20_000_000)]:
            server.expect(400, "POST", EVENTS, gzip.compress(record.encode() * count, 1), "1000000 records", GZIP)
        server.expect(200, "POST", EVENTS, "{}\n" * 1_000_000)
        require_equal(count_of(server, 1), 63)


@case("requests in flight")
def in_flight(trial: Trial) -> None:
    with Served(trial) as server:
        with ExitStack() as stack:
            for _ in range(4):
                unfinished = stack.enter_context(server.connect())
                unfinished.sendall(head("POST", EVENTS, 16 * MIB) + b" " * (16 * MIB - 1))
            until(lambda: server.ask("POST", EVENTS, "{}")[0] == 429, "requests are refused", 20)
        server.publish([{"id": 1}])
        require_equal(count_of(server, 1), 1)


@case("an idempotency key")
def idempotency_key(trial: Trial) -> None:
    with Served(trial) as server:
        server.expect(400, "POST", EVENTS, EVENT, "255 bytes", {"Idempotency-Key": "k" * 256})
        server.expect(200, "POST", EVENTS, EVENT, headers={"Idempotency-Key": "k" * 255})
        require_equal(count_of(server, 1), 1)


@case("an instance's key")
def instance_key(trial: Trial) -> None:
    with Served(trial) as server:
        server.publish({"id": "k" * size} for size in [2049, MIB, 2048])
        server.require_letters("2048 bytes", 2)
        require_equal(count_of(server, "k" * 2048), 1)


@case("events kept for one paused or waiting instance")
def kept_events(trial: Trial) -> None:
    with Served(trial) as server:
        server.publish([{"id": 1}, {"id": 2}])
        server.post("/v1/eventlets/Count/pause", {})
        server.publish([{"id": 1}] * 100_002)
        for _ in range(6):
            server.publish([{"id": 2, "text": "x" * MIB}] * 11)
        server.require_letters("64 MiB", 4)
        server.post("/v1/eventlets/Count/resume", {})
        require_equal([count_of(server, 1), count_of(server, 2)], [100_001, 65])


@case("an app in a request")
def app(trial: Trial) -> None:
    with Served(trial) as server:
        body = '{"files":{"main.epl":"select * from A"}}'
        server.expect(413, "PUT", "/v1/app", padded(body, 128 * MIB + 1))
        server.expect(200, "PUT", "/v1/app", padded(body, 128 * MIB))


@case("an eventlet's source, a call's request or a command; SOAP, a task's variables or a query; the registry's bodies")
def other_bodies(trial: Trial) -> None:
    with Served(trial) as server:
        for method, target, limit in [
            ("PUT", "/v1/eventlets/Count", 4 * MIB),
            ("POST", "/v1/invoke?service=one", 4 * MIB),
            ("PUT", "/v1/eventlets/Count/instances/1", 4 * MIB),
            ("POST", "/ws/espt", MIB),
            ("POST", "/ws/eventing", MIB),
            ("POST", "/v1/processes/Main/instances/1/tasks/t", MIB),
            ("POST", "/v1/query", MIB),
            ("POST", "/v1/registry/services", 8 * MIB),
        ]:
            require_equal((target, server.ask(method, target, " " * limit)[0] == 413), (target, False))
            server.expect(413, method, target, " " * (limit + 1))


@case("a page of a list")
def page(trial: Trial) -> None:
    with Served(trial) as server:
        server.publish([{"type": "Small"}] * 10_001)
        for _ in range(4):
            server.publish([{"type": "Large", "text": "x" * MIB}] * 10)
        for kind, most in [("Small", 10_000), ("Large", 16)]:
            found = server.get(f"{EVENTS}?type={kind}&limit=1000000")
            require_equal((len(found["events"]), found["next"] is None), (most, False))


@case("a broker's message; its properties; what they and the topic add to its events")
def broker_message(trial: Trial) -> None:
    def message(payload: str, properties: str = "") -> bytes:
        header = f"NATS/1.0\r\n{properties}\r\n"
        return f"HPUB in {len(header)} {len(header) + len(payload)}\r\n{header}{payload}\r\n".encode()

    with nats(trial, "max_payload: 32MB") as (url, _):
        files = COUNT | {"eventlets.toml": f'[sources.in]\nbroker = "{url}"\ntopic = "in"\n'}
        with (
            Served(trial, files) as server,
            socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as sender,
        ):
            until(lambda: '"connected":true' in server.ask("GET", "/v1/sources")[1], "it subscribes")
            sender.sendall(b'CONNECT {"verbose":false,"headers":true}\r\n')
            sender.sendall(message(padded(EVENT, 16 * MIB + 1)))
            sender.sendall(message(EVENT, many("p§: 1\r\n", 1001)))
            sender.sendall(message(f"{EVENT}\n" * 100_000, f"p: {'x' * 50_000}\r\n"))
            sender.sendall(message(EVENT, many("p§: 1\r\n", 1000)))
            until(lambda: server.get("/v1/eventlets/Count")["instances"], "the last is taken")
            for text, error in zip(["16 MiB", "1000 properties", "64 MiB"], server.errors(), strict=True):
                require_text(text, error)
            require_equal(count_of(server, 1), 1)


@case("open streams; backups and downloads of replies")
def streams(trial: Trial) -> None:
    with Served(trial) as server:
        # More than the buffers of a connection hold, so that a backup that is not read stays open.
        for _ in range(4):
            server.publish([{"text": "x" * MIB}] * 12)
        for target, most, others in [("/v1/stream", 1024, []), ("/v1/backup", 4, ["/v1/replies"])]:
            with ExitStack() as stack:
                for _ in range(most):
                    connection = stack.enter_context(server.connect())
                    connection.sendall(head("GET", target))
                    require_equal(status_on(connection), 200)
                for refused in [target, *others]:
                    server.expect(429, "GET", refused)
        until(lambda: server.ask("GET", "/v1/replies")[0] == 200, "there is room again")


@case("open streams; backups and downloads of replies")
def stalled_streams(trial: Trial) -> None:
    """Readers that take nothing must not make the server hold a batch for each."""
    with Served(trial) as server, ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in range(1024)]
        for connection in connections:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * KIB)
            connection.sendall(head("GET", "/v1/stream"))
            require_equal(status_on(connection), 200)
        server.publish([{"id": 1, "text": "x" * (10 * KIB)}] * 200)
        for connection in connections:
            received = b""
            while b"data:" not in received:
                received += connection.recv(KIB)
        time.sleep(3)
        require_equal(count_of(server, 1), 200)


@case("calls of `/v1/invoke` in flight")
def invocations(trial: Trial) -> None:
    with Served(trial) as server, ExitStack() as stack, silent_receiver() as (url, taken):
        server.post("/v1/registry/services", {"name": "one", "revision": {"endpoint": url, "timeout": "1m"}})
        for _ in range(512):
            stack.enter_context(server.connect()).sendall(head("POST", "/v1/invoke?service=one", 2) + b"{}")
        until(lambda: len(taken) == 512, "the calls begin")
        server.expect(429, "POST", "/v1/invoke?service=one", {})


@case("a replay's logged replies, and its differences")
def replay(trial: Trial) -> None:
    def app(body: str) -> dict[str, str]:
        return {"main.js": f"export default class Main {{ async onEvent({{ n }}, ctx) {{ {body} }} }}"}

    with filler() as url:
        settings = {"eventlets.toml": f'[services.filler]\nurl = "{url}"\n'}
        calling = app("if (n < 0) { await ctx.call('filler', { n, bytes: 4e6 }); this.last = n; }") | settings
        with Served(trial, calling) as server:
            server.publish({"n": n} for n in range(1500))
            wordy = app("ctx.publish('Big', { n, text: 'x'.repeat(1e6) })") | settings
            server.expect(409, "POST", "/v1/replay", {"files": wordy}, "the differences exceed 128 MiB")
            server.expect(200, "POST", "/v1/replay", {"files": calling})
            server.publish({"n": -n} for n in range(1, 36))
            until(lambda: "-35" in server.ask("GET", "/v1/eventlets/Main/instances/-")[1], "all is answered")
            server.expect(409, "POST", "/v1/replay", {"files": calling}, "the logged replies exceed 128 MiB")
