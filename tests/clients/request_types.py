"""Checks request bodies, read from standard input, against the official SDKs' types. Prints how many passed."""

import collections.abc
import json
import sys
import types
import typing

from anthropic.types import message_create_params as messages
from google.genai import types as gemini
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses
from typing_extensions import get_type_hints, is_typeddict


def fits(value, kind):
    """Unlike Pydantic, this refuses unknown keys and looks inside iterables."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if is_typeddict(kind):
        hints, marked = get_type_hints(kind), get_type_hints(kind, include_extras=True)
        required = {key for key, hint in marked.items() if typing.get_origin(hint) is typing.Required}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= hints.keys()
            and all(fits(item, hints[key]) for key, item in value.items())
        )
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, branch) for branch in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return isinstance(value, origin or kind)


TYPES = {
    "openai-chat": chat.CompletionCreateParams,
    "openai": responses.ResponseCreateParams,
    "anthropic": messages.MessageCreateParams,
}
GEMINI = {
    "systemInstruction": gemini.Content,
    "contents": gemini.Content,
    "generationConfig": gemini.GenerationConfig,
    "tools": gemini.Tool,
}

requests = json.load(sys.stdin)
for request in requests:
    if request["kind"] == "gemini":
        for key, value in request["body"].items():
            for part in value if isinstance(value, list) else [value]:
                GEMINI[key].model_validate_json(json.dumps(part))
    else:
        # A field of OpenAI's imitators, which goes back only to a host that sent it.
        for message in request["body"].get("messages", []):
            message.pop("reasoning_content", None)
        assert fits(request["body"], TYPES[request["kind"]]), request
        assert not fits({**request["body"], "unknown": 1}, TYPES[request["kind"]])
print(len(requests))
