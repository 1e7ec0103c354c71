import asyncio
import json
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aloi
import pydantic
import pytest
from conftest import ORDER, ROOT, SCHEMA, SENTENCE, TEST_MODEL


def echo(text):
    time.sleep(0.2 * (text == "0"))
    return {**ORDER, "order_id": text}


def extract(text):
    return aloi.extract(text, SCHEMA)["order_id"]


def test_a_models_own_validators_feed_the_correction_on_the_callers_thread(host):
    threads = []

    class Order(pydantic.BaseModel):
        total: int

        @pydantic.field_validator("total")
        def is_round(cls, total):
            threads.append(threading.current_thread())
            assert total % 10 == 0, "totals are round"
            return total

    host.replies = [{"total": 7}, {"total": 70}]
    run = aloi.run("x", Order)
    assert (run.value.total, run.output.json, run.usage.credits) == (70, {"total": 70}, 240)
    assert [step.kind for step in run.steps] == ["format", "correction"]
    assert "totals are round" in host.received[1]["messages"][-1]["content"]
    assert threads == [threading.current_thread()] * 2
    host.replies = [{"items": [{"total": 7}]}]
    with pytest.raises(aloi.OutputInvalid, match="/items/0/total") as raised:
        asyncio.run(aloi.aextract("x", list[Order], max_corrections=2))
    assert raised.value.usage.calls == 3


def test_a_failed_run_is_given_whole_or_raised(host):
    host.replies = [400]
    run = pickle.loads(pickle.dumps(aloi.run("x", SCHEMA)))
    assert (run.status, run.error.code, json.loads(json.dumps(run))["output"]["json"]) == (
        "failed",
        "provider_error",
        None,
    )
    with pytest.raises(aloi.ProviderError):
        print(run.value)
    host.delay = 1
    with pytest.raises(aloi.RunTimeout):
        aloi.extract("x", SCHEMA, timeout=0.05)


def test_only_a_path_opens_a_file(host):
    pdf = ROOT / "tests/documents/chromium.pdf"
    run = aloi.run(["Read this.", pdf], SCHEMA, evidence=True)
    assert [entry.page for entry in run.output.evidence if entry.path == "/total"] == [3]
    aloi.extract(str(pdf), SCHEMA)
    assert host.received[-1]["messages"][1]["content"] == str(pdf)
    with pytest.raises(FileNotFoundError):
        aloi.extract(Path("absent"), SCHEMA)
    with pytest.raises(aloi.InputError, match="encrypted"):
        aloi.extract(pdf.with_name("encrypted.pdf"), SCHEMA)


@pytest.mark.parametrize(
    "arguments",
    [{"source": source} for source in (None, b"x", " ", "\ud800", [], [[""]])]
    + [{"model": "nobody/m"}, {"model": 3}, {"colour": 1}, {"output_mode": "x"}, {"fallback_models": "acme/m2"}]
    + [{"max_corrections": count} for count in (-1, 4, 10**30, "1", True)]
    + [{"timeout": time} for time in (float("nan"), float("inf"), -1)],
)
def test_a_wrong_argument_spends_nothing(host, arguments):
    with pytest.raises((TypeError, ValueError)):
        aloi.extract(**{"source": "x", "schema": SCHEMA, **arguments})
    assert not host.received


def test_a_key_that_is_set_again_is_used(host, monkeypatch):
    extract("x")
    monkeypatch.setenv("ACME", "second")
    extract("x")
    assert [request["key"] for request in host.received] == ["Bearer first", "Bearer second"]


def test_many_come_in_order_and_fail_alone(host):
    async def collect(runs):
        return [run async for run in runs]

    host.replies, sources = [echo], [*map(str, range(50)), Path("absent"), ""]
    for runs in (
        list(aloi.extract_many(iter(sources), SCHEMA, concurrency=8)),
        asyncio.run(collect(aloi.aextract_many(sources, SCHEMA))),
    ):
        assert [run.value["order_id"] for run in runs[:50]] == sources[:50]
        assert [run.error.code for run in runs[50:]] == ["input_unreadable"] * 2


def test_many_give_what_is_paid_for_before_a_wrong_source_raises(host):
    given = []
    with pytest.raises(TypeError):
        given.extend(aloi.extract_many(["a", "b", None, "d"], SCHEMA))
    assert (len(given), len(host.received)) == (2, 2)


def test_many_stop_at_a_spent_budget_or_a_refused_key(host):
    runs = list(aloi.extract_many(["x"] * 9, SCHEMA, max_credits=200))
    assert [run.error and run.error.code for run in runs] == [None] * 2 + ["budget_exceeded"] * 7
    host.replies, host.received, given = [ORDER, 401], [], []
    with pytest.raises(aloi.ProviderError):
        given.extend(aloi.extract_many(["x"] * 9, SCHEMA, concurrency=1))
    assert (len(given), len(host.received)) == (1, 2)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_plain_calls_work_in_a_loop_in_threads_and_after_a_fork(host):
    async def notebook():
        return extract("a")

    # The host is a thread of this process, so none of this would end if the GIL were held.
    host.replies, texts = [echo], list("abcdefgh")
    assert asyncio.run(notebook()) == "a"
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(extract, texts)) == texts
    with multiprocessing.get_context("fork").Pool(2) as children:
        assert children.map_async(extract, texts).get(30) == texts
    assert extract("z") == "z"


def test_cancelling_stops_the_run(host):
    host.replies, host.delay = ["no JSON"], 0.3
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(aloi.arun("x", SCHEMA), 0.1))
    time.sleep(0.6)
    assert len(host.received) <= 1


@pytest.mark.parametrize(
    "command",
    [
        ["-c", f"import aloi; aloi.extract('x', {SCHEMA})"],
        ["-m", "aloi", "extract", "--schema", ROOT / "examples/order.json", "x"],
    ],
)
def test_ctrl_c_stops_a_call(host, command):
    # A shell ignores the signal in what it runs in the background, and only a handler is not inherited.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    host.delay = 60
    with subprocess.Popen([sys.executable, *command]) as process:
        while not host.received and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == -signal.SIGINT


def embedded(_=None):
    return aloi.extract(SENTENCE, SCHEMA, TEST_MODEL)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_embedded_engine_runs_here_and_after_a_fork():
    order = embedded()
    assert order["total"] == 45000
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(embedded).get(120) == order
