"""From a JSON Schema or a Pydantic model to an admitted schema."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_origin, overload

from . import _native
from ._errors import SchemaError

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._pydantic import Model

T = TypeVar("T")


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
    model: Model

    def __new__(cls, definition: Any) -> Self:
        from ._pydantic import LIST, Model

        model = Model(definition)
        self = _native.Schema.__new__(cls, _json_text(model.schema), LIST if model.is_list else None)
        self._definition, self.model = definition, model
        return self

    def parse(self, text: str | bytes, strict: bool = False) -> Any:
        """Gives the one conforming value in a model's reply as an instance, or raises `OutputInvalid`."""
        return self._build(text, strict, self.model.instance)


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
