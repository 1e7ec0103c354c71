"""Feeds sources to the native runs, answers their reviews, and puts what they end in back in order."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from itertools import islice
from os import PathLike
from typing import Any

from . import _native
from ._errors import exception
from ._run import Run, typed
from ._schema import ModelSchema, admitted

# Ended runs that may wait behind a slow one before no more are started.
_MOST_WAITING = 10_000


class Job:
    def __init__(
        self,
        sources: Iterable[object],
        schema: object,
        fields: dict[str, object],
        concurrency: int = 1,
        max_credits: int | None = None,
        is_many: bool = False,
    ) -> None:
        if isinstance(sources, (str, bytes, PathLike, Mapping)):
            raise TypeError(f"sources is an iterable of texts or paths, not one {type(sources).__name__}")
        if type(concurrency) is not int:
            raise TypeError("concurrency takes an int")
        if not 1 <= concurrency <= 10_000:
            raise ValueError(f"concurrency must be from 1 to 10000, not {concurrency}")
        self._sources, self._room, self._is_many = enumerate(sources), concurrency, is_many
        compiled = admitted(schema)
        self._model = compiled if isinstance(compiled, ModelSchema) else None
        self._native = _native.Runs(compiled, fields, self._model is not None, max_credits)
        self._running = self._given = 0
        self._stop = float("inf")
        self._values: dict[int, object] = {}
        self._ended: dict[int, Run[Any]] = {}

    def runs(self) -> Iterator[Run[Any]]:
        try:
            while self._start_more():
                yield from self._take(self._native.wait())
        finally:
            self._native.close()

    async def runs_async(self) -> AsyncIterator[Run[Any]]:
        try:
            while self._start_more():
                for run in self._take(await self._native.wait_async()):
                    yield run
        finally:
            self._native.close()

    def _start_more(self) -> bool:
        """Whether any run is under way."""
        if len(self._ended) < _MOST_WAITING:
            for index, source in islice(self._sources, self._room - self._running):
                self._native.start(index, source, self._is_many)
                self._running += 1
        return self._running > 0

    def _take(self, event: _native._Event) -> Iterator[Run[Any]]:
        if isinstance(event, _native.Review):
            assert self._model
            self._values[event.index], faults = self._model.instance(event.json)
            event.answer(faults)
            return
        index, fields, steps, stops_job = event
        self._running -= 1
        self._ended[index] = typed(fields, steps, self._values.pop(index, None))
        if stops_job and self._is_many:
            # Nothing more is started, and the runs before this one, which are paid for, are still given.
            self._sources, self._stop = enumerate(()), min(index, self._stop)
        while (run := self._ended.pop(self._given, None)) is not None:
            if self._given == self._stop and run.error:
                raise exception(run.error, run.output.text, run.usage)
            self._given += 1
            yield run
