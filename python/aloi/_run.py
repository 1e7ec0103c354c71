from __future__ import annotations

from typing import Any, Generic, Literal, TypeVar

from ._errors import exception
from ._records import Evidence, Failure, Output, Record, Repair, Step, Usage, Violation

T = TypeVar("T")


class Run(Record, Generic[T]):
    """An ended run: the run object of the HTTP API, with its `steps`."""

    id: str
    model: str
    status: Literal["succeeded", "failed"]
    output: Output
    error: Failure | None
    usage: Usage
    steps: list[Step]
    _value: T

    @property
    def value(self) -> T:
        """What `extract` returns. Raises the run's `RunError` if it failed."""
        if self.error:
            raise exception(self.error, self.output.text, self.usage)
        return self._value


def typed(fields: dict[str, Any], steps: list[dict[str, Any]], value: T | None) -> Run[T]:
    output, error = fields["output"], fields["error"]
    evidence = [*map(Evidence, output["evidence"])] if "evidence" in output else None
    run: Run[T] = Run(
        fields,
        output=Output(output, repairs=[*map(Repair, output["repairs"])], evidence=evidence),
        error=error and Failure.of(error),
        usage=Usage(fields["usage"]),
        steps=[Step(step, violations=[*map(Violation, step["violations"])]) for step in steps],
    )
    run._value = output["json"] if value is None else value
    return run
