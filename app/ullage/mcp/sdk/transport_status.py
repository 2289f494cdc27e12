"""What a transport can tell beyond the messages that it carries."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from ullage.domain.errors import UllageError
from ullage.mcp.limits import MESSAGE_MAX_BYTES


@dataclass
class TransportStatus:
    remark: Callable[[str], None]
    """Reports something odd that the server survives, in words that follow its name."""
    secrets: set[str]
    """What the transport was given to be let in, which is kept out of all that is shown."""
    ended: asyncio.Future[UllageError] = field(default_factory=asyncio.Future)

    def end(self, predicate: str, detail: str = "", code: str = "mcp_failed") -> None:
        """The first reason is the cause, and any others follow from it."""
        if not self.ended.done():
            self.ended.set_result(UllageError(code, predicate, detail))

    def end_for_size(self) -> None:
        self.end(f"sent a message over the limit of {MESSAGE_MAX_BYTES // 2**20} MiB.")
