"""Other people's clients and servers, for the tests of subscriptions. Each command prints JSON."""

import asyncio
import email
import email.policy
import json
import os
import queue
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import feedparser
import zeep
from aiosmtpd.smtp import SMTP, AuthResult
from lxml import etree

EVENTING = "http://schemas.xmlsoap.org/ws/2004/08/eventing"
ADDRESSING = "http://schemas.xmlsoap.org/ws/2004/08/addressing"
ENVELOPES = {"11": "http://schemas.xmlsoap.org/soap/envelope/", "12": "http://www.w3.org/2003/05/soap-envelope"}


def feed() -> None:
    read = feedparser.parse(sys.stdin.buffer.read())
    facts = {"version": read.version, "wellFormed": not read.bozo, "title": read.feed.title}
    print(json.dumps({**facts, "entries": len(read.entries), "newest": read.entries[0].title}))


class Printer:
    async def handle_DATA(self, _: object, session: Any, envelope: Any) -> str:  # noqa: ANN401
        letter: Any = email.message_from_bytes(envelope.content, policy=email.policy.default)
        facts = {"to": envelope.rcpt_tos, "login": session.auth_data, "headers": sorted(letter.keys())}
        print(json.dumps({**facts, "subject": letter["Subject"], "text": letter.get_content()}), flush=True)
        return "250 OK"


def smtp(tls: str) -> None:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("app/cert.pem", "key.pem")
    upgrades = tls == "starttls"

    def log_in(*arguments: Any) -> AuthResult:  # noqa: ANN401
        return AuthResult(success=True, auth_data=b":".join(arguments[-1]).decode())

    def session() -> SMTP:
        starttls = {"tls_context": context, "require_starttls": True} if upgrades else {"auth_require_tls": False}
        return SMTP(Printer(), hostname="localhost", authenticator=log_in, **starttls)

    async def serve() -> None:
        server = await asyncio.get_running_loop().create_server(
            session, "127.0.0.1", 0, ssl=None if upgrades else context
        )
        print(server.sockets[0].getsockname()[1], flush=True)
        await server.serve_forever()

    asyncio.run(serve())


def is_valid(version: str, messages: list[Any]) -> bool:
    """By the published schemas of SOAP, WS-Addressing and WS-Eventing together. False if there are none."""
    folder = Path(os.environ["SCHEMAS"]).resolve()
    if not folder.is_dir():
        return False
    files = {
        ENVELOPES[version]: f"soap/soap{version}-envelope.xsd",
        EVENTING: "ws-eventing/schemas/wiseman/eventing.xsd",
    }
    imports = "".join(f'<import namespace="{name}" schemaLocation="{folder / file}"/>' for name, file in files.items())
    schema = etree.XMLSchema(etree.fromstring(f'<schema xmlns="http://www.w3.org/2001/XMLSchema">{imports}</schema>'))
    for message in messages:
        for part in [message, *(it for it in message.find("{*}Body") if EVENTING in it.tag)]:
            schema.assertValid(part)
    return True


def eventing(url: str, version: str) -> None:
    received: queue.Queue[Any] = queue.Queue()

    class Sink(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            message = etree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(500 if self.path == "/broken" else 202)
            self.end_headers()
            if self.path != "/broken":
                received.put(message)

    sink = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    own, transport, exchanged = f"http://127.0.0.1:{sink.server_port}", zeep.Transport(), zeep.plugins.HistoryPlugin(50)
    transport.session.trust_env = False
    client = zeep.Client(f"{url}/ws/eventing?wsdl", transport=transport, plugins=[exchanged])
    source, manager = (
        client.bind("Eventing", f"{port}Soap{version}") for port in ("EventSource", "SubscriptionManager")
    )
    ticket = etree.fromstring('<t:Ticket xmlns:t="urn:t">T&lt;1</t:Ticket>')

    def subscribe(path: str) -> Any:  # noqa: ANN401
        return source.SubscribeOp(
            EndTo={"Address": f"{own}/end"},
            Delivery={"NotifyTo": {"Address": own + path, "ReferenceParameters": {"_value_1": [ticket]}}},
            Expires="PT10M",
            Filter={"_value_1": "select sum(n) as total from N#length_batch(2)", "Dialect": "urn:eventlets:epl"},
        )

    def headers(subscribed: Any) -> list[Any]:  # noqa: ANN401
        identifier = etree.Element(f"{{{EVENTING}}}Identifier")
        identifier.text = subscribed.SubscriptionManager.ReferenceParameters._value_1[0]
        return [identifier]

    def publish() -> None:
        transport.session.post(f"{url}/v1/events", json=[{"type": "N", "n": 3}, {"type": "N", "n": 4}])

    first = subscribe("/sink")
    seen = {"granted": first.Expires, "renewed": manager.RenewOp("2099-01-01T00:00:00Z", _soapheaders=headers(first))}
    seen["status"] = manager.GetStatusOp(_soapheaders=headers(first))
    publish()
    pushed = [received.get(timeout=60)]
    seen["notified"] = {
        "total": pushed[0].findtext(".//{*}total"),
        "ticket": pushed[0].findtext("{*}Header/{urn:t}Ticket"),
    }
    manager.UnsubscribeOp(_soapheaders=headers(first))
    try:
        manager.GetStatusOp(_soapheaders=headers(first))
    except zeep.exceptions.Fault as fault:
        seen["fault"] = fault.message

    transport.session.delete(f"{url}/v1/subscriptions/{headers(subscribe('/sink'))[0].text.split(':')[-1]}")
    pushed.append(received.get(timeout=60))
    subscribe("/broken")
    publish()
    pushed.append(received.get(timeout=60))
    ends = [
        client.get_element(f"{{{EVENTING}}}SubscriptionEnd").parse(it.find("{*}Body")[0], client.wsdl.types)
        for it in pushed[1:]
    ]
    seen["ends"] = [end.Status.removeprefix(f"{EVENTING}/") for end in ends]

    answers = [exchange["received"]["envelope"] for exchange in exchanged._buffer]
    assert all(
        it.tag == f"{{{ENVELOPES[version]}}}Envelope" and it.findtext(f".//{{{ADDRESSING}}}Action")
        for it in answers + pushed
    )
    requests = [exchange["sent"]["envelope"] for exchange in exchanged._buffer]
    print(json.dumps({**seen, "validated": is_valid(version, requests + answers + pushed)}))


if __name__ == "__main__":
    commands: dict[str, Any] = {"feed": feed, "smtp": smtp, "eventing": eventing}
    commands[sys.argv[1]](*sys.argv[2:])
