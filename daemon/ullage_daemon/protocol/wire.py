"""JSON-RPC 2.0, one message a line, and the way from JSON back to the protocol's dataclasses."""

import dataclasses
import functools
import json
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from ullage_daemon.protocol.base import Request

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
REFUSED = -32000
"""A foreseen failure, whose message is written for people."""

_encoder = json.JSONEncoder(separators=(",", ":"), default=vars)


def frame(**members: object) -> bytes:
    return _encoder.encode({"jsonrpc": "2.0", **members}).encode() + b"\n"


def result_type(request: Request[Any]) -> Any:
    return get_args(request.__orig_bases__[0])[0]  # type: ignore[attr-defined]


def decode(kind: Any, value: Any) -> Any:
    """Build a `kind` from parsed JSON, or raise TypeError saying what doesn't fit."""
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    origin, arguments = _generic_parts(kind)
    if origin in (Union, UnionType) and NoneType in arguments:
        return None if value is None else decode(arguments[0], value)
    if origin is Literal and value in arguments:
        return value
    if origin in (list, tuple) and isinstance(value, list):
        return origin(decode(arguments[0], item) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: decode(arguments[1], item) for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        kinds = _field_types(kind)  # Most fields are plain, and a list may have thousands.
        fields = {
            name: item if type(item) is kinds.get(name) else _decode_field(kind, name, item)
            for name, item in value.items()
        }
        return kind(**fields)
    raise TypeError(f"expected {getattr(kind, '__name__', kind)}, not {type(value).__name__}")


def _decode_field(owner: type, name: str, value: Any) -> Any:
    kinds = _field_types(owner)
    if name not in kinds:
        raise TypeError(f"unknown field {name[:80]!r}")
    try:
        return decode(kinds[name], value)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None


@functools.cache
def _generic_parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind), get_args(kind)


@functools.cache
def _field_types(owner: type) -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(owner)}
