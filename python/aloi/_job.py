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
        self._sources, self._room, self._is_many = iter(sources), concurrency, is_many
        compiled = admitted(schema)
        self._model = compiled.model if isinstance(compiled, ModelSchema) else None
        self._native = _native.Runs(compiled, fields, self._model is not None, max_credits)
        self._started = self._running = self._given = 0
        self._failure: tuple[int, Exception] | None = None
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
        """Whether there is more to wait for. A failure is raised in its turn, after the runs that are paid for."""
        if self._failure is None and len(self._ended) < _MOST_WAITING:
            try:
                for source in islice(self._sources, self._room - self._running):
                    self._native.start(self._started, source, self._is_many)
                    self._started += 1
                    self._running += 1
            except Exception as error:  # noqa: BLE001
                self._failure = self._started, error
        if self._failure and self._failure[0] == self._given:
            raise self._failure[1]
        return self._running > 0

    def _take(self, event: _native._Event) -> Iterator[Run[Any]]:
        if isinstance(event, _native.Review):
            assert self._model
            self._values[event.index], faults = self._model.instance(event.json)
            event.answer(faults)
            return
        index, fields, steps, stops_job = event
        self._running -= 1
        run = typed(fields, steps, self._values.pop(index, None))
        if not (stops_job and self._is_many and run.error):
            self._ended[index] = run
        elif self._failure is None or index < self._failure[0]:
            self._failure = index, exception(run.error, run.output.text, run.usage)
        while self._given in self._ended:
            self._given += 1
            yield self._ended.pop(self._given - 1)
