"""A small REST service for the example `rest`. It prints its address, and answers every seventh call with 429.

GET  /customers?after=ID   a page of 40 of its 500 customers
POST /invoices             takes an invoice once for each Idempotency-Key, and answers with its number
GET  /invoices             the invoices that it has taken
"""

import itertools
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

CUSTOMERS = 500
calls = itertools.count(1)
invoices: dict[str, dict[str, int]] = {}


class Service(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/invoices":
            self.answer(200, json.dumps(list(invoices.values())))
        elif not self.is_busy():
            first = int(parse_qs(url.query)["after"][0]) + 1
            ids = range(first, min(first + 40, CUSTOMERS + 1))
            self.answer(200, json.dumps([{"id": number, "name": f"Customer {number}"} for number in ids]))

    def do_POST(self) -> None:
        invoice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.is_busy():
            return
        if not 1 <= invoice["customer"] <= CUSTOMERS:
            self.answer(422, "there is no such customer")
            return
        taken = invoices.setdefault(self.headers["Idempotency-Key"], {**invoice, "number": len(invoices) + 1})
        self.answer(201, str(taken["number"]))

    def is_busy(self) -> bool:
        busy = next(calls) % 7 == 0
        if busy:
            self.answer(429, "slow down")
        return busy

    def answer(self, status: int, body: str) -> None:
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Service)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
