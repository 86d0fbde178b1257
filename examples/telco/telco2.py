"""TELCO2's number porting: an older revision over SOAP, and a newer one over REST that can be slowed down."""

import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.etree import ElementTree

SOAP_REPLY = """<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>
<t:portResponse xmlns:t="urn:telco2"><platform>SOAP</platform></t:portResponse></s:Body></s:Envelope>"""

overloaded = threading.Event()


class Porting(BaseHTTPRequestHandler):
    def answer(self, status: int, body: str = "") -> None:
        if self.path.startswith("/rest") and overloaded.is_set():
            time.sleep(1.5)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        is_document = self.path in ("/porting.yaml", "/porting.wsdl")
        self.answer(200, Path(__file__).with_name(self.path[1:]).read_text() if is_document else "")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/soap" and ElementTree.fromstring(body).find(".//{urn:telco2}port/number") is not None:
            self.answer(200, SOAP_REPLY)
        elif self.path.startswith("/rest/numbers/"):
            self.answer(200, '{"platform": "REST"}')
        else:
            self.answer(404)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def start(port: int = 0) -> str:
    """Returns its URL."""
    server = ThreadingHTTPServer(("127.0.0.1", port), Porting)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


if __name__ == "__main__":
    print(start(int(sys.argv[1])), flush=True)
    threading.Event().wait()
