"""What a Pydantic model accepts, as JSON Schema, and its instances. Imported only for such a model."""

from __future__ import annotations

import json
import math
import re
from decimal import Decimal
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema

# A schema's root is an object, so a list goes under this property.
LIST = "items"
_CLOCK = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?"
_ZONE = r"(Z|[+-][0-9]{2}:[0-9]{2})?"


class _Generator(GenerateJsonSchema):
    """Pydantic's own schema refuses some values that its model takes. The model still checks each of them."""

    def datetime_schema(self, schema: Any) -> dict[str, Any]:
        return _zone_optional(schema, r"[0-9]{4}-[0-9]{2}-[0-9]{2}T") or super().datetime_schema(schema)

    def time_schema(self, schema: Any) -> dict[str, Any]:
        return _zone_optional(schema, "") or super().time_schema(schema)

    def str_schema(self, schema: Any) -> dict[str, Any]:
        generated = super().str_schema(schema)
        # In JSON Schema, an accented letter is no part of a word.
        if re.search(r"\\[wb]", generated.get("pattern", "")):
            generated["description"] = f"Matches {generated.pop('pattern')}"
        return generated

    def default_schema(self, schema: Any) -> dict[str, Any]:
        generated = super().default_schema(schema)
        if isinstance(default := generated.get("default"), float) and not math.isfinite(default):
            del generated["default"]
        return generated


def _zone_optional(schema: Any, day: str) -> dict[str, Any] | None:
    """The formats `date-time` and `time` demand a zone, which a model would have to invent."""
    zone = {None: _ZONE, "naive": ""}.get(schema.get("tz_constraint"))
    return None if zone is None else {"type": "string", "pattern": f"^{day}{_CLOCK}{zone}$"}


def _exact(number: str) -> float | str:
    return float(number) if Decimal(repr(float(number))) == Decimal(number) else number


class Model:
    def __init__(self, model: Any) -> None:
        try:
            self._adapt(model)
            self.is_list = self.schema.get("type") == "array"
            if self.is_list:
                fields: dict[str, Any] = {LIST: (model, ...)}
                self._adapt(pydantic.create_model("List", **fields))
        except pydantic.PydanticUserError as error:
            raise TypeError(f"{model!r} has no JSON Schema: {error.message}") from error

    def _adapt(self, model: Any) -> None:
        self._adapter = pydantic.TypeAdapter(model)
        self.schema = self._adapter.json_schema(schema_generator=_Generator)
        self._has_decimals = "'type': 'decimal'" in repr(self._adapter.core_schema)

    def instance(self, text: str) -> tuple[Any, list[tuple[list[str], str, str]]]:
        """The instance, or what the model's own validators hold against it."""
        if self._has_decimals:
            # Pydantic reads a number into a `Decimal` by way of a float, and a string exactly.
            text = json.dumps(json.loads(text, parse_float=_exact))
        try:
            value = self._adapter.validate_json(text)
        except pydantic.ValidationError as error:
            return None, [([*map(str, fault["loc"])], fault["type"], fault["msg"]) for fault in error.errors()]
        return getattr(value, LIST) if self.is_list else value, []
