"""Private streams."""

import shutil

from .served import Served
from .trial import MIB, Outcome, Trial, case, lines, many, require, require_text

POLICY = '[[policies]]\nname = "p§"\nreaders = "true"\nevents = "true"\n'


def init(trial: Trial, routes: str = 'id = "equality"\n', policies: int = 1) -> Outcome:
    shutil.rmtree(trial.folder / "authority", ignore_errors=True)
    channel = trial.file("channel.toml", f"[routes]\n{routes}{many(POLICY, policies)}")
    return trial.command("keys", "init", "authority", channel)


def enrol(trial: Trial, role: str) -> None:
    init(trial).require(0)
    trial.command("keys", "enrol", "authority", role, role).require(0)


@case("a channel's routes; the steps of one; its policies")
def channel(trial: Trial) -> None:
    init(trial, many('a§ = "equality"\n', 16), 1000).require(0)
    init(trial, many('a§ = "equality"\n', 17)).require(2, "16 routes")
    init(trial, policies=1001).require(2, "1000 policies")
    init(trial, f"a = {{ min = 0, max = {2**40}, step = 1 }}\n").require(0)
    init(trial, f"a = {{ min = 0, max = {2**40 + 1}, step = 1 }}\n").require(2, "step")


@case("an event that is to be sealed")
def sealed_event(trial: Trial) -> None:
    enrol(trial, "publisher")
    with Served(trial) as server:
        events = lines({"id": 1, "text": "x" * size} for size in [2 * MIB, 2 * MIB - 100])
        outcome = trial.command("publish", "--keys", "publisher", "--server", f"http://{server.address}", stdin=events)
        outcome.require(1, "2 MiB")
        require(len(server.get("/v1/events?type=Sealed")["events"]) == 1, outcome.log)


@case("a source's subscription, in each epoch")
def subscription(trial: Trial) -> None:
    def routing(broker: str, values: int) -> str:
        """`check` connects to nothing."""
        source = f'[sources.ward]\nkeys = "../subscriber"\n{broker}\n'
        outcome = trial.check(
            {"eventlets.toml": source, "main.epl": f"select * from *(id in ({many('§', values, ',')}))"}
        )
        outcome.require(0)
        return outcome.log + outcome.output.read_text()

    enrol(trial, "subscriber")
    for broker, within, beyond, text in [
        ('broker = "http://127.0.0.1:9"', 500, 2000, "too many values"),
        ('broker = "nats://127.0.0.1:9"\ntopic = "ward"', 256, 257, "more than 256 subjects"),
    ]:
        require_text("exactly", routing(broker, within))
        require_text(text, routing(broker, beyond))
