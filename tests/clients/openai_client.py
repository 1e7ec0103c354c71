"""The official OpenAI client, with only its base URL and key changed."""

import os
from typing import Literal

import openai
from pydantic import BaseModel


class Order(BaseModel):
    order_id: str
    status: Literal["pending", "shipped"]
    total: float


client = openai.OpenAI(base_url=os.environ["ALOI_URL"] + "/openai/v1", api_key=os.environ["ALOI_KEY"])
expected = Order(order_id="CMD-9912", status="shipped", total=45000)
messages = [{"role": "user", "content": "An order."}]
request = {"model": next(iter(client.models.list())).id, "response_format": Order}

message = client.chat.completions.parse(messages=messages, **request).choices[0].message
assert message.parsed == expected
with client.chat.completions.stream(messages=[*messages, message, *messages], **request) as stream:
    assert stream.get_final_completion().choices[0].message.parsed == expected
try:
    client.chat.completions.parse(messages=[{"role": "user", "content": "nonsense"}], **request)
    raise AssertionError("no error was raised")
except openai.UnprocessableEntityError as error:
    assert error.code == "output_invalid"
