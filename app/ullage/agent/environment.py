"""Tells the model where and when it works: the folder, the date, the branch and the tree's state.

This is a note in the conversation, and not part of the system prompt, so that a change of any of
them leaves the cached prefix as it was.
"""

import asyncio
import time
from contextlib import suppress

from ullage.agent.journal import Journal
from ullage.agent.workspace import Workspace
from ullage.context.room import Room
from ullage.domain.errors import UllageError
from ullage.domain.messages import Note
from ullage_daemon.protocol.git import ReadCheckout

TOPIC = "environment"
# Git needs a few milliseconds in most projects. In a huge one, the note joins at a later step.
_FIRST_WAIT_S = 1.0
_LATER_WAIT_S = 0.03


class EnvironmentNotes:
    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal = journal
        self._workspace = workspace
        self._looking: asyncio.Task[str] | None = None

    def start_looking(self, room: Room) -> None:
        """Call this as a turn begins, before it can change the tree."""
        self._looking = self._looking or asyncio.create_task(self._describe(room))

    async def for_new_turn(self) -> list[Note]:
        if self._looking:
            has_one = self._journal.context.standing.text(TOPIC)
            await asyncio.wait([self._looking], timeout=_LATER_WAIT_S if has_one else _FIRST_WAIT_S)
        return self.ready()

    def ready(self) -> list[Note]:
        """The note, once the look has ended, unless the model has been told the same."""
        if not self._looking or not self._looking.done():
            return []
        text, self._looking = self._looking.result(), None
        is_news = text and text != self._journal.context.standing.text(TOPIC)
        return [Note(text=text, topic=TOPIC)] if is_news else []

    async def _describe(self, room: Room) -> str:
        with suppress(UllageError):  # The turn itself reports a daemon that can't be reached.
            host = await self._workspace.connect()
            # A small model that knows the root writes every path in full, and often wrongly.
            root = "" if room.is_small else f"The project is {host.root}. "
            today = time.strftime("%Y-%m-%d")
            text = f"{root}The shell is {host.shell} on {host.platform}. Today is {today}."
            if checkout := await self._workspace.executor.call(ReadCheckout()):
                where = f"on branch {checkout.branch}" if checkout.branch else "on no branch"
                state = "has uncommitted changes" if checkout.is_dirty else "is clean"
                text += f" Git is {where}, and the tree {state}."
            return text
        return ""
