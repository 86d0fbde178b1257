"""Prints the licences of the crates and the console's packages that the binary holds. Arguments go to `cargo tree`."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WEB = ROOT / "crates" / "console" / "web"
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)

# The name with the version, the stated licence, and the folder.
Package = tuple[str, str, Path]


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def crates() -> Iterator[Package]:
    tree = cargo("tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", "--format={p}", *sys.argv[1:])
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    for crate in json.loads(cargo("metadata", "--locked", "--all-features", "--format-version=1"))["packages"]:
        name = f"{crate['name']} v{crate['version']}"
        if name in linked and crate["source"]:
            yield name, crate["license"] or "see its text", Path(crate["manifest_path"]).parent


def console_packages() -> Iterator[Package]:
    for path, package in json.loads((WEB / "package-lock.json").read_text())["packages"].items():
        if path and not package.get("dev") and (WEB / path).is_dir():
            name = path.rsplit("node_modules/", 1)[1]
            yield f"{name} v{package['version']}", package.get("license", "see its text"), WEB / path


def main() -> None:
    holders: dict[str, list[str]] = defaultdict(list)
    for name, licence, folder in sorted([*crates(), *console_packages()]):
        # C libraries that a crate builds have their own, a folder down.
        files = [file for pattern in ["*", "*/*"] for file in folder.glob(pattern) if LICENCE_FILE.match(file.name)]
        texts = {file.read_text(errors="replace").strip() for file in files if file.is_file()}
        for text in sorted(texts) or ["The package has no text beyond the name of its licence."]:
            holders[text].append(f"{name} ({licence})")
    for text, names in holders.items():
        print("=" * 79, *names, "", text, "", sep="\n")


if __name__ == "__main__":
    main()
