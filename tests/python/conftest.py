import http.server
import json
import os
import threading
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("ALOI_TEST_DATA", ROOT / "../shared"))
SCHEMA = json.loads((ROOT / "examples/order.json").read_text())
ORDER = {"order_id": "CMD-9912", "status": "shipped", "total": 45000}
SENTENCE = "La commande CMD-9912 a été expédiée hier, pour un total de 45000."
TEST_MODEL = os.environ.get("ALOI_TEST_MODEL", "local/HuggingFaceTB/SmolLM2-135M-Instruct")


class Host(http.server.ThreadingHTTPServer):
    """Gives its `replies` in order, then repeats the last. A reply is a text, JSON, a status, or a function of the input."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.received, self.delay = [ORDER], [], 0

    def handle_error(self, *_):
        pass


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        host, request = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        host.received.append({**request, "key": self.headers["authorization"]})
        reply = host.replies.pop(0) if len(host.replies) > 1 else host.replies[0]
        reply = reply(request["messages"][1]["content"]) if callable(reply) else reply
        time.sleep(host.delay)
        message = {"content": reply if isinstance(reply, str) else json.dumps(reply)}
        usage = {"prompt_tokens": 100, "completion_tokens": 20}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}).encode()
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    with Host() as host:
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        provider = f"kind = 'openai-chat'\nbase_url = 'http://127.0.0.1:{host.server_port}'\napi_key_env = 'ACME'"
        (tmp_path / "aloi.toml").write_text(f"default_model = 'acme/m1'\n[providers.acme]\n{provider}")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("ACME", "first")
        yield host
        host.shutdown()
