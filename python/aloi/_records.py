"""The parts of a run, shaped as in the HTTP API."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal


class Record(dict[str, Any]):
    """A dict whose keys are attributes too."""

    # Hidden from type checkers, which would take any name for an attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in self:
                return self[name]
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")


class Violation(Record):
    """One way in which a value breaks its schema. `path` is a JSON Pointer."""

    path: str
    keyword: str
    message: str


class Repair(Record):
    """One lossless repair of a reply."""

    kind: str
    path: str


class Evidence(Record):
    """Where one value stands in the source."""

    path: str
    status: Literal["found", "missing", "unchecked"]
    part: int | None
    page: int | None
    start: int | None
    end: int | None
    quote: str | None


class Usage(Record):
    """What the billed calls add up to."""

    calls: int
    input_tokens: int
    output_tokens: int
    credits: int


class Output(Record):
    """`json` is the value as plain data, or None if the run failed."""

    json: Any
    text: str
    repairs: list[Repair]
    evidence: list[Evidence] | None


class Failure(Record):
    """Why a run failed. `reason` and `violations` are for the code `output_invalid`."""

    code: str
    message: str
    reason: str | None
    violations: list[Violation]

    @classmethod
    def of(cls, error: dict[str, Any]) -> Failure:
        return cls(error, reason=error.get("reason"), violations=[*map(Violation, error.get("violations", ()))])


class Step(Record):
    """One call to the model. `text` is its raw reply."""

    kind: Literal["turn", "format", "correction"]
    model: str
    text: str
    error: str | None
    violations: list[Violation]
    input_tokens: int
    output_tokens: int
    credits: int
    duration_ms: int
