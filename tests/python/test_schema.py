import json
import pickle
import random
import subprocess
import sys
from datetime import datetime
from decimal import Decimal

import aloi
import pydantic
import pytest
from conftest import DATA, SCHEMA

ANY = aloi.Schema({"type": "object"})


class Line(pydantic.BaseModel):
    quantity: int

    @pydantic.field_validator("quantity")
    def is_even(cls, quantity):
        assert quantity % 2 == 0, "chairs come in pairs"
        return quantity


def test_the_reply_cases_get_the_verdicts_of_the_command_line():
    path = DATA / "cases/replies.jsonl"
    for flags in ([], ["--strict"]):
        printed = subprocess.run(
            [sys.executable, "-m", "aloi", "check", "--cases", path, *flags], check=False, capture_output=True
        )
        for case, verdict in zip(
            map(json.loads, path.read_bytes().splitlines()), map(json.loads, printed.stdout.splitlines()), strict=True
        ):
            try:
                assert repr(aloi.Schema(case["schema"]).parse(case["reply"], strict=bool(flags))) == repr(
                    verdict["json"]
                )
            except aloi.OutputInvalid as error:
                assert (error.reason, error.violations) == (verdict["reason"], verdict["violations"])


@pytest.mark.parametrize(
    "value",
    [
        12345678901234567890123,
        -(10**60),
        0.1,
        0.30000000000000004,
        1e22,
        Decimal("1.00000000000000000001"),
        Decimal("1e400"),
    ],
)
def test_a_number_keeps_its_value(value):
    parsed = ANY.parse(f'{{"n": {value}}}')["n"]
    assert (type(parsed), parsed) == (type(value), value)


def test_each_record_of_a_list_keeps_its_own_keys_and_their_order():
    draw = random.Random(1)
    keys, values = [*"abcdefé€"], [None, 1, 2.5, "tête", "£ÿÀ¿", "Āé", "5 €", "é" * 128, "é" * 200, [], {"a": 1}]

    def record(own):
        return {key: draw.choice(values) for key in own}

    for _ in range(200):
        usual = draw.sample(keys, 6)
        odd = [record(draw.sample(keys, draw.randint(5, 7))), record(reversed(usual)), usual, 3]
        rows = [record(usual) if draw.random() < 0.7 else draw.choice(odd) for _ in range(10)]
        text = json.dumps({"rows": rows}, ensure_ascii=draw.random() < 0.5)
        assert repr(ANY.parse(text)) == repr(json.loads(text))


def test_a_model_comes_back_as_instances():
    assert aloi.Schema(Line).parse("Here: {quantity: '2',}") == Line(quantity=2)
    lines = pickle.loads(pickle.dumps(aloi.Schema(list[Line])))
    assert (
        lines.parse('```\n[{"quantity": 2}]\n```') == lines.parse('{"items": [{"quantity": 2}]}') == [Line(quantity=2)]
    )
    assert lines.parse("[]", strict=True) == []
    for text, reason in [
        ('[{"quantity": 2}, {"quan', "truncated"),
        ('[{"quantity": 2},', "truncated"),
        ("\ud800", "no_json"),
    ]:
        with pytest.raises(aloi.OutputInvalid) as raised:
            lines.parse(text)
        assert raised.value.reason == reason


def test_what_a_model_takes_is_neither_refused_nor_rounded():
    class Payment(pydantic.BaseModel):
        at: datetime
        zoned: pydantic.AwareDatetime | None = None
        amount: Decimal
        name: str = pydantic.Field(pattern=r"^\w+$")
        limit: float = float("inf")

    text = '{"at": "2026-01-02T10:00:00", "amount": 12345678901234567.89, "name": "Zoé"}'
    assert aloi.Schema(Payment).parse(text) == Payment(at="2026-01-02T10:00", amount="12345678901234567.89", name="Zoé")
    for wrong in (
        text.replace("-01-", "-13-"),
        text.replace("Zoé", "Z é"),
        text.replace("}", ', "zoned": "2026-01-02T10:00:00"}'),
    ):
        with pytest.raises(aloi.OutputInvalid):
            aloi.Schema(Payment).parse(wrong)


def test_exceptions_keep_their_facts_when_pickled():
    with pytest.raises(aloi.OutputInvalid, match="chairs come in pairs") as raised:
        aloi.Schema(list[Line]).parse('[{"quantity": 3}]')
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.violations[0].path, error.text, error.usage.calls) == ("/items/0/quantity", '[{"quantity": 3}]', 0)
    with pytest.raises(aloi.SchemaError) as raised:
        aloi.Schema({"type": "object", "properties": {"a": {"$ref": "other.json"}}})
    assert pickle.loads(pickle.dumps(raised.value)).path == "/properties/a/$ref"


@pytest.mark.parametrize(
    "schema", [None, 5, [], "{", int, {"type": "array"}, {"type": {1}}, Line(quantity=2), type("Plain", (), {})]
)
def test_a_wrong_schema_is_the_callers_error(schema):
    with pytest.raises((TypeError, ValueError)):
        aloi.Schema(schema)


def test_pydantic_is_optional():
    code = f"import sys; sys.modules['pydantic'] = None; import aloi; aloi.Schema({SCHEMA}).parse(None)"
    assert (
        "TypeError: text must be str or bytes"
        in subprocess.run([sys.executable, "-c", code], check=False, capture_output=True, text=True).stderr
    )
