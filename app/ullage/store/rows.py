"""Entries as rows of the events table, and back."""

import sqlite3
from functools import cache
from typing import get_args

from pydantic import ValidationError

from ullage.domain.events import Entry, Event, Notice
from ullage.domain.frozen import Frozen

COLUMNS = "seq, turn, at_s, type, body"


def to_row(entry: Entry) -> tuple[int, int, float, str, str]:
    event = entry.event
    return entry.seq, entry.turn, entry.at_s, event.type, event.model_dump_json(exclude={"type"})


def from_row(row: sqlite3.Row) -> Entry:
    """Parse a row. An unreadable one becomes a notice, so that all the others still load."""
    event: Event
    try:
        event = _classes()[row["type"]].model_validate_json(row["body"])
    except (KeyError, ValidationError):
        event = Notice(
            kind="storage",
            message=f"Record {row['seq']} of this conversation is damaged, and was left out. "
            "The rest is intact.",
        )
    return Entry(row["seq"], row["turn"], row["at_s"], event)


def type_name(kind: type[Frozen]) -> str:
    return str(kind.model_fields["type"].default)


@cache
def _classes() -> dict[str, type[Event]]:
    return {type_name(kind): kind for kind in get_args(Event)}
