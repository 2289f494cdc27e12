"""The shape of every request: a frozen dataclass that names its method and its result."""

from typing import ClassVar, Generic, TypeVar

from ullage_daemon.protocol.records import record

Result = TypeVar("Result")


@record
class Request(Generic[Result]):
    """One JSON-RPC call. The fields are its parameters, and hold only what JSON can."""

    method: ClassVar[str]
