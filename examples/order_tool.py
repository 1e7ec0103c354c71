"""A tool that looks orders up. It listens on 127.0.0.1, on port 9000 or the one in PORT."""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

ORDERS = {"CMD-9912": {"order_id": "CMD-9912", "status": "shipped", "total": 45000}}


class Lookup(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        order = ORDERS.get(call["arguments"]["order_id"])
        self.send_response(200 if order else 404)
        self.end_headers()
        self.wfile.write(json.dumps(order or "no such order").encode())


HTTPServer(("127.0.0.1", int(os.environ.get("PORT", "9000"))), Lookup).serve_forever()
