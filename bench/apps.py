"""The counting app in each language, as `run` and `serve` both take it."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from common import RELEASE, ROOT, WORK, prepare

EVENTLET = "Count"

# Each id's count, by the id's text.
Counts = dict[str, int]

PENDING_TIMEOUT = 'static validity = { timeout: "7d" };'

ANSWERS_PROBES = """static publishes = ["Count", "Probe"];
  onEvent({ type, value, probe }, ctx) {
    super.onEvent({ type, value });
    if (probe !== undefined) ctx.publish("Probe", { probe });
  }"""


@dataclass(frozen=True)
class App:
    program: Path
    folder: Path | None = None

    def command(self, verb: str) -> list[str | Path]:
        return [self.program, verb, *([self.folder] if self.folder else [])]

    def timed_run(self, data: Path) -> float:
        """Times the whole process, whose output goes to the file `out`."""
        prepare(data)
        with (WORK / "out").open("wb") as out:
            start = time.perf_counter()
            done = subprocess.run([*self.command("run"), data], stdout=out, stderr=subprocess.PIPE, check=False)
            seconds = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"{self.program.name} failed on {data.name}:\n{done.stderr.decode()}")
        return seconds

    def run(self, data: Path) -> tuple[float, Counts]:
        seconds = self.timed_run(data)
        with (WORK / "out").open("rb") as out:
            return seconds, {str(event["id"]): event["count"] for event in map(json.loads, out)}


def javascript(name: str, members: str = "") -> App:
    """The counting example, with more members."""
    folder = WORK / "apps" / name
    (folder / "lib").mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "examples" / "counting" / "count.js", folder / "lib")
    (folder / "main.js").write_text(
        f'import Base from "./lib/count.js";\nexport default class {EVENTLET} extends Base {{\n  {members}\n}}\n'
    )
    return App(RELEASE / "eventlets", folder)


def counting(language: str) -> App:
    return App(RELEASE / "examples" / "counting") if language == "Rust" else javascript("counting")
