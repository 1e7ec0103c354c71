"""Has aloi send a webhook, and verifies it with the official Standard Webhooks library."""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import Request, urlopen

from standardwebhooks import Webhook


def call(path, body=None):
    headers = {"Authorization": f"Bearer {os.environ['ALOI_KEY']}"}
    return json.load(urlopen(Request(os.environ["ALOI_URL"] + path, body and json.dumps(body).encode(), headers)))[
        "data"
    ]


verified = []


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        verified.append(Webhook(call("/v1/account")["webhook_secret"]).verify(body, dict(self.headers)))
        self.send_response(204)
        self.end_headers()


receiver = HTTPServer(("127.0.0.1", 0), Receiver)
receiver.timeout = 60
run = call("/v1/runs?wait=60", {"input": "é 📦", "webhook_url": f"http://127.0.0.1:{receiver.server_port}"})
receiver.handle_request()
assert verified == [{"type": "run.succeeded", "timestamp": run["finished_at"], "data": run}], verified
