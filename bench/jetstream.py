"""Three NATS servers on loopback that sync every write, and bare writes to them."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from common import ROOT, output_of

SERVERS = 3


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def nats_servers(folder: Path) -> Iterator[list[int]]:
    """Gives their ports."""
    program, ports = output_of(ROOT / "scripts" / "nats-server"), free_ports(2 * SERVERS)
    routes = ", ".join(f"nats://127.0.0.1:{port}" for port in ports[SERVERS:])
    folder.mkdir(parents=True)
    with ExitStack() as stack:
        for index in range(SERVERS):
            (folder / f"{index}.conf").write_text(
                f"server_name: s{index}\nlisten: 127.0.0.1:{ports[index]}\n"
                f"jetstream {{ store_dir: s{index}, sync_interval: always }}\n"
                f"cluster {{ name: bench, listen: 127.0.0.1:{ports[SERVERS + index]}, routes: [{routes}] }}\n"
            )
            server = subprocess.Popen([program, "-c", f"{index}.conf"], cwd=folder, stderr=subprocess.DEVNULL)
            stack.enter_context(server)
            stack.callback(server.kill)
            # Started in the same instant, NATS 2.10.27 may never count one of them as a peer.
            time.sleep(0.3)
        yield ports[:SERVERS]


class Client:
    """As little of the protocol as it takes to publish and be acknowledged."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=10)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")
        self._socket.sendall(b'CONNECT {"verbose":false}\r\nSUB inbox 1\r\n')

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def send(self, subject: str, payload: bytes) -> None:
        self._socket.sendall(b"PUB %b inbox %d\r\n%b\r\n" % (subject.encode(), len(payload), payload))

    def reply(self) -> dict[str, Any]:
        while not (line := self._replies.readline()).startswith(b"{"):
            if line.startswith(b"PING"):
                self._socket.sendall(b"PONG\r\n")
            elif not line:
                raise ConnectionError("NATS closed the connection")
        answer: dict[str, Any] = json.loads(line)
        if "error" in answer:
            raise ConnectionError(answer["error"]["description"])
        return answer


def ask(port: int, action: str, request: dict[str, Any]) -> dict[str, Any]:
    """It waits for the servers to start, and to elect their leaders."""
    deadline = time.monotonic() + 60
    while True:
        try:
            with closing(Client(port)) as client:
                client.send(f"$JS.API.STREAM.{action}", json.dumps(request).encode())
                return client.reply()
        except OSError as error:
            if time.monotonic() > deadline:
                sys.exit(f"JetStream does not answer {action}: {error}")
            time.sleep(0.2)


def stored(port: int, stream: str) -> tuple[int, int]:
    """Its bytes and messages."""
    state = ask(port, f"INFO.{stream}", {})["state"]
    return state["bytes"], state["messages"]


def bare_seconds(ports: list[int], content: bytes, message_bytes: int, in_flight: int) -> float:
    """The time to write it in messages of this size, straight to the stream's leader."""
    messages = [content[start : start + message_bytes] for start in range(0, len(content), message_bytes)]
    ask(ports[0], "CREATE.bare", {"name": "bare", "num_replicas": SERVERS})
    leader = int(ask(ports[0], "INFO.bare", {})["cluster"]["leader"][1:])
    with closing(Client(ports[leader])) as client:
        start = time.perf_counter()
        for index, message in enumerate(messages):
            if index >= in_flight:
                client.reply()
            client.send("bare", message)
        for _ in messages[:in_flight]:
            client.reply()
        seconds = time.perf_counter() - start
    ask(ports[0], "DELETE.bare", {})
    return seconds
