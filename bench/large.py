"""More instances than fit in memory, each with a pending timeout."""

import sys

from apps import EVENTLET, PENDING_TIMEOUT, javascript
from common import generate, say, table
from server import Server, empty_data_folder

CAP_MIB = 1024
RANDOM_SECONDS = 45


def require_instances(server: Server, expected: int) -> None:
    found = server.get(f"/v1/eventlets/{EVENTLET}")["instances"]
    if found != expected:
        sys.exit(f"the server has {found:,} instances, not {expected:,}")
    for key in range(0, expected, expected // 20):
        if server.get(f"/v1/eventlets/{EVENTLET}/instances/{key}")["expires"] is None:
            sys.exit(f"instance {key} has no pending timeout")


def measure(instances: int) -> None:
    each_once, at_random = generate(instances, instances, "jsonl-in-turn"), generate(instances // 2, instances)
    with empty_data_folder() as folder, Server(javascript("large", PENDING_TIMEOUT), folder) as server:
        say(f"large: creating {instances:,} instances")
        creation = server.load_batches(each_once)
        require_instances(server, instances)
        say("large: random keys")
        random = server.load_batches(at_random, seconds=RANDOM_SECONDS)
        require_instances(server, instances)
    peak_mib = server.peak_bytes / 2**20
    row = [
        f"{instances:,}",
        f"**{peak_mib / CAP_MIB:.2f}** (target at most 1); {peak_mib:,.0f} MiB",
        *(f"**{load.event_rate:,.0f}/s** for {load.seconds:.0f} s" for load in (creation, random)),
        f"{creation.retries + random.retries:,}",
    ]
    table(["JavaScript instances with a timeout", "peak memory ÷ 1 GiB", "creation", "random keys", "429s"], [row])
