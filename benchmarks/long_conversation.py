"""Stores a made-up conversation of any length, summarised now and then as a real one is."""

import time
import uuid
from pathlib import Path

from ullage.domain.events import Entry, Event, Outcome, TurnEnd, TurnStart
from ullage.domain.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from ullage.domain.rewrites import Compaction, FileActivity, Span
from ullage.store.database import Database
from ullage.store.event_log import EventLog
from ullage.store.search import index_some

TURNS_TO_A_SUMMARY = 50
ANSWER = """The parser kept `state` between calls. I changed **two** things in `src/parser.py:40`:

1. The tokens are cleared at the start of each run.
2. A test covers a second run.

```python
def parse(self, text):
    self.tokens.clear()
    return list(self._scan(text))
```
"""


def turn_events(turn: int) -> list[Event]:
    events = [TurnStart(model="local", mode="auto"), UserMessage(text=f"Fix case {turn}.")]
    for name in "abc":
        call = ToolCall(id=name, name="read_file", arguments=f'{{"path": "src/{name}.py"}}')
        result = ToolResult(call_id=name, name="read_file", text="a line of the file\n" * 50)
        events += [AssistantMessage(text="I'll read that first.", tool_calls=(call,)), result]
    return [*events, AssistantMessage(text=ANSWER), TurnEnd(outcome=Outcome.COMPLETED)]


def summary(through_seq: int) -> Compaction:
    return Compaction(
        span=Span(after_seq=0, through_seq=through_seq),
        summary="Many cases were fixed.",
        activity=FileActivity(),
        before=50_000,
        after=2000,
        model="local",
        strategy="threshold",
        waited_ms=0,
    )


async def store_conversation(path: Path, workspace: str, events: int) -> str:
    """Return its id."""
    database = Database(path)
    log, seq, turn = EventLog(database, uuid.uuid4().hex, workspace), 0, 0
    while seq < events:
        turns = range(turn + 1, turn + TURNS_TO_A_SUMMARY + 1)
        batch = [(turn, summary(seq))] if seq else []
        batch += [(each, event) for each in turns for event in turn_events(each)]
        numbered = enumerate(batch, seq + 1)
        entries = [Entry(at, each, time.time(), event) for at, (each, event) in numbered]
        await log.append(entries, f"{events:,} events")
        seq, turn = entries[-1].seq, turns[-1]
    while await database.run(index_some):  # A real one is indexed turn by turn.
        pass
    await database.close()
    return log.id
