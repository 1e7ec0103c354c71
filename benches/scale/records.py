"""Records on the command line, one or many, and in a batch."""

import collections
import json
import os
import statistics
import subprocess
import time

from rig import (
    BINARY,
    DIRECT,
    GOOD,
    INPUTS,
    ORDER,
    SCHEMA,
    Client,
    Responder,
    folder,
    median_ms,
    new_key,
    node,
    peak_megabytes,
)


def check() -> None:
    command = [BINARY, "check", "--schema", str(SCHEMA)]
    print(median_ms(lambda: subprocess.check_output(command, input=ORDER.encode()), 200), "ms from start to answer")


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
    for size in (5000, 50_000):
        one_batch(size)


def one_batch(size: int) -> None:
    with folder(lambda _: GOOD) as place, node(place) as (_, client):
        other, body = (
            Client(client.port, new_key(place, "other")),
            json.dumps({"inputs": INPUTS[:size], **DIRECT}).encode(),
        )
        started = time.perf_counter()
        path = "/v1/batches/" + client.call("/v1/batches", body)["id"]
        accepted, waits = time.perf_counter() - started, []
        while client.call(path)["status"] == "running":
            waits.append(median_ms(lambda: other.call("/v1/runs?wait=9", {"input": "x", **DIRECT}), 1))
            time.sleep(0.05)
        print(f"{size} inputs: accepted in {accepted:.2f} s, done in {time.perf_counter() - started:.1f} s")
        print(
            f"another account's whole runs meanwhile: median {statistics.median(waits):.0f} ms, at most {max(waits):.0f}"
        )
