"""A server under a trial's cap, and the peers that it talks to."""

import json
import signal
import socket
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from apps import App
from common import ROOT, output_of
from jetstream import free_ports
from server import PATIENCE_SECONDS, Server

from .trial import PATIENT, Broken, Event, Files, Trial, lines, require, require_equal, require_text

COUNT = {"count.js": "export default class Count { static key = 'id'; count = 0; onEvent() { this.count++; } }"}
FLOOD_CONNECTIONS = 100


def until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Broken(f"waited {seconds} s in vain until {what}")
        time.sleep(0.1)


def head(method: str, target: str, length: int = 0) -> bytes:
    return f"{method} {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def status_on(connection: socket.socket) -> int:
    return int(connection.recv(12, socket.MSG_WAITALL)[9:])


class Served(Server):
    """At the end of its `with` block it must be healthy, and stop cleanly."""

    def __init__(self, trial: Trial, files: Files = COUNT, *options: str, data: str = "data") -> None:
        self._trial = trial
        patience = () if "--hook-time" in options else PATIENT
        super().__init__(App(trial.binary, trial.app(files)), trial.folder / data, *patience, *options)

    def _on_spawn(self) -> None:
        self._trial.watch(self._process)

    def _stop(self) -> None:
        self.expect(200, "GET", "/healthz")
        super()._stop()

    def stall(self, seconds: float) -> None:
        """Lets the time of day pass, at no cost."""
        self._process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self._process.send_signal(signal.SIGCONT)

    def ask(
        self, method: str, target: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> tuple[int, str]:
        content = body if body is None or isinstance(body, bytes | str) else json.dumps(body)
        with closing(HTTPConnection(self.address, timeout=PATIENCE_SECONDS)) as connection:
            # A refusal can come before all is sent.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, target, content, dict(headers or {}))
            response = connection.getresponse()
            return response.status, response.read().decode()

    def expect(
        self,
        status: int,
        method: str,
        target: str,
        body: object = None,
        text: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        found, answer = self.ask(method, target, body, headers)
        require(found == status, f"expected {status} for {method} {target[:100]}, but found {found}: {answer}")
        require_text(text, answer)

    def publish(self, events: Iterable[Event]) -> None:
        body = "".join(lines(events))
        until(lambda: self._is_taken(body), "the events are taken")

    def _is_taken(self, body: str) -> bool:
        status, answer = self.ask("POST", "/v1/events", body)
        require(status in (200, 429), answer)
        return status == 200

    def errors(self) -> list[str]:
        return [letter["error"] for letter in self.get("/v1/dead-letters")["deadLetters"]]

    def require_letters(self, text: str, count: int) -> None:
        errors = self.errors()
        require_equal((len(errors), [error for error in errors if text not in error]), (count, []))

    def connect(self) -> socket.socket:
        host, port = self.address.split(":")
        return socket.create_connection((host, int(port)), timeout=PATIENCE_SECONDS)

    def flood(self, requests: Sequence[tuple[str, object]]) -> Counter[int]:
        """Posts each body to its target, so many at a time that they share syncs. It counts the statuses."""
        statuses = Counter[int]()
        with ExitStack() as stack:
            connections = [stack.enter_context(self.connect()) for _ in range(FLOOD_CONNECTIONS)]
            readers = [stack.enter_context(connection.makefile("rb")) for connection in connections]
            for start in range(0, len(requests), FLOOD_CONNECTIONS):
                wave = requests[start : start + FLOOD_CONNECTIONS]
                for connection, (target, body) in zip(connections, wave, strict=False):
                    content = json.dumps(body).encode()
                    connection.sendall(head("POST", target, len(content)) + content)
                for reader in readers[: len(wave)]:
                    statuses[int(reader.readline()[9:12])] += 1
                    length = 0
                    while (line := reader.readline()).strip():
                        if line.lower().startswith(b"content-length:"):
                            length = int(line[15:])
                    reader.read(length)
        return statuses


class Filler(BaseHTTPRequestHandler):
    """Answers with as many bytes as the request's `bytes` says."""

    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        size = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("bytes", 1)
        with suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (size, b"x" * size))

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()


class FillerServer(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def filler() -> Iterator[str]:
    """Gives its URL."""
    with FillerServer(("127.0.0.1", 0), Filler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def silent_receiver() -> Iterator[tuple[str, list[socket.socket]]]:
    """Gives its URL, and the connections that it has taken and never answers."""
    taken: list[socket.socket] = []

    def accept() -> None:
        with suppress(OSError):
            while True:
                taken.append(listener.accept()[0])

    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        accepting = threading.Thread(target=accept, daemon=True)
        accepting.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/", taken
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            accepting.join()
            for connection in taken:
                connection.close()


@contextmanager
def nats(trial: Trial, settings: str = "") -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Gives the URL of one NATS server with JetStream, and its process."""

    def is_up() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    program, (port,) = output_of(ROOT / "scripts" / "nats-server"), free_ports(1)
    command = [
        program,
        "-c",
        str(trial.file("nats.conf", f"{settings}\njetstream: true")),
        "-sd",
        str(trial.folder / "nats"),
        "-a",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            until(is_up, "NATS listens")
            yield f"nats://127.0.0.1:{port}", process
        finally:
            process.kill()
