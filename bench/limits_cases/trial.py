"""One case's folder, and the commands that it runs under its cap."""

import json
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
START = 1_767_225_600_000
HANG_SECONDS = 600
# So that a busy machine does not make the budget of time the limit that is met.
PATIENT = ("--hook-time", "5m")

Files = Mapping[str, str]
Event = dict[str, Any]


class Broken(Exception):
    """The product did not do what the row says."""


def require(condition: object, found: object) -> None:
    if not condition:
        raise Broken(str(found)[:1500])


def require_equal(found: object, expected: object) -> None:
    require(found == expected, f"expected {str(expected)[:500]}, but found {found}")


def require_text(text: str, found: object) -> None:
    require(text in str(found), f"expected '{text}' in {found}")


def lines(events: Iterable[Event]) -> Iterator[str]:
    return (json.dumps({"time": START} | event) + "\n" for event in events)


def many(template: str, count: int, joint: str = "") -> str:
    """The template for each number, which takes the place of `§`."""
    return joint.join(template.replace("§", str(number)) for number in range(count))


def padded(text: str, size: int) -> str:
    return text + " " * (size - len(text))


def nested(levels: int, opening: str = "[", core: str = "1", closing: str = "]") -> str:
    return opening * levels + core + closing * levels


@dataclass(frozen=True)
class Outcome:
    status: int
    log: str
    output: Path
    letter_file: Path

    def events(self) -> list[Event]:
        with self.output.open() as file:
            return [json.loads(line) for line in file]

    def column(self, name: str) -> list[Any]:
        return [event[name] for event in self.events() if name in event]

    def letters(self) -> list[Event]:
        return [json.loads(line) for line in self.letter_file.read_text().splitlines()]

    def published(self) -> int:
        found = re.search(r"(\d+) published", self.log)
        return int(found[1]) if found else 0

    def require(self, status: int, text: str = "") -> None:
        require(
            self.status == status and text in self.log,
            f"expected the status {status} and '{text}', but found {self.status} and: {self.log}",
        )

    def require_letters(self, text: str, count: int | None = 1) -> None:
        self.require(1, "dead letter")
        errors = [letter["error"] for letter in self.letters()]
        require(count in (None, len(errors)), f"expected {count} dead letters, but found {len(errors)}: {errors[:3]}")
        for error in errors:
            require_text(text, error)


class Trial:
    """It kills a process whose resident memory passes the cap. A cap on address space would count unused stacks."""

    def __init__(self, binary: Path, folder: Path, cap_bytes: int) -> None:
        self.binary, self.folder = binary, folder
        self.peak_bytes = 0
        self.breach = ""
        self._cap_bytes = cap_bytes
        self._watched: list[tuple[subprocess.Popen[str], threading.Thread]] = []

    def watch(self, process: subprocess.Popen[str]) -> None:
        watcher = threading.Thread(target=self._follow, args=[process], daemon=True)
        self._watched.append((process, watcher))
        watcher.start()

    def end(self) -> None:
        for process, watcher in self._watched:
            process.kill()
            process.wait()
            watcher.join()

    def _follow(self, process: subprocess.Popen[str]) -> None:
        start = time.monotonic()
        while process.poll() is None:
            with suppress(OSError):
                if found := re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                    self.peak_bytes = max(self.peak_bytes, int(found[1]) * KIB)
            seconds = time.monotonic() - start
            if self.peak_bytes > self._cap_bytes or seconds > HANG_SECONDS:
                self.breach = "it hung" if seconds > HANG_SECONDS else "it was killed at its cap"
                process.kill()
            time.sleep(min(0.02, 0.001 + seconds / 20))

    def file(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def app(self, files: Files) -> Path:
        shutil.rmtree(self.folder / "app", ignore_errors=True)
        for name, text in files.items():
            self.file(f"app/{name}", text)
        return self.folder / "app"

    def start(self, *arguments: str | Path, keeps_output: bool = True) -> subprocess.Popen[str]:
        with (self.folder / "out").open("w") as out, (self.folder / "log").open("w") as log:
            stdout = out if keeps_output else subprocess.DEVNULL
            command = [self.binary, *arguments]
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=stdout, stderr=log, cwd=self.folder, text=True
            )
        self.watch(process)
        return process

    def finish(self, process: subprocess.Popen[str], stdin: Iterable[str] = ()) -> Outcome:
        assert process.stdin is not None
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.writelines(stdin)
        status, log = process.wait(), (self.folder / "log").read_text(errors="replace")
        require(
            status in (0, 1, 2) and "panicked at" not in log, f"it crashed, with the status {status}: {log[-1000:]}"
        )
        return Outcome(status, log, self.folder / "out", self.folder / "letters")

    def command(self, *arguments: str | Path, stdin: Iterable[str] = ()) -> Outcome:
        return self.finish(self.start(*arguments), stdin)

    def run(self, files: Files, stdin: Iterable[str], *options: str, keeps_output: bool = True) -> Outcome:
        arguments = ["run", str(self.app(files)), "--dead-letters", "letters", "--threads", "1", *options]
        if "--hook-time" not in options:
            arguments += PATIENT
        return self.finish(self.start(*arguments, keeps_output=keeps_output), stdin)

    def check(self, files: Files) -> Outcome:
        return self.command("check", self.app(files))

    def refuses(self, make: Callable[[int], Files], within: int, beyond: Iterable[int], text: str) -> None:
        """The app that is made for one size loads, and those for the others do not."""
        self.check(make(within)).require(0)
        for size in beyond:
            self.check(make(size)).require(2, text)


@dataclass(frozen=True)
class Case:
    section: str
    name: str
    row: str
    cap_gib: int
    attempt: Callable[[Trial], None]


CASES: list[Case] = []


def case(row: str, cap_gib: int = 1) -> Callable[[Callable[[Trial], None]], None]:
    """Registers a function as a case for the row with this first cell."""

    def register(attempt: Callable[[Trial], None]) -> None:
        section = attempt.__module__.rpartition(".")[2]
        CASES.append(Case(section, f"{section}.{attempt.__name__}", row, cap_gib, attempt))

    return register
