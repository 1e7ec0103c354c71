"""What runs of each kind and size cost the server."""

import functools
import itertools
import json
import os
import socket
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from rig import (
    DIRECT,
    GOOD,
    INPUTS,
    ORDER,
    Client,
    completion,
    cpu_seconds,
    crowd,
    direct_run,
    folder,
    node,
    peak_megabytes,
    serve,
)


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
        sizes = f"{sent // runs} bytes sent to the host, {stored // runs} stored"
        print(f"a run of {limit} turns: {1000 * cpu / runs:.1f} ms of CPU, {sizes}")


def compare(pid: int, client: Client, works: dict[str, Callable[[Client], object]], each: int) -> None:
    def cost(work: Callable[[Client], object]) -> float:
        before = cpu_seconds(pid)
        runs = crowd([client], work, each)
        return 1e6 * (cpu_seconds(pid) - before) / runs

    rounds = [{name: cost(work) for name, work in works.items()} for _ in range(3)]
    print("µs of CPU a run:", {name: round(statistics.median(costs[name] for costs in rounds)) for name in works})


def kinds() -> None:
    chunks = [{"delta": {"content": "word "}}] * 20 + [{"delta": {}, "finish_reason": "stop"}]
    stream = "".join(f"data: {json.dumps({'choices': [chunk]})}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    body = {
        "input": INPUTS[0]["input"],
        "output_schema": DIRECT["output_schema"],
        "webhook_url": serve(lambda _: (200, b"")),
    }
    numbers = itertools.count()

    def streamed(client: Client) -> None:
        assert b"run.succeeded" in client.read(f"/v1/runs/{client.call('/v1/runs', body)['id']}/events")

    def unseen(client: Client) -> None:
        direct_run(client, output_schema={**DIRECT["output_schema"], "title": f"Order {next(numbers)}"})

    with (
        folder(lambda sent: (200, stream.encode()) if b'"stream"' in sent else GOOD) as place,
        node(place) as (pid, client),
    ):
        compare(
            pid,
            client,
            {"direct": direct_run, "streamed, with a listener and a webhook": streamed, "new schema": unseen},
            100,
        )


def sizes() -> None:
    def run(size: int, part: str) -> Callable[[Client], object]:
        properties = {f"field_{number:04}": {"type": "string"} for number in range(size // 31)}
        schema = {"type": "object", "properties": properties if part == "schema" else {}}
        text = "word " * (size // 5) if part == "input" else f"{part}:{size}:"
        return functools.partial(direct_run, output_schema=schema, input=text)

    def respond(sent: bytes) -> tuple[int, bytes]:
        return reply(int(sent.partition(b"output:")[2].partition(b":")[0] or 0))

    @functools.cache
    def reply(size: int) -> tuple[int, bytes]:
        return completion({"content": '{"orders":[' + ",".join([ORDER] * (size // (len(ORDER) + 1))) + "]}"})

    for part, usual in [("input", 10_000), ("schema", 3000), ("output", 9000)]:
        for size in (usual, 10 * usual):
            with folder(respond) as place, node(place) as (pid, client):
                compare(pid, client, {f"{part} of {size} bytes": run(size, part)}, 15)
                print(f"  {peak_megabytes(pid)} MB")


def soak() -> None:
    with folder(lambda _: GOOD) as place, node(place) as (pid, client):
        started, runs = time.monotonic(), 0
        for minute in range(1, 11):
            while time.monotonic() - started < 60 * minute:
                runs += crowd([client], direct_run, 200)
            files, log = len(os.listdir(f"/proc/{pid}/fd")), (place / "aloi.db-wal").stat().st_size
            print(
                f"minute {minute}: {runs} runs, {peak_megabytes(pid)} MB, {files} open files, {log / 2**20:.1f} MB of log",
                flush=True,
            )
        threads = [path.read_text().rsplit(")", 1)[1].split() for path in Path(f"/proc/{pid}/task").glob("*/stat")]
        ticks = sorted((int(fields[11]) + int(fields[12]) for fields in threads), reverse=True)
        print("µs of CPU a run, by thread:", [round(1e6 * own / os.sysconf("SC_CLK_TCK") / runs) for own in ticks])
        print((place / "aloi.db").stat().st_size // runs, "bytes stored a run")
