"""What every part of the benchmark uses."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "bench" / "work"
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"
LANGUAGES = ["Rust", "JavaScript"]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def generate(events: int, ids: int, form: str = "jsonl") -> Path:
    path = WORK / f"{events}-{ids}.{form}"
    if not path.exists():
        partial = WORK / "partial"
        with partial.open("wb") as out:
            subprocess.run([RELEASE / "datagen", "count", str(events), str(ids), form], check=True, stdout=out)
        partial.rename(path)
    return path


def prepare(data: Path) -> None:
    """Each run starts with its input in the page cache, and with no output of another to write back."""
    for old in WORK.glob("out*"):
        old.unlink()
    for file in sorted(data.iterdir()) if data.is_dir() else [data]:
        subprocess.run(["cat", file], check=True, stdout=subprocess.DEVNULL)


def table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)
