"""Exceptions. Their facts are plain attributes, so they survive pickling."""

from __future__ import annotations

from typing import Any

from ._records import Failure, Usage, Violation


class AloiError(Exception):
    """The base of aloi's own exceptions."""


class SchemaError(AloiError, ValueError):
    """The schema is refused. `path` is a JSON Pointer into it."""

    def __init__(self, message: str, path: str = "") -> None:
        super().__init__(message)
        self.path = path


class RunError(AloiError):
    """There is no conforming value. `code` says why, `text` is what the model wrote, and `usage` what that cost."""

    code: str
    message: str
    text: str
    usage: Usage


class OutputInvalid(RunError):
    """The reply holds no conforming value.

    `reason` is `violations`, `no_json`, `ambiguous`, `truncated`, `too_large` or `refusal`.
    """

    reason: str
    violations: list[Violation]


class OutputTruncated(RunError):
    """The answer hit the token limit before it was formatted."""


class ProviderError(RunError):
    """The host failed, or refused the key or the schema, after the retries that apply."""


class InputError(RunError):
    """The source is broken, too long, or of a kind that the model does not take."""


class RunTimeout(RunError):
    """The run passed its `timeout`."""


_BY_CODE = {
    "output_invalid": OutputInvalid,
    "output_truncated": OutputTruncated,
    "output_schema_rejected": ProviderError,
    "output_schema_unsupported": ProviderError,
    "provider_error": ProviderError,
    "input_unreadable": InputError,
    "input_unsupported": InputError,
    "input_too_long": InputError,
    "run_timeout": RunTimeout,
}


def exception(error: dict[str, Any], text: str | bytes, usage: Usage | None = None) -> RunError:
    raised = _BY_CODE.get(error["code"], RunError)(error["message"])
    raised.text = text if isinstance(text, str) else text.decode(errors="replace")
    raised.usage = usage or Usage(calls=0, input_tokens=0, output_tokens=0, credits=0)
    vars(raised).update(Failure.of(error))
    return raised
