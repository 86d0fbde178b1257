"""A server process, and the load on it."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NoReturn, Self
from urllib.parse import urlencode

from apps import EVENTLET, App, Counts
from common import RELEASE, WORK

BATCH = 1000
BATCH_CONNECTIONS = 4
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Load:
    """What `datagen load` reports."""

    requests: int
    events: int
    retries: int
    seconds: float
    probes: int
    p50_ms: float
    p99_ms: float

    @property
    def request_rate(self) -> float:
        return self.requests / self.seconds

    @property
    def event_rate(self) -> float:
        return self.events / self.seconds


@contextmanager
def empty_data_folder() -> Iterator[Path]:
    folder = WORK / "data"
    shutil.rmtree(folder, ignore_errors=True)
    # The server's syncs must not wait for the writes of whatever ran before.
    os.sync()
    yield folder
    # Not reached after a failure, which leaves the folder to be examined.
    shutil.rmtree(folder)


class Server:
    """Serves for the length of a `with` block, and then must stop cleanly, unless it was killed."""

    def __init__(self, app: App, folder: Path, *options: str) -> None:
        self.address = ""
        self.peak_bytes = 0
        self._was_killed = False
        self._panic = ""
        self._log: deque[str] = deque(maxlen=30)
        self._is_up_or_gone = threading.Event()
        start = time.perf_counter()
        command = [*app.command("serve"), "--data", folder, "--listen", "127.0.0.1:0", *options]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        self._on_spawn()
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()
        self._is_up_or_gone.wait(PATIENCE_SECONDS)
        self.start_seconds = time.perf_counter() - start
        if not self.address:
            self._fail("the server did not start")

    def _on_spawn(self) -> None:
        """For a subclass that follows the process from its start."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is not None:
            self.kill()
        elif not self._was_killed:
            self._stop()

    def kill(self) -> None:
        self._was_killed = True
        self._process.kill()
        self._process.wait()

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self._process.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def load(self, **options: float | Path) -> Load:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        done = subprocess.run([RELEASE / "datagen", "load", self.address, *flags], stdout=subprocess.PIPE, check=False)
        if done.returncode != 0:
            self._fail("the load failed")
        return Load(**json.loads(done.stdout))

    def load_batches(self, data: Path, **options: float) -> Load:
        return self.load(input=data, batch=BATCH, connections=BATCH_CONNECTIONS, **options)

    def get(self, target: str) -> dict[str, Any]:
        return self._call("GET", target, None)

    def post(self, target: str, body: object) -> dict[str, Any]:
        return self._call("POST", target, json.dumps(body))

    def delete(self, target: str) -> None:
        self._call("DELETE", target, None)

    def _call(self, method: str, target: str, body: str | None) -> dict[str, Any]:
        with closing(HTTPConnection(self.address, timeout=PATIENCE_SECONDS)) as connection:
            connection.request(method, target, body)
            response = connection.getresponse()
            if response.status not in (200, 201, 204):
                self._fail(f"{method} {target} answered {response.status}: {response.read().decode()}")
            answer: dict[str, Any] = json.loads(response.read() or "{}")
            return answer

    def require_counts(self, what: str, expected: Counts) -> None:
        found = sorted((str(each["key"]), each["state"]["count"]) for each in self._instances())
        if found != sorted(expected.items()):
            wrong = [(key, count, expected.get(key)) for key, count in found if count != expected.get(key)]
            self._fail(
                f"{what}: `serve` lists {len(found):,} instances and `run` had {len(expected):,}; "
                f"{len(wrong):,} counts differ, such as (id, serve, run) {wrong[:3]}"
            )

    def _instances(self) -> Iterator[dict[str, Any]]:
        query = {"limit": "10000"}
        while True:
            page = self.get(f"/v1/eventlets/{EVENTLET}/instances?{urlencode(query)}")
            yield from page["instances"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def _read_log(self) -> None:
        for line in self._process.stderr or []:
            self._log.append(line)
            if "panicked at" in line:
                self._panic = line
            if found := re.search(r"listening on http://([\d.]+:\d+)", line):
                self.address = found[1]
                self._is_up_or_gone.set()
        self._is_up_or_gone.set()

    def _stop(self) -> None:
        """Follows the peak of memory through the last checkpoint; it cannot be read after the exit."""
        self._note_peak()
        self._process.terminate()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            self._note_peak()
            time.sleep(0.01)
        if self._process.returncode != 0:
            self._fail(f"the server did not stop cleanly (status {self._process.returncode})")
        self._log_reader.join(1)
        if self._panic:
            self._fail(self._panic)

    def _note_peak(self) -> None:
        with suppress(OSError):
            status = Path(f"/proc/{self._process.pid}/status").read_text()
            if found := re.search(r"VmHWM:\s+(\d+) kB", status):
                self.peak_bytes = int(found[1]) * 1024

    def _fail(self, message: str) -> NoReturn:
        self.kill()
        self._log_reader.join(1)
        sys.exit(f"{message}\nThe server's log ends:\n{''.join(self._log)}")
