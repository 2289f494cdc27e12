"""A request's bytes, kept as the pieces that were serialised for earlier requests."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class RequestBody:
    """Joined only while it is sent, since httpx keeps a request until a garbage collection."""

    pieces: Sequence[bytes]

    @property
    def size_bytes(self) -> int:
        return sum(map(len, self.pieces))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield b"".join(self.pieces)
