"""Sends events to whichever collector the configuration names now, if it names one."""

import asyncio

from ullage.domain.errors import SetupError
from ullage.domain.events import Entry
from ullage.telemetry.reporter import Reporter


class TelemetryRouter:
    def __init__(self) -> None:
        self.notices: tuple[str, ...] = ()
        self._endpoint: str | None = None
        self._reporter: Reporter | None = None
        self._switching = asyncio.Lock()

    async def send_to(self, endpoint: str | None) -> None:
        """What was counted for the last collector still goes to it."""
        async with self._switching:
            if endpoint == self._endpoint:
                return
            last, self._reporter = self._reporter, None
            self._endpoint, self.notices = endpoint, ()
            try:
                self._reporter = await Reporter.start(endpoint) if endpoint else None
            except SetupError as error:
                self.notices = (error.message,)
            if last:
                await last.close()

    def observe(self, conversation_id: str, entry: Entry) -> None:
        if self._reporter:
            self._reporter.observe(conversation_id, entry)
