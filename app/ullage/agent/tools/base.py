"""What a tool is: a name, typed arguments, a description of each call, and a way to run one."""

from abc import ABC, abstractmethod
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, Union, get_args, get_origin

from pydantic import Field, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import from_json

from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.domain.frozen import Frozen
from ullage.domain.messages import ToolSchema
from ullage_daemon.protocol.tools import ToolOutput

Text = Annotated[str, Field(min_length=1)]
Id = Annotated[int, Field(ge=0, lt=2**53)]

# Other agents' tools take these, so models add them. They only say why a call is made.
_INERT = {"description", "explanation", "justification", "reason", "thought"}
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_NOT_TEXT = ("integer", "number", "boolean", "array", "object")


class Concurrency(Enum):
    """Neighbouring calls run side by side if their tools have the same one, other than `ALONE`."""

    ALONE = auto()
    READS = auto()
    """These change nothing, so they can also run again."""
    SUB_AGENTS = auto()


class Arguments(Frozen):
    """A tool's arguments. A field's `description` goes into the schema that the model is sent."""

    unlisted: ClassVar[frozenset[str]] = frozenset()
    """These are accepted, but left out of the schema so that they cost no tokens."""


A = TypeVar("A", bound=Arguments)


class Tool(ABC, Generic[A]):
    name: str
    description: str
    """What the model is told about the tool."""
    arguments: type[A]
    concurrency = Concurrency.ALONE
    min_window_tokens: float = 0
    """In a smaller window the tool is not listed, though a call to it still runs."""

    @classmethod
    def describe(cls, arguments: A) -> CallDescription:
        """Say what a call does, for its card and its folded line."""
        return CallDescription(cls.name)

    @abstractmethod
    async def run(self, arguments: A, context: ToolContext) -> ToolOutput | Resizable:
        """A `ToolError` or an `UllageError` becomes the result. Stop cancels this."""

    def target(self, arguments: A) -> tuple[str, dict[str, Any]]:
        """The tool that a call reaches in the end, and the arguments that were given for it."""
        return self.name, arguments.model_dump(exclude_defaults=True)

    @classmethod
    def is_waiting(cls, arguments: A) -> bool:
        """Whether the call waits for something outside, and so may well be repeated."""
        return False

    @classmethod
    @cache
    def standard_schema(cls) -> ToolSchema:
        fields = cls.arguments.model_fields
        listed = {name: fields[name] for name in fields if name not in cls.arguments.unlisted}
        properties = {name: _property(field) for name, field in listed.items()}
        parameters: dict[str, Any] = {"type": "object", "properties": properties}
        if required := [name for name, field in listed.items() if field.is_required()]:
            parameters["required"] = required
        return ToolSchema(cls.name, cls.description, parameters)

    @property
    def schema(self) -> ToolSchema:
        """A tool overrides this if its schema depends on its conversation."""
        return self.standard_schema()


def parse_arguments(values: dict[str, Any], kind: type[A]) -> A:
    if kind.model_config.get("extra") == "allow":  # An MCP server checks its own arguments.
        return kind.model_validate(values)
    fields = kind.model_fields
    given = {key: value for key, value in values.items() if value is not None}
    # Without its `dry_run` or `append`, a call would do something other than what was meant.
    strays = (
        key for key, value in given.items() if key not in fields and value not in ("", [], {})
    )
    if unknown := [key for key in strays if key not in _INERT]:
        raise ToolError(f"it has no argument {', '.join(unknown)[:200]}")
    for key in given.keys() & fields.keys():
        given[key] = from_text(given[key], _json_type(fields[key].annotation))
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problems = (": ".join([*map(str, each["loc"][:1]), each["msg"]]) for each in error.errors())
        raise ToolError("; ".join(problems)) from error


def from_text(value: object, schema: object) -> object:
    """Many models write a list, an object or a number as a string that holds its JSON."""
    if isinstance(value, str) and isinstance(schema, dict) and schema.get("type") in _NOT_TEXT:
        with suppress(ValueError):
            return from_json(value)
    return value


def _property(field: FieldInfo) -> dict[str, Any]:
    """Pydantic's own JSON Schema has titles, defaults and unions, which triple its tokens."""
    described = {"description": field.description} if field.description else {}
    return _json_type(field.annotation) | described


def _json_type(annotation: Any) -> dict[str, Any]:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        return _json_type(next(each for each in inner if each is not NoneType))
    if origin is list:
        return {"type": "array", "items": _json_type(inner[0])}
    if origin is Literal:
        return {"type": "string", "enum": list(inner)}
    if annotation in _JSON_TYPES:
        return {"type": _JSON_TYPES[annotation]}
    return {"type": "object", "additionalProperties": True}
