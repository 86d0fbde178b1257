"""Connections to a server."""

import resource
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from jetstream import free_ports

from .served import Served, head, status_on, until
from .trial import KIB, MIB, Trial, case, require, require_equal


def require_closed_after(seconds: int, connection: socket.socket) -> None:
    start = time.monotonic()
    with connection, suppress(ConnectionResetError):
        while connection.recv(MIB):
            pass
    require(seconds - 2 < time.monotonic() - start < seconds + 10, f"it was closed after {time.monotonic() - start} s")


@case("open connections")
def open_connections(trial: Trial) -> None:
    most = min(10_000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 2)
    with Served(trial) as server, ExitStack() as stack:
        connections = []
        for _ in range(most):
            connections.append(stack.enter_context(server.connect()))
            connections[-1].sendall(head("GET", "/healthz"))
            require_equal(status_on(connections[-1]), 200)
        further = stack.enter_context(server.connect())
        further.sendall(head("GET", "/healthz"))
        further.settimeout(1)
        with suppress(TimeoutError):
            require(False, f"a further connection got {further.recv(KIB)!r}")
        connections[0].close()
        further.settimeout(30)
        require_equal(status_on(further), 200)


@case("a request's header")
def header(trial: Trial) -> None:
    with Served(trial) as server:
        server.expect(200, "GET", "/healthz", headers={"X-Long": "x" * (63 * KIB)})
        server.expect(431, "GET", "/healthz", headers={"X-Long": "x" * (65 * KIB)})
        server.expect(200, "GET", "/healthz", headers={f"X-{n}": "x" for n in range(98)})
        server.expect(431, "GET", "/healthz", headers={f"X-{n}": "x" for n in range(99)})


@case("a TLS handshake")
def handshake(trial: Trial) -> None:
    key = ["-newkey", "ed25519", "-nodes", "-keyout", "key.pem"]
    certify = ["openssl", "req", "-x509", *key, "-out", "cert.pem", "-subj", "/CN=localhost"]
    subprocess.run(certify, check=True, cwd=trial.folder, stderr=subprocess.DEVNULL)
    (port,) = free_ports(1)
    process = trial.start("serve", "--listen", f"127.0.0.1:{port}", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
    until(lambda: "listening" in (trial.folder / "log").read_text(), "it listens")
    require_closed_after(10, socket.create_connection(("127.0.0.1", port)))
    process.terminate()
    trial.finish(process).require(0)


@case("the wait for a whole header, idle time included; for more of a body; for a client to take more")
def silence(trial: Trial) -> None:
    with Served(trial) as server, ThreadPoolExecutor(3) as pool:
        for _ in range(4):
            server.publish([{"text": "x" * MIB}] * 12)
        idle, in_header, in_body, deaf = (server.connect() for _ in range(4))
        in_header.sendall(b"GET /healthz HTTP/1.1\r\n")
        in_body.sendall(head("POST", "/v1/events", 100) + b"{")
        deaf.sendall(head("GET", "/v1/backup"))
        list(pool.map(require_closed_after, [60] * 3, [idle, in_header, in_body]))
        time.sleep(8)
        with deaf, deaf.makefile("rb") as response, suppress(ConnectionResetError):
            require(len(response.read()) < 48 * MIB, "the whole backup waited for its reader")


@case("requests in flight at shutdown")
def shutdown(trial: Trial) -> None:
    with ThreadPoolExecutor(1) as pool:
        with Served(trial) as server:
            unfinished = server.connect()
            unfinished.sendall(head("POST", "/v1/events", 100) + b"{")
            closing = pool.submit(require_closed_after, 10, unfinished)
        closing.result()
