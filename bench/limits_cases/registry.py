"""The registry, subscriptions and the history."""

import json
import os
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest.mock import patch
from urllib.parse import urlencode

from .served import COUNT, Served, filler, silent_receiver, until
from .trial import KIB, MIB, Trial, case, many, nested, padded, require, require_equal

COUNTS = "users, categories, services, revisions; a service's revisions; a revision's tags"
SUBSCRIPTION_COUNTS = "subscriptions; those of a token that is no admin"
HISTORY = "a query of the history"
SERVICES, SUBSCRIPTIONS = "/v1/registry/services", "/v1/subscriptions"
# Nothing calls it.
REVISION = {"endpoint": "http://127.0.0.1:9/"}


def fill(server: Served, target: str, bodies: list[Any], text: str) -> None:
    """All but the last are taken."""
    require_equal(server.flood([(target, body) for body in bodies[:-1]]), {201: len(bodies) - 1})
    server.expect(409, "POST", target, bodies[-1], text)


def listed(server: Served, target: str, member: str) -> list[Any]:
    found, cursor = [], ""
    while True:
        page = server.get(f"{target}limit=10000{cursor}")
        found += page[member]
        if page["next"] is None:
            return found
        cursor = f"&cursor={page['next']}"


@case(COUNTS)
def members(trial: Trial) -> None:
    with Served(trial) as server:
        # The app's eventlet is a service with a revision too.
        fill(server, SERVICES, [{"name": f"n{n}", "revision": REVISION} for n in range(100_000)], "at most 100000")
        server.expect(409, "POST", f"{SERVICES}/n0/revisions", REVISION, "at most 100000")
        for kind in ["categories", "users"]:
            fill(server, f"/v1/registry/{kind}", [{"name": f"n{n}"} for n in range(100_001)], "at most 100000")


@case(COUNTS)
def revisions(trial: Trial) -> None:
    with Served(trial) as server:
        server.post(SERVICES, {"name": "one"})
        target, tags = f"{SERVICES}/one/revisions", [f"t{n}" for n in range(65)]
        server.expect(400, "POST", target, REVISION | {"tags": tags}, "64 tags")
        fill(server, target, [REVISION | {"tags": tags[:64]}] * 1001, "1000 revisions")


@case("a name or tag; a member with its metadata; a document")
def member_sizes(trial: Trial) -> None:
    document = '{"openapi":"3.0.0","info":{"title":"t","version":"1"},"paths":{"/a":{"get":{"operationId":"a"}}}}'

    def refuses(make: Callable[[int], dict[str, object]], within: int, beyond: int, text: str) -> None:
        server.expect(400, "POST", SERVICES, {"name": secrets.token_hex()} | make(beyond), text)
        server.expect(201, "POST", SERVICES, {"name": secrets.token_hex()} | make(within))

    with Served(trial) as server:
        refuses(lambda n: {"name": "n" * n}, 200, 201, "200 bytes")
        refuses(lambda n: {"revision": REVISION | {"tags": ["t" * n]}}, 200, 201, "200 bytes")
        refuses(lambda n: {"metadata": {"a": "x" * n}}, 15 * KIB, 16 * KIB, "16 KiB")
        refuses(lambda n: {"metadata": {"a": json.loads(nested(n))}}, 29, 33, "32 levels")
        refuses(lambda n: {"revision": REVISION | {"document": padded(document, n)}}, 4 * MIB, 4 * MIB + 1, "4 MiB")


@case("the events of one report")
def reports(trial: Trial) -> None:
    with Served(trial) as server:
        server.post(SERVICES, {"name": "one"})
        revision = server.post(f"{SERVICES}/one/revisions", REVISION)
        event = {"type": "QoSEvent", "Revision": {"Id": revision["id"]}, "QoS": {"ResponseTime": 95}}
        server.expect(400, "POST", "/v1/registry/events", [event] * 1001, "1000 events")
        server.post("/v1/registry/events", [event] * 1000)


@case("eventlets that are listed; the revisions of one")
def listed_eventlets(trial: Trial) -> None:
    with Served(trial) as server:
        for version in range(55):
            server.expect(200, "PUT", "/v1/eventlets/Count", f"{COUNT['count.js']} // {version}")
            newest = f"version {version + 2}"
            until(lambda: newest in server.ask("GET", "/v1/registry/revisions")[1], "it is listed")  # noqa: B023
        names = {each["name"] for each in listed(server, "/v1/registry/revisions?inactive=true&", "revisions")}
        require_equal(names, {f"version {n}" for n in range(7, 57)})
        server.expect(200, "PUT", "/v1/app", {"files": {"main.epl": many("select * from T§;", 10_001)}})
        until(lambda: len(listed(server, f"{SERVICES}?", "services")) > 1, "they are listed")
        require_equal(len(listed(server, f"{SERVICES}?", "services")), 10_000)


@case("bindings whose present revision is remembered")
def bindings(trial: Trial) -> None:
    def target(number: int) -> str:
        return "/v1/invoke?" + urlencode({"service": "one", "strategy": "sticky", "where": f"Revision.Id > -{number}"})

    with filler() as url, silent_receiver() as (new_url, taken), Served(trial) as server:
        server.post(SERVICES, {"name": "one", "revision": {"endpoint": url}})
        server.expect(200, "POST", target(1), {})
        require_equal(server.flood([(target(n), {}) for n in range(2, 10_002)]), {200: 10_000})
        server.post(f"{SERVICES}/one/revisions", {"endpoint": new_url, "timeout": "1s"})
        server.expect(200, "POST", target(10_001), {})
        require(not taken, "a binding that is remembered went to the new revision")
        server.expect(200, "POST", target(1), {})
        require(taken, "the oldest binding stayed on the old revision")


@case(SUBSCRIPTION_COUNTS)
def subscriptions(trial: Trial) -> None:
    with Served(trial) as server:
        fill(server, SUBSCRIPTIONS, [{"filter": f"id = {n}"} for n in range(100_001)], "100000 subscriptions")
        server.publish([{"id": 1}])


@case(SUBSCRIPTION_COUNTS)
def subscriptions_of_a_token(trial: Trial) -> None:
    with patch.dict(os.environ, READER=secrets.token_hex()), Served(trial, COUNT, "--token", "READER=read") as server:
        token = {"Authorization": f"Bearer {os.environ['READER']}"}
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(lambda _: server.expect(201, "POST", SUBSCRIPTIONS, {"filter": ""}, "", token), range(1000)))
        server.expect(409, "POST", SUBSCRIPTIONS, {"filter": ""}, "at most 1000", token)


@case("a subscription's filter or statements; their state")
def subscription_sizes(trial: Trial) -> None:
    with Served(trial, COUNT, "--checkpoint-every", "1s") as server:
        for member, text in [("filter", "id = 0"), ("epl", "select * from Z")]:
            server.expect(400, "POST", SUBSCRIPTIONS, {member: padded("", 64 * KIB) + text}, "64 KiB")
            server.expect(201, "POST", SUBSCRIPTIONS, {member: padded(text, 64 * KIB)})
        made = server.post(SUBSCRIPTIONS, {"epl": "select a.text from A#keepall a, Z#lastevent z"})
        for _ in range(3):
            server.publish({"type": "A", "text": f"{n}" * MIB} for n in range(8))
        target = f"{SUBSCRIPTIONS}/{made['id']}"
        until(lambda: server.get(target)["status"] == "ended", "it ends")
        server.expect(200, "GET", f"{target}/notifications?wait=15s", text="16 MiB")


@case("the statements of a subscription or of a query of the history; the rows that they give at once")
def statements(trial: Trial) -> None:
    burst = "select b.text as text from B b unidirectional, A#keepall a"
    with Served(trial) as server:
        for count, made, answered in [(32, 201, 200), (33, 400, 400)]:
            feeding = many("insert into U select v from T§;", count - 1) + "select v from U"
            server.expect(made, "POST", SUBSCRIPTIONS, {"epl": feeding})
            server.expect(answered, "POST", "/v1/query", feeding)
        target = f"{SUBSCRIPTIONS}/{server.post(SUBSCRIPTIONS, {'epl': burst})['id']}"
        server.publish([*[{"type": "A"}] * 5000, {"type": "B", "text": "x" * MIB}])
        server.expect(422, "POST", "/v1/query", burst, "MiB")
        until(lambda: server.get(target)["status"] == "ended", "it ends")


@case("a subscription's queue")
def queue(trial: Trial) -> None:
    with Served(trial) as server:
        for kind, count, size in [("Small", 5000, 1), ("Large", 100, 50 * KIB)]:
            made = server.post(SUBSCRIPTIONS, {"filter": f"type = '{kind}'"})
            target = f"{SUBSCRIPTIONS}/{made['id']}"
            server.publish({"type": kind, "n": n, "text": "x" * size} for n in range(count))
            until(lambda: server.get(target)["status"] == "behind", "it falls behind")  # noqa: B023
            waiting = server.get(target)["waiting"]
            require(waiting <= min(1000, 256 * KIB // size + 1), f"{waiting} wait")
            got: list[int] = []
            after = ""
            while (page := server.get(f"{target}/notifications?wait=2s&limit=1000{after}"))["notifications"]:
                got += [each["n"] for each in page["notifications"]]
                after = f"&after={page['after']}"
            require_equal(got, [*range(count)])


@case("deliveries in flight; to one address")
def deliveries(trial: Trial) -> None:
    with Served(trial) as server:
        for kind, addresses, most in [("One", 1, 16), ("Many", 2200, 2048)]:
            with silent_receiver() as (url, taken):
                hooks = [{"mode": "webhook", "url": f"{url}{n % addresses}"} for n in range(max(addresses, 40))]
                server.flood([(SUBSCRIPTIONS, {"filter": f"type = '{kind}'", "delivery": hook}) for hook in hooks])
                server.publish([{"type": kind}])
                until(lambda: len(taken) >= most, "the deliveries begin")  # noqa: B023
                time.sleep(1)
                require_equal(len(taken), most)
                taken[0].sendall(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
                until(lambda: len(taken) > most, "one that waited goes on", 5)  # noqa: B023


@case(HISTORY)
def history_state(trial: Trial) -> None:
    with Served(trial) as server:
        for _ in range(10):
            server.publish({"type": "A", "text": f"{n}" * MIB} for n in range(8))
        windows = many("A#keepall a§", 20, ", ")
        hoarding = f"select {many('a§.text as t§', 20, ', ')} from Z#lastevent z, {windows}"
        server.expect(422, "POST", "/v1/query", hoarding, "256 MiB")
        aggregates = many("last(text || '§') as t§", 20, ", ")
        server.expect(422, "POST", "/v1/query", f"select {aggregates} from A#keepall having count(*) < 0", "256 MiB")
        server.expect(200, "POST", "/v1/query?latest", "select count(*) as n from A", '"n":80')


@case(HISTORY)
def history_time(trial: Trial) -> None:
    slow = "select a.v from A#length(9000) a, A#length(9000) b where a.v + b.v < 0"
    with Served(trial) as server, ThreadPoolExecutor(1) as pool:
        server.publish({"type": "A", "v": v} for v in range(100_000))
        asking = pool.submit(server.expect, 422, "POST", "/v1/query", slow, "longer than 60 s")
        time.sleep(1)
        server.stall(59)
        asking.result()
