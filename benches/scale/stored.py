"""What a long history, and a shared database, cost."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from rig import (
    DIRECT,
    GOOD,
    INPUTS,
    Client,
    completion,
    cpu_seconds,
    crowd,
    direct_run,
    folder,
    median_ms,
    node,
    postgres_cpu_seconds,
)


def history() -> None:
    with folder(lambda _: GOOD) as place, node(place) as (_, client):
        first = client.call("/v1/runs?wait=9", {"input": "x", **DIRECT})["id"]
        works: dict[str, Callable[[], object]] = {
            "run": lambda: client.call("/v1/runs?wait=9", {"input": "x", **DIRECT}),
            "read": lambda: client.call(f"/v1/runs/{first}"),
            "list": lambda: client.call("/v1/runs"),
            "list by status": lambda: client.call("/v1/runs?status=succeeded"),
            "list, none found": lambda: client.call("/v1/runs?status=failed"),
        }
        for stored, sizes in [(1000, [1000]), (100_000, [50_000] * 2), (1_000_000, [50_000] * 18)]:
            for size in sizes:
                batch = client.call("/v1/batches", {"inputs": INPUTS[:size], "max_credits": 0})
                client.call(f"/v1/batches/{batch['id']}?wait=300")
            print(f"{stored} stored runs, ms:", {name: median_ms(work) for name, work in works.items()})


def nodes() -> None:
    """Needs PostgreSQL: run it under `pg_virtualenv -o fsync=on`."""
    url = "postgres://{PGUSER}:{PGPASSWORD}@{PGHOST}:{PGPORT}/{PGDATABASE}?sslmode=disable".format_map(os.environ)

    def drain(client: Client) -> str:
        started, batch = time.perf_counter(), client.call("/v1/batches", {"inputs": INPUTS[:10_000], **DIRECT})
        assert client.call(f"/v1/batches/{batch['id']}?wait=300")["counts"]["succeeded"] == 10_000
        return f"{time.perf_counter() - started:.1f} s"

    with folder(lambda _: GOOD, database=url) as place:
        for count in (1, 2):
            with contextlib.ExitStack() as stack:
                pids, clients = zip(*(stack.enter_context(node(place)) for _ in range(count)), strict=True)
                before = postgres_cpu_seconds()
                runs = crowd(list(clients), direct_run, 400)
                own, database = (
                    1e6 * cpu / runs for cpu in (sum(map(cpu_seconds, pids)), postgres_cpu_seconds() - before)
                )
                print(f"{count} nodes: {own:.0f} µs of CPU a run in aloi, and {database:.0f} in PostgreSQL")
        with node(place) as (_, client):
            print("10,000 waiting runs, claimed and run:", drain(client))
            copies = """INSERT INTO runs (account, id, status, lane, waiting, attempt, recoveries, object)
                SELECT account, 'run_00' || n, status, lane, 0, 1, 0, object
                FROM (SELECT * FROM runs LIMIT 1) one, generate_series(1, 1000000) n; ANALYZE; CHECKPOINT"""
            subprocess.run(["psql", "--quiet", "--command", copies], check=True)
            print("the same, with a million finished runs:", drain(client))


def console() -> None:
    """Needs Chromium, and `playwright-core` in NODE_PATH."""
    output = json.dumps(
        {"lines": [{"label": f"item {n}", "price": n + 0.5} for n in range(2760)]}, separators=(",", ":")
    )
    with folder(lambda _: completion({"content": output})) as place, node(place) as (_, client):
        for _ in range(2):
            batch = client.call("/v1/batches", {"inputs": INPUTS, "max_credits": 0})["id"]
            client.call(f"/v1/batches/{batch}?wait=300")
        body = {**DIRECT, "input": output, "output_schema": {"type": "object"}, "evidence": True}
        run = client.call("/v1/runs?wait=9", body)
        assert run["status"] == "succeeded"
        print(f"100,000 runs, and an output of {len(output)} characters with its evidence:", flush=True)
        pages = ["runs", "runs?status=succeeded", f"runs/{run['id']}", "batches", f"batches/{batch}", "playground"]
        script = Path(__file__).with_name("console.cjs")
        subprocess.run(["node", script, f"http://127.0.0.1:{client.port}/console/", client.key, *pages], check=True)
