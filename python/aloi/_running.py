"""Having a model read a source."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, TypeVar, overload

from ._job import Job
from ._run import Run
from ._schema import Schema

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
JsonSchema: TypeAlias = "Mapping[str, Any] | str"
Source: TypeAlias = "str | PathLike[str] | Sequence[str | PathLike[str]]"


class RunFields(TypedDict, total=False):
    """The keyword arguments of a run, as in the HTTP API. `output_mode` is `direct` by default."""

    instructions: str | None
    output_mode: Literal["direct", "format"]
    max_corrections: int
    evidence: bool
    timeout: float
    temperature: float | None
    max_output_tokens: int | None
    fallback_models: Sequence[str]


@overload
def extract(
    source: Source, schema: type[T] | Schema[T], model: str | None = None, **fields: Unpack[RunFields]
) -> T: ...
@overload
def extract(
    source: Source, schema: JsonSchema, model: str | None = None, **fields: Unpack[RunFields]
) -> dict[str, Any]: ...
def extract(source: Source, schema: Any, model: str | None = None, **fields: Any) -> Any:
    """Has a model read a source, and gives a value that conforms to `schema`, or raises a `RunError`.

    A `str` is always text; an `os.PathLike` is a text file, a PDF or an image. With no `model`, the embedded one runs.
    See `RunFields` for the other arguments.
    """
    return run(source, schema, model, **fields).value


@overload
def run(
    source: Source, schema: type[T] | Schema[T], model: str | None = None, **fields: Unpack[RunFields]
) -> Run[T]: ...
@overload
def run(
    source: Source, schema: JsonSchema, model: str | None = None, **fields: Unpack[RunFields]
) -> Run[dict[str, Any]]: ...
def run(source: Source, schema: Any, model: str | None = None, **fields: Any) -> Run[Any]:
    """Like `extract`, but gives the whole run, even a failed one."""
    [ended] = Job([source], schema, {"model": model, **fields}).runs()
    return ended


@overload
def extract_many(
    sources: Iterable[Source],
    schema: type[T] | Schema[T],
    model: str | None = None,
    *,
    concurrency: int = 32,
    max_credits: int | None = None,
    **fields: Unpack[RunFields],
) -> Iterator[Run[T]]: ...
@overload
def extract_many(
    sources: Iterable[Source],
    schema: JsonSchema,
    model: str | None = None,
    *,
    concurrency: int = 32,
    max_credits: int | None = None,
    **fields: Unpack[RunFields],
) -> Iterator[Run[dict[str, Any]]]: ...
def extract_many(
    sources: Iterable[Source],
    schema: Any,
    model: str | None = None,
    *,
    concurrency: int = 32,
    max_credits: int | None = None,
    **fields: Any,
) -> Iterator[Run[Any]]:
    """Runs up to `concurrency` sources at once, and yields their runs in order.

    A source that fails does not stop the rest. A refused key, quota or schema raises `ProviderError`.
    """
    return Job(sources, schema, {"model": model, **fields}, concurrency, max_credits, is_many=True).runs()


@overload
async def aextract(
    source: Source, schema: type[T] | Schema[T], model: str | None = None, **fields: Unpack[RunFields]
) -> T: ...
@overload
async def aextract(
    source: Source, schema: JsonSchema, model: str | None = None, **fields: Unpack[RunFields]
) -> dict[str, Any]: ...
async def aextract(source: Source, schema: Any, model: str | None = None, **fields: Any) -> Any:
    """Like `extract`. Cancelling it stops the run."""
    return (await arun(source, schema, model, **fields)).value


@overload
async def arun(
    source: Source, schema: type[T] | Schema[T], model: str | None = None, **fields: Unpack[RunFields]
) -> Run[T]: ...
@overload
async def arun(
    source: Source, schema: JsonSchema, model: str | None = None, **fields: Unpack[RunFields]
) -> Run[dict[str, Any]]: ...
async def arun(source: Source, schema: Any, model: str | None = None, **fields: Any) -> Run[Any]:
    """Like `run`. Cancelling it stops the run."""
    [ended] = [ended async for ended in Job([source], schema, {"model": model, **fields}).runs_async()]
    return ended


@overload
def aextract_many(
    sources: Iterable[Source],
    schema: type[T] | Schema[T],
    model: str | None = None,
    *,
    concurrency: int = 32,
    max_credits: int | None = None,
    **fields: Unpack[RunFields],
) -> AsyncIterator[Run[T]]: ...
@overload
def aextract_many(
    sources: Iterable[Source],
    schema: JsonSchema,
    model: str | None = None,
    *,
    concurrency: int = 32,
    max_credits: int | None = None,
    **fields: Unpack[RunFields],
) -> AsyncIterator[Run[dict[str, Any]]]: ...
def aextract_many(
    sources: Iterable[Source],
    schema: Any,
    model: str | None = None,
    *,
    concurrency: int = 32,
    max_credits: int | None = None,
    **fields: Any,
) -> AsyncIterator[Run[Any]]:
    """Like `extract_many`, for `async for`."""
    return Job(sources, schema, {"model": model, **fields}, concurrency, max_credits, is_many=True).runs_async()
