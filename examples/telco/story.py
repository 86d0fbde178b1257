"""The TELCO case of the VRESCo paper, on a server that has not had it before. Each step prints a line of JSON.

eventlets serve examples/telco/app --data /tmp/telco
python3 examples/telco/story.py http://127.0.0.1:7400
"""

import json
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

import telco2

SIX_HOURS = """select * from QoSEvent(Revision.Id={})
.win:time(6 hours).stat:uni('QoS.ResponseTime')
where average > 350"""


def call(path: str, body: object = None) -> Any:  # noqa: ANN401
    data = None if body is None else (body if isinstance(body, str) else json.dumps(body)).encode()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1] + path, data) as response:
        return json.load(response)


def tell(step: str, **facts: object) -> None:
    print(json.dumps({"step": step, **facts}), flush=True)


class Subscription:
    def __init__(self, name: str, **wish: str) -> None:
        self.path, self.after = f"/v1/subscriptions/{call('/v1/subscriptions', {'name': name, **wish})['id']}", 0

    def next(self) -> Any:  # noqa: ANN401
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            page = call(f"{self.path}/notifications?after={self.after}&limit=1&wait=10s")
            self.after = page["after"]
            if page["notifications"]:
                return page["notifications"][0]
        raise TimeoutError(self.path)


def main() -> None:
    provider = telco2.start()
    for name in ("TELCO1", "TELCO2"):
        call("/v1/registry/users", {"name": name.lower(), "company": name})
    call("/v1/registry/categories", {"name": "Porting"})
    news = Subscription(
        "New revisions", epl="select * from RevisionPublishedEvent where Service.Owner.Company = 'TELCO2'"
    )
    ported = Subscription("Ported numbers", filter="type = 'Ported'")
    rebound = Subscription("Rebindings", filter="type = 'ProxyRebindingEvent' AND Reason <> 'first'")

    def order(number: str) -> None:
        call("/v1/events", {"type": "PortingOrdered", "number": number})
        tell("ported", number=number, platform=ported.next()["platform"])

    probe = {"every": "1s"}
    old = {"name": "v1", "documentUrl": f"{provider}/porting.wsdl", "endpoint": f"{provider}/soap", "probe": probe}
    call("/v1/registry/services", {"owner": "telco2", "category": "Porting", "revision": {**old, "tags": ["jaxrpc"]}})
    new = {"documentUrl": f"{provider}/porting.yaml", "branch": "rest", "probe": probe}
    revision = call("/v1/registry/services/NumberPorting/revisions", new)["id"]
    tell("published", revisions=[news.next()["Revision"]["Name"] for _ in range(2)])
    while call(f"/v1/registry/revisions/{revision}")["quality"] is None:
        time.sleep(0.05)
    slow = Subscription("Six-hour average", epl=SIX_HOURS.format(revision))
    order("+43 1 100")

    telco2.overloaded.set()
    order("+43 1 101")
    tell("slow", averageMs=round(slow.next()["average"]))
    order("+43 1 102")
    rebinding = rebound.next()
    tell("rebound", to=rebinding["Revision"]["Name"], reason=rebinding["Reason"])

    for report in ("sla", "billing"):
        tell(
            report,
            rows=call("/v1/query?latest=revision", Path(__file__).with_name(f"{report}.epl").read_text())["rows"],
        )


if __name__ == "__main__":
    main()
