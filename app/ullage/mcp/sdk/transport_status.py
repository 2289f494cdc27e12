"""What a transport reports besides messages: warnings, secrets, and why it ended."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from ullage.domain.errors import UllageError
from ullage.mcp.limits import MESSAGE_MAX_BYTES


@dataclass
class TransportStatus:
    warn: Callable[[str], None]
    """Reports a warning that is not fatal, in words that follow the server's name."""
    secrets: set[str]
    """The transport's credentials, which are masked in everything that is shown."""
    ended: asyncio.Future[UllageError] = field(default_factory=asyncio.Future)

    def end(self, predicate: str, detail: str = "", code: str = "mcp_failed") -> None:
        """End the transport. Only the first reason is kept, since later ones follow from it."""
        if not self.ended.done():
            self.ended.set_result(UllageError(code, predicate, detail))

    def end_for_size(self) -> None:
        self.end(f"sent a message over the limit of {MESSAGE_MAX_BYTES // 2**20} MiB.")
