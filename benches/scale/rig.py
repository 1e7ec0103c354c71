"""A host that answers at once, and real aloi processes to measure. Linux only."""

import asyncio
import concurrent.futures
import contextlib
import http.client
import json
import os
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

BINARY = str(Path(os.environ.get("ALOI", "target/release/aloi")).resolve())
SCHEMA = Path(__file__).resolve().parents[2] / "examples/order.json"
ORDER = '{"order_id":"CMD-9912","status":"shipped","total":45000}'
DIRECT = {"output_schema": json.loads(SCHEMA.read_text()), "output_mode": "direct"}

INPUTS = [
    {"id": number, "input": f"Order {number} shipped yesterday, for a total of 45000."} for number in range(50_000)
]

# From a request's body to a status and a body; with None, there is never an answer.
Responder = Callable[[bytes], tuple[int, bytes] | None]


def completion(message: dict[str, Any]) -> tuple[int, bytes]:
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    return 200, json.dumps({"choices": [{"message": {"role": "assistant", **message}}], "usage": usage}).encode()


GOOD = completion({"content": ORDER})


def serve(respond: Responder) -> str:
    class Connection(asyncio.Protocol):
        unread = b""

        def connection_made(self, transport: Any) -> None:
            self.transport = transport

        def data_received(self, data: bytes) -> None:
            self.unread += data
            head, _, body = self.unread.partition(b"\r\n\r\n")
            if body and len(body) >= int(head.lower().split(b"content-length: ")[1].split(b"\r")[0]):
                self.unread = b""
                if answer := respond(body):
                    status, reply = answer
                    kind = b"text/event-stream" if reply.startswith(b"data:") else b"application/json"
                    head = b"HTTP/1.1 %d -\r\ncontent-type: %s\r\ncontent-length: %d\r\n\r\n" % (
                        status,
                        kind,
                        len(reply),
                    )
                    self.transport.write(head + reply)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(Connection, "127.0.0.1", 0, backlog=8192))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


@contextlib.contextmanager
def folder(respond: Responder, provider: str = "", database: str = "sqlite://aloi.db") -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        top = "default_model = 'fake/m'\noutbound.allow = ['127.0.0.1']\nshutdown_grace = 0\n"
        section = f"[providers.fake]\nkind = 'openai-chat'\nbase_url = '{serve(respond)}'\n{provider}"
        Path(name, "aloi.toml").write_text(f"database = '{database}'\n{top}{section}")
        yield Path(name)


def cpu_seconds(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


def postgres_cpu_seconds() -> float:
    """Of the server that the PG variables name, with the processes that it has started."""
    pid = int(subprocess.check_output(["psql", "-Atc", "SELECT pg_read_file('postmaster.pid')"]).split()[0])
    time.sleep(0.2)  # Lets that query's own process end.
    return sum(map(cpu_seconds, [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]))


class Client:
    def __init__(self, port: int, key: str) -> None:
        self.port, self.key = port, key
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def read(self, path: str, body: object = None) -> bytes:
        text = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.connection.request("POST" if text else "GET", path, text, {"Authorization": f"Bearer {self.key}"})
        return self.connection.getresponse().read()

    def call(self, path: str, body: object = None) -> Any:
        return json.loads(self.read(path, body))["data"]


def crowd(clients: list[Client], work: Callable[[Client], object], each: int) -> int:
    """Has 32 connections do `work`, and gives how often it was done."""

    def repeat(client: Client) -> None:
        own = Client(client.port, client.key)
        for _ in range(each):
            work(own)

    with concurrent.futures.ThreadPoolExecutor(32) as pool:
        list(pool.map(repeat, clients * (32 // len(clients))))
    return 32 * each


def direct_run(client: Client, **fields: object) -> None:
    assert client.call("/v1/runs?wait=30", {"input": INPUTS[0]["input"], **DIRECT, **fields})["status"] == "succeeded"


def median_ms(work: Callable[[], object], times: int = 300) -> float:
    def timed() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return round(1000 * statistics.median(timed() for _ in range(times)), 2)


def new_key(place: Path, account: str) -> str:
    command = [BINARY, "keys", "create", "--account", account]
    return subprocess.check_output(command, cwd=place, stderr=subprocess.DEVNULL, text=True).strip()


@contextlib.contextmanager
def node(place: Path) -> Iterator[tuple[int, Client]]:
    """Gives the server's process id, and a client."""
    key = new_key(place, "bench")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [BINARY, "serve", "--listen", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, cwd=place, stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(0.5)
            yield process.pid, Client(port, key)
        finally:
            process.terminate()
