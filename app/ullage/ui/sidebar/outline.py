"""Which lines the sidebar has, and what each says."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from ullage.domain.locations import is_remote
from ullage.ui.line_list import ListLine
from ullage.ui.wording import project_name, short_path
from ullage_daemon.protocol.records import record

if TYPE_CHECKING:
    from ullage.domain.conversations import ConversationRow

ARCHIVED = "archived"
PINNED = "pinned"
"""These are the keys of two groups. Each other group's key is its project's folder."""
MORE = "more:"
"""This prefix starts the key of the line that shows more of a group."""
FIRST_LINES = 8

# Lines are cached because the list is redrawn between Enter and the request, mostly unchanged.
_CACHED_LINES = 2000

# The marks are in order of urgency. Each has a word, so that no colour carries a meaning alone.
_MARKS = {
    "waiting": ("needs you", "dot", "warning"),
    "failed": ("failed", "warning", "danger"),
    "paused": ("paused", "pause", "warning"),
    "running": ("running", "running", "accent"),
    "will_resume": ("will resume", "clock", "accent"),
    "unread": ("unread", "dot", "accent"),
}

_UNITS_S = {"y": 31_536_000, "w": 604_800, "d": 86_400, "h": 3600, "m": 60}

Groups = dict[str, list["ConversationRow"]]


def grouped(rows: Iterable["ConversationRow"], order: Iterable[str] = ()) -> Groups:
    """Group the rows by project, with the pinned first and the archived last.

    Projects that are in `order` keep it. The others come before them, by their first rows.
    """
    groups: Groups = {}
    for row in rows:
        key = ARCHIVED if row.is_archived else PINNED if row.is_pinned else row.project
        groups.setdefault(key, []).append(row)
    places = {key: place for place, key in enumerate(order)} | {PINNED: -2, ARCHIVED: math.inf}
    return dict(sorted(groups.items(), key=lambda group: places.get(group[0], -1)))


@record
class SidebarLines:
    front_id: str
    statuses: Mapping[str, str]
    """This holds the status of each conversation that is at work, or will resume."""
    now_s: float

    def lines(self, key: str, rows: Sequence["ConversationRow"], limit: int) -> Iterator[ListLine]:
        """Yield `limit` rows, then only the front and marked ones. A limit of 0 collapses them."""
        if not limit:
            yield self._collapsed(key, rows)
            return
        yield _heading(key)
        limit = len(rows) if key == PINNED else limit
        shown = [*rows[:limit], *self._front_or_marked(rows[limit:])]
        yield from map(self._line, shown)
        if hidden := len(rows) - len(shown):
            yield ListLine(
                key=MORE + key,
                text="Show more",
                note=f"{hidden:,}",
                note_color="faint",
                is_quiet=True,
            )

    def _collapsed(self, key: str, rows: Sequence["ConversationRow"]) -> ListLine:
        states = set(map(self._state, self._front_or_marked(rows)))
        marks = (mark for state, mark in _MARKS.items() if state in states)
        note, _, color = next(marks, (f"{len(rows):,}", "", "faint"))
        icon = "archive" if key == ARCHIVED else "chevron-right"
        return replace(_heading(key), icon=icon, note=note, note_color=color)

    def _line(self, row: "ConversationRow") -> ListLine:
        when = age(self.now_s - row.updated_at_s)
        return _conversation(row, self._state(row), when, row.id == self.front_id)

    def _front_or_marked(self, rows: Sequence["ConversationRow"]) -> list["ConversationRow"]:
        ids = {self.front_id, *self.statuses}
        return [row for row in rows if row.id in ids or self._state(row)]

    def _state(self, row: "ConversationRow") -> str:
        unfinished = "" if row.is_archived else row.unfinished
        return self.statuses.get(row.id) or unfinished or ("unread" if row.is_unread else "")


@lru_cache(_CACHED_LINES)
def _conversation(row: "ConversationRow", state: str, when: str, is_current: bool) -> ListLine:
    usual_icon = "fork" if row.is_fork else "worktree" if row.project != row.workspace else ""
    if row.is_fork:  # A long title is cut before the "(fork)" at its end.
        when = f"fork · {when}"
    # A conversation with no message is listed only for its worktree or its reverts.
    title = row.title or ("Reverted changes" if row.project == row.workspace else "Worktree")
    note, icon, color = _MARKS.get(state, (when, usual_icon, "faint"))
    return ListLine(
        key=row.id,
        text=title,
        tip=f"{title}\n{row.workspace}",
        icon=icon,
        icon_color=color,
        note=note,
        note_color=color,
        button="more",
        is_current=is_current,
        is_strong=bool(row.is_unread),
    )


@lru_cache(_CACHED_LINES)
def _heading(key: str) -> ListLine:
    if key == ARCHIVED:
        return ListLine(key=key, text="Archived", icon="archive", is_heading=True)
    if key == PINNED:
        return ListLine(key=key, text="Pinned", icon="pin", is_heading=True)
    icon = "server" if is_remote(key) else "folder"
    text, tip = project_name(key), short_path(key)
    return ListLine(key=key, text=text, icon=icon, button="plus", tip=tip, is_heading=True)


def age(age_s: float) -> str:
    for unit, length_s in _UNITS_S.items():
        if age_s >= length_s:
            return f"{age_s // length_s:.0f}{unit}"
    return "now"
