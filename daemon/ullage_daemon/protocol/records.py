"""`@record` is `@dataclass(frozen=True)`, made in half the time.

Before Python 3.13, a dataclass compiles each of its six methods by itself as it is defined, which
came to a fifth of `--print`'s launch. Records share three of those methods instead.
"""

import dataclasses
from functools import cache, partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar, overload

if TYPE_CHECKING:
    from collections.abc import Callable

    from typing_extensions import dataclass_transform

    T = TypeVar("T")

    @overload
    def record(kind: type[T], /) -> type[T]: ...
    @overload
    def record(*, kw_only: bool = False, slots: bool = False) -> Callable[[type[T]], type[T]]: ...
    @dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
    def record(kind: Any = None, /, **options: bool) -> Any: ...

else:

    def record(kind=None, /, **options):
        if kind is None:
            return partial(record, **options)
        kind.__doc__ = kind.__doc__ or kind.__name__  # Otherwise a signature is worked out for it.
        kind.__eq__, kind.__hash__, kind.__repr__ = _equals, _hash, _describe
        return dataclasses.dataclass(kind, frozen=True, eq=False, repr=False, **options)


@cache
def _key(kind: Any) -> Any:
    return attrgetter("__class__", *(f.name for f in dataclasses.fields(kind) if f.compare))


def _equals(one: Any, other: object) -> bool:
    key = _key(one.__class__)
    return type(one) is type(other) and bool(key(one) == key(other))


def _hash(value: Any) -> int:
    return hash(_key(value.__class__)(value))


def _describe(value: Any) -> str:
    shown = (f"{f.name}={getattr(value, f.name)!r}" for f in dataclasses.fields(value) if f.repr)
    return f"{type(value).__qualname__}({', '.join(shown)})"
