"""Prints schemas that Pydantic writes, each with a value."""

import datetime
import decimal
import enum
import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(9, ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: dict[str, int] = {}


class Owner(BaseModel):
    name: str = Field(pattern=r"^\w+$", description="A first name.")
    nickname: str | None = None
    born: datetime.date
    size: Size = Field(Size.SMALL, description="Of the house.")
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]]
    code: int | str
    place: tuple[float, str]
    tags: set[str] = set()
    savings: decimal.Decimal
    rooms: dict[Size, list[Cat]] | None = None
    extra: dict[str, Any]


class Folder(BaseModel):
    name: str
    parent: "Folder | None" = None
    children: list["Folder"] = []


values = [
    Owner(
        name="Zoe",
        born=datetime.date(1990, 3, 1),
        pets=[Cat(kind="cat"), Dog(kind="dog", tricks={"sit": 2})],
        code="7",
        place=(1.5, "north"),
        savings=decimal.Decimal("10.50"),
        rooms={Size.LARGE: [Cat(kind="cat", lives=1)]},
        extra={"any": [1, None]},
    ),
    Folder(name="a", children=[Folder(name="b", parent=Folder(name="c"))]),
]
cases = [
    {"schema": value.model_json_schema(), "value": value.model_dump(mode="json", exclude_unset=True)}
    for value in values
]
print(json.dumps(cases))
