"""Measures aloi at size: `python3 benches/scale [NAME…]`, after `cargo build --release`."""

import collections
import concurrent.futures
import contextlib
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from rig import (
    BINARY,
    DIRECT,
    GOOD,
    SCHEMA,
    Client,
    Responder,
    completion,
    cpu_seconds,
    folder,
    new_key,
    node,
    peak_megabytes,
    postgres_cpu_seconds,
    serve,
)

INPUTS = [
    {"id": number, "input": f"Order {number} shipped yesterday, for a total of 45000."} for number in range(50_000)
]


def median_ms(work: Callable[[], object], times: int = 300) -> float:
    def timed() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return round(1000 * statistics.median(timed() for _ in range(times)), 2)


def waiting() -> None:
    with folder(lambda _: None, "max_concurrency = 5000") as place, node(place) as (pid, client):
        runs = [
            client.call("/v1/runs", {"input": "x", "output_schema": DIRECT["output_schema"]})["id"] for _ in range(5000)
        ]
        listeners = [socket.create_connection(("127.0.0.1", client.port)) for _ in range(1000)]
        for run, listener in zip(runs, listeners, strict=False):
            listener.send(f"GET /v1/runs/{run}/events HTTP/1.1\r\nAuthorization: Bearer {client.key}\r\n\r\n".encode())
            assert b"200" in listener.recv(1000)
        print(f"5,000 calls in flight and 1,000 listeners: {peak_megabytes(pid)} MB")


def history() -> None:
    with folder(lambda _: GOOD) as place, node(place) as (_, client):
        first = client.call("/v1/runs?wait=9", {"input": "x", **DIRECT})["id"]
        works: dict[str, Callable[[], object]] = {
            "run": lambda: client.call("/v1/runs?wait=9", {"input": "x", **DIRECT}),
            "read": lambda: client.call(f"/v1/runs/{first}"),
            "list": lambda: client.call("/v1/runs"),
            "list by status": lambda: client.call("/v1/runs?status=succeeded"),
            "list, none found": lambda: client.call("/v1/runs?status=failed&error_code=run_timeout"),
        }
        for stored, sizes in [(1000, [1000]), (1_000_000, [50_000] * 20)]:
            for size in sizes:
                batch = client.call("/v1/batches", {"inputs": INPUTS[:size], "max_credits": 0})
                client.call(f"/v1/batches/{batch['id']}?wait=300")
            print(f"{stored} stored runs, ms:", {name: median_ms(work) for name, work in works.items()})


def turns() -> None:
    limit = sent = 0
    calling = completion({"tool_calls": [{"id": "t", "function": {"name": "look", "arguments": "{}"}}]})

    def respond(body: bytes) -> tuple[int, bytes]:
        nonlocal sent
        sent += len(body)
        return calling if body.count(b"tool_call_id") + 1 < limit else GOOD

    tools = [{"type": "http", "name": "look", "url": serve(lambda _: (200, b"x" * 2000))}]
    for limit in (5, 50):
        sent, runs = 0, 5000 // limit
        with folder(respond) as place:
            with node(place) as (pid, client):
                for _ in range(runs):
                    run = client.call("/v1/runs?wait=60", {"input": "x", "tools": tools, "max_turns": limit})
                    assert run["status"] == "succeeded"
                cpu = cpu_seconds(pid)
            stored = sum(file.stat().st_size for file in place.glob("aloi.db*"))
        print(f"{limit} turns: {1000 * cpu / runs:.1f} ms of CPU, {sent // runs} bytes sent, {stored // runs} stored")


def job(records: int, respond: Responder) -> None:
    with folder(respond) as place:
        with (place / "in.jsonl").open("w") as file:
            file.writelines(json.dumps({**INPUTS[0], "id": number}) + "\n" for number in range(records))
        started, peak = time.perf_counter(), 0
        arguments = ["extract", "--schema", str(SCHEMA), "--input", "in.jsonl", "--output", "out.jsonl"]
        process = subprocess.Popen([BINARY, *arguments], cwd=place)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            try:
                peak = peak_megabytes(process.pid)
            except IndexError:
                pass
            time.sleep(0.05)
        cpu, rate = ended[2].ru_utime + ended[2].ru_stime, records / (time.perf_counter() - started)
        print(f"{records} records: {1e6 * cpu / records:.0f} µs of CPU each, {peak} MB, {rate:.0f} a second")


def bulk() -> None:
    for records in (100_000, 1_000_000):
        job(records, lambda _: GOOD)


def throttled() -> None:
    served: collections.deque[float] = collections.deque([0.0] * 50, maxlen=50)

    def respond(_: bytes) -> tuple[int, bytes]:
        if time.monotonic() - served[0] < 1:
            return 429, b"{}"
        served.append(time.monotonic())
        return GOOD

    job(2000, respond)


def batch() -> None:
    with folder(lambda _: GOOD) as place, node(place) as (_, client):
        other, body = Client(client.port, new_key(place, "other")), json.dumps({"inputs": INPUTS, **DIRECT}).encode()
        started = time.perf_counter()
        path = "/v1/batches/" + client.call("/v1/batches", body)["id"]
        accepted, waits = time.perf_counter() - started, []
        while client.call(path)["status"] == "running":
            waits.append(median_ms(lambda: other.call("/v1/runs?wait=9", {"input": "x", **DIRECT}), 1))
            time.sleep(0.05)
        print(f"50,000 inputs: accepted in {accepted:.2f} s, done in {time.perf_counter() - started:.1f} s")
        print(
            f"another account's whole runs meanwhile: median {statistics.median(waits):.0f} ms, at most {max(waits):.0f}"
        )


def nodes() -> None:
    """Needs PostgreSQL: run it under `pg_virtualenv -o fsync=on`."""
    url = "postgres://{PGUSER}:{PGPASSWORD}@{PGHOST}:{PGPORT}/{PGDATABASE}?sslmode=disable".format_map(os.environ)
    body = json.dumps({"input": INPUTS[0]["input"], **DIRECT}).encode()

    def work(client: Client) -> None:
        own = Client(client.port, client.key)
        for _ in range(400):
            assert own.call("/v1/runs?wait=30", body)["status"] == "succeeded"

    def drain(client: Client) -> str:
        started, batch = time.perf_counter(), client.call("/v1/batches", {"inputs": INPUTS[:10_000], **DIRECT})
        assert client.call(f"/v1/batches/{batch['id']}?wait=300")["counts"]["succeeded"] == 10_000
        return f"{time.perf_counter() - started:.1f} s"

    with folder(lambda _: GOOD, database=url) as place:
        for count in (1, 2):
            with contextlib.ExitStack() as stack, concurrent.futures.ThreadPoolExecutor(32) as pool:
                pids, clients = zip(*(stack.enter_context(node(place)) for _ in range(count)), strict=True)
                before = postgres_cpu_seconds()
                list(pool.map(work, clients * (32 // count)))
                own, database = (
                    1e6 * cpu / 12_800 for cpu in (sum(map(cpu_seconds, pids)), postgres_cpu_seconds() - before)
                )
                print(f"{count} nodes: {own:.0f} µs of CPU a run in aloi, and {database:.0f} in PostgreSQL")
        with node(place) as (_, client):
            print("10,000 waiting runs, claimed and run:", drain(client))
            copies = """INSERT INTO runs (account, id, status, lane, waiting, attempt, recoveries, object)
                SELECT account, 'run_00' || n, status, lane, 0, 1, 0, object
                FROM (SELECT * FROM runs LIMIT 1) one, generate_series(1, 1000000) n; CHECKPOINT"""
            subprocess.run(["psql", "--quiet", "--command", copies], check=True)
            print("the same, with a million finished runs:", drain(client))


resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
for measure in (waiting, history, turns, bulk, throttled, batch, nodes):
    if measure.__name__ in sys.argv[1:] or (len(sys.argv) == 1 and (measure is not nodes or "PGHOST" in os.environ)):
        measure()
