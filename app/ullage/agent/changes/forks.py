"""Copies a conversation's beginning into a new log."""

import time
from dataclasses import replace

from ullage.agent.changes.cuts import Cut, last_turn_end
from ullage.agent.changes.rewind import Rewinder
from ullage.agent.closing import close_cut_turn
from ullage.agent.conversation import Conversation
from ullage.agent.journal import Journal
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.domain.events import Forked
from ullage.store.event_log import EventLog


async def copy_into(log: EventLog, parent: Conversation, cut: Cut | None) -> None:
    """With no cut, all that the parent has finished is copied."""
    source = parent.journal
    if cut is None:
        cut = await last_turn_end(source.log)
        cut = cut if source.turn_is_open else replace(cut, through_seq=source.last_seq)
    await log.inherit(parent.id, cut.through_seq, parent.title, time.time())
    journal = Journal(log, describe_call, parent.title, is_new=False)
    await journal.load()
    await close_cut_turn(journal)
    await journal.append(Forked(parent=parent.id), *await Rewinder(parent).notes_on_files(cut))
