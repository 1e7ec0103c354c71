"""From a JSON Schema or a Pydantic model to an admitted schema."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_origin, overload

from . import _native
from ._errors import SchemaError

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")

# A schema's root is an object, so a list goes under this property.
_LIST = "items"


class Schema(_native.Schema, Generic[T]):
    """A JSON Schema (a dict, or JSON text), a Pydantic model or `list[Model]`, checked and compiled once.

    Raises `SchemaError` if it is refused.
    """

    _definition: Any

    @overload
    def __new__(cls, schema: type[T]) -> Schema[T]: ...
    @overload
    def __new__(cls, schema: Mapping[str, Any] | str) -> Schema[dict[str, Any]]: ...
    def __new__(cls, schema: Any) -> Schema[Any]:
        if _is_type(schema):
            return ModelSchema(schema)
        self = _native.Schema.__new__(cls, text := _json_text(schema), None)
        self._definition = text
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self._definition,)

    def __repr__(self) -> str:
        return f"Schema({self._definition!r})"

    if TYPE_CHECKING:

        def parse(self, text: str | bytes, strict: bool = False) -> T:
            """Gives the one conforming value in a model's reply, or raises `OutputInvalid`."""


class ModelSchema(Schema[Any]):
    _adapter: Any
    _is_list: bool

    def __new__(cls, model: Any) -> Self:
        import pydantic

        try:
            adapter = pydantic.TypeAdapter(model)
            schema = adapter.json_schema()
            if is_list := schema.get("type") == "array":
                fields: dict[str, Any] = {_LIST: (model, ...)}
                adapter = pydantic.TypeAdapter(pydantic.create_model("List", **fields))
                schema = adapter.json_schema()
        except pydantic.PydanticUserError as error:
            raise TypeError(f"{model!r} has no JSON Schema: {error.message}") from error
        self = _native.Schema.__new__(cls, _json_text(schema), _LIST if is_list else None)
        self._definition, self._adapter, self._is_list = model, adapter, is_list
        return self

    def parse(self, text: str | bytes, strict: bool = False) -> Any:
        """Gives the one conforming value in a model's reply as an instance, or raises `OutputInvalid`."""
        return self._build(text, strict, self.instance)

    def instance(self, json: str) -> tuple[Any, list[tuple[list[str], str, str]]]:
        """The instance, or what the model's own validators hold against it."""
        from pydantic_core import ValidationError

        try:
            value = self._adapter.validate_json(json)
        except ValidationError as error:
            return None, [([*map(str, fault["loc"])], fault["type"], fault["msg"]) for fault in error.errors()]
        return getattr(value, _LIST) if self._is_list else value, []


def _is_type(schema: object) -> bool:
    return isinstance(schema, type) or get_origin(schema) is not None


def _json_text(schema: object) -> str:
    import json

    if isinstance(schema, str):
        return schema
    if not isinstance(schema, Mapping):
        raise TypeError(f"a schema is a dict, JSON text or a Pydantic model, not {type(schema).__name__}")
    try:
        return json.dumps(dict(schema))
    except RecursionError:
        raise SchemaError("the schema is nested too deep") from None


_kept = lru_cache(maxsize=256)(Schema)


def admitted(schema: Any) -> Schema[Any]:
    if isinstance(schema, Schema):
        return schema
    if not _is_type(schema):
        return _kept(_json_text(schema))
    try:
        hash(schema)
    except TypeError:
        return Schema(schema)
    return _kept(schema)
