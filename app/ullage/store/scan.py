"""Looks through a whole log for a text, a little at a time, so that no write has long to wait."""

import re
import sqlite3
from collections import Counter
from collections.abc import AsyncIterator, Callable
from functools import partial

from ullage.domain.events import Event
from ullage.store.event_log import EventLog
from ullage.store.rows import COLUMNS, from_row

_BATCH_ENTRIES = 500
_WORD = re.compile(r"[^\W_]+")
_CANDIDATES = f"""
SELECT {COLUMNS}, iif(type = 'tool_result', (
    SELECT max(seq) FROM events
    WHERE conversation = found.conversation AND type = 'assistant_message' AND seq < found.seq
), NULL) AS call_seq
FROM standing_events AS found
WHERE conversation = ? AND seq > ? AND seq <= ? AND type != 'usage'
    AND (body GLOB ? OR instr(body, '\\\\u'))
"""


class LogScan:
    def __init__(self, log: EventLog, text: str, count: Callable[[Event], int]) -> None:
        """`count` is called, on another thread, for each event with the text's longest word."""
        self._log, self._count = log, count
        word = max(_WORD.findall(text), key=len, default="")
        self._pattern = f"*{''.join(f'[{each}{each.swapcase()}]' for each in word)}*"
        self._through_seq = 0

    async def batches(self) -> AsyncIterator[Counter[int]]:
        """Counts by `seq`, newest first, of all that is new since the last time.

        A tool's result counts under the reply that called for it.
        """
        after_seq = self._through_seq
        for last in await self._log.before(None, 1):
            self._through_seq = last.seq
        for end in range(self._through_seq, after_seq, -_BATCH_ENTRIES):
            start = max(after_seq, end - _BATCH_ENTRIES)
            yield await self._log.database.run(partial(self._read, start, end))

    def _read(
        self, after_seq: int, through_seq: int, connection: sqlite3.Connection
    ) -> Counter[int]:
        counts = Counter[int]()
        parameters = (self._log.id, after_seq, through_seq, self._pattern)
        rows = connection.execute(_CANDIDATES, parameters)
        for row in rows.fetchall():
            counts[row["call_seq"] or row["seq"]] += self._count(from_row(row).event)
        return +counts
