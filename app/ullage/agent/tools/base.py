"""What a tool is: a name, typed arguments, a description of each call, and a way to run one."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Generic, TypeVar, Union, get_args, get_origin

from pydantic import Field, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import from_json

from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.domain.frozen import Frozen
from ullage.domain.messages import ToolCall, ToolSchema
from ullage_daemon.protocol.tools import ToolOutput

Text = Annotated[str, Field(min_length=1)]
Id = Annotated[int, Field(ge=0, lt=2**53)]

# Other agents' tools take these, so models add them. They only say why a call is made.
_INERT = {"description", "explanation", "justification", "reason", "thought"}
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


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

    @classmethod
    @cache
    def standard_schema(cls) -> ToolSchema:
        fields = cls.arguments.model_fields
        listed = {name: fields[name] for name in fields if name not in cls.arguments.unlisted}
        parameters: dict[str, Any] = {
            "type": "object",
            "properties": {name: _property(field) for name, field in listed.items()},
        }
        if required := [name for name, field in listed.items() if field.is_required()]:
            parameters["required"] = required
        return ToolSchema(cls.name, cls.description, parameters)

    @property
    def schema(self) -> ToolSchema:
        """A tool overrides this if its schema depends on its conversation."""
        return self.standard_schema()


def values_of(call: ToolCall) -> dict[str, Any]:
    try:
        values = from_json(call.arguments.strip() or "{}")
    except ValueError as error:
        raise ToolError(f"The arguments are not valid JSON: {error}. Nothing ran.") from error
    if not isinstance(values, dict):
        raise ToolError("The arguments must be a JSON object. Nothing ran.")
    return values


def parse_arguments(call: ToolCall, kind: type[A]) -> A:
    given = values_of(call)
    if kind.model_config.get("extra") == "allow":  # An MCP server checks its own arguments.
        return kind.model_validate(given)
    # Many models write null for an argument that they mean to leave out.
    given = {key: value for key, value in given.items() if value is not None}
    valid = kind.model_fields
    # Without its `workdir` or `dry_run`, a call would do something other than what was meant.
    if unknown := [key for key in given if key not in valid and key not in _INERT]:
        raise ToolError(
            f"Nothing ran: {call.name} takes only {', '.join(valid)}, "
            f"and not {', '.join(unknown)[:200]}."
        )
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problems = "; ".join(
            ": ".join([*map(str, problem["loc"][:1]), problem["msg"]]) for problem in error.errors()
        )
        raise ToolError(f"Invalid arguments ({problems}). Nothing ran.") from error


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
    if origin is dict:
        return {"type": "object", "additionalProperties": True}
    return {"type": _JSON_TYPES[annotation]}
