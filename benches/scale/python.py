"""The Python package beside its peers: `python benches/scale/python.py`, with `benches/requirements.txt` installed."""

import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import aloi
import instructor
import json_repair
import jsonschema_rs
import msgspec
import openai
import orjson
import pydantic
from rig import GOOD, ORDER, serve

Status = Literal["pending", "shipped", "delivered", "cancelled"]
Works = dict[str, Callable[[], object]]


def shapes(define: Callable[[str, dict[str, Any]], Any]) -> tuple[Any, Any]:
    tax = define("Tax", {"code": str, "rate": float})
    line = define(
        "Line", {"sku": str, "description": str, "quantity": int, "unit_price": float, "tax": tax, "tags": list[str]}
    )
    lines = list.__class_getitem__(line)
    order = define("Order", {"order_id": str, "status": Status, "total": float})
    return order, define("Invoice", {"number": str, "status": Status, "lines": lines, "total": float})


def model(name: str, fields: dict[str, Any]) -> Any:
    return pydantic.create_model(name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)


def struct(name: str, fields: dict[str, Any]) -> Any:
    return msgspec.defstruct(name, fields.items(), forbid_unknown_fields=True)


def invoice(count: int, first: int) -> str:
    lines = [
        {"sku": f"SKU-{n:05}", "description": f"Vis à tête fraisée, lot numéro {n}", "quantity": n % 9 + 1}
        | {"unit_price": n * 37 % 9000 / 100, "tax": {"code": "TVA", "rate": 0.2}, "tags": ["stock", "atelier"]}
        for n in range(first * count, (first + 1) * count)
    ]
    return orjson.dumps({"number": "F-2041", "status": "pending", "lines": lines, "total": 45000.5}).decode()


def reference() -> Callable[[str, Any], object]:
    """The plain Python `valider_sortie` of the test data."""
    page = Path(os.environ.get("ALOI_TEST_DATA", "../shared"), "source/valider-sortie.fr.txt").read_text()
    names: dict[str, Any] = {"json": json}
    exec(page[page.index("TYPE_MAP =") : page.index("←")], names)
    solution: Callable[[str, Any], object] = names["valider_sortie"]
    return solution


def compare(title: str, works: Works) -> None:
    """Takes turns, with the collector on, and counts the processor time of all threads."""
    timers = {name: timeit.Timer(work, "gc.enable()", time.process_time) for name, work in works.items()}
    counts = {name: 1 + int(0.05 / (timer.repeat(2, 3)[1] / 3)) for name, timer in timers.items()}
    rounds = [{name: timer.timeit(counts[name]) / counts[name] for name, timer in timers.items()} for _ in range(15)]
    print(title)
    for name in works:
        print(f"  {name}: {1e6 * statistics.median(times[name] for times in rounds):.2f} µs")


def reading(texts: list[str], shape: int) -> Works:
    """Each call reads another text, so that no cache of strings is flattered."""
    text, clean = texts[0], itertools.cycle(texts).__next__
    kind, decoder, solution = shapes(model)[shape], msgspec.json.Decoder(shapes(struct)[shape]), reference()
    schema, validator = aloi.Schema(kind.model_json_schema()), jsonschema_rs.validator_for(kind.model_json_schema())
    fields = {name: {"type": type(value).__name__, "obligatoire": True} for name, value in json.loads(text).items()}
    adapter, spoilt = (
        pydantic.TypeAdapter(kind),
        itertools.cycle([f"```json\n{text[:-1]},}}\n```" for text in texts]).__next__,
    )
    assert schema.parse(spoilt()) == json.loads(text) == aloi.valider_sortie(text, fields)["donnees"]
    return {
        "aloi.valider_sortie": lambda: aloi.valider_sortie(clean(), fields),
        "plain valider_sortie": lambda: solution(clean(), fields),
        "Schema.parse": lambda: schema.parse(clean()),
        "Pydantic": lambda: adapter.validate_json(clean()),
        "orjson and jsonschema-rs": lambda: validator.is_valid(orjson.loads(clean())),
        "msgspec": lambda: decoder.decode(clean()),
        "Schema.parse, repairing": lambda: schema.parse(spoilt()),
        "json_repair": lambda: json_repair.loads(spoilt()),
    }


def host(urls: "multiprocessing.Queue[str]") -> None:
    urls.put(serve(lambda _: GOOD))
    time.sleep(600)


def extracting() -> Works:
    urls: multiprocessing.Queue[str] = multiprocessing.Queue()
    multiprocessing.Process(target=host, args=[urls], daemon=True).start()
    url, order = urls.get(), shapes(model)[0]
    os.environ["ALOI_CONFIG"] = f"/proc/self/fd/{(config := os.memfd_create('aloi.toml'))}"
    os.write(config, f"providers.fake = {{kind = 'openai-chat', base_url = '{url}'}}".encode())
    client = instructor.from_openai(openai.OpenAI(base_url=url, api_key="none"), mode=instructor.Mode.JSON)
    text = "Order CMD-9912 shipped yesterday, for a total of 45000."
    return {
        "aloi.extract": lambda: aloi.extract(text, order, "fake/m"),
        "Instructor": lambda: client.create(order, [{"role": "user", "content": text}], model="m"),
    }


for count in (0, 28, 540):
    texts = [invoice(count, first) if count else ORDER.replace("9912", f"{first:04}") for first in range(20)]
    compare(f"{len(texts[0].encode())} bytes", reading(texts, min(count, 1)))
compare("a call to a host", extracting())
timing = [sys.executable, "-c", "import time; t = time.perf_counter(); import aloi; print(time.perf_counter() - t)"]
print(f"import aloi: {1000 * statistics.median(float(subprocess.check_output(timing)) for _ in range(21)):.1f} ms")
