"""Puts together what the model is told before it works, and changes that only when it must."""

import asyncio
import time
from contextlib import suppress
from pathlib import PureWindowsPath

from ullage.agent.compaction.memory import Memory
from ullage.agent.config_store import ConfigStore
from ullage.agent.default_instructions import system_prompt
from ullage.agent.metered_model import MeteredModel
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.registry import ToolRegistry
from ullage.context.compaction_planner import newest_lines
from ullage.context.window_budget import WindowBudget
from ullage.context.wording import rules_note
from ullage.domain.errors import UllageError
from ullage.domain.events import Event, Notice
from ullage.domain.messages import Note
from ullage.domain.rewrites import Instructions
from ullage_daemon.protocol.browsing import ListFolder
from ullage_daemon.protocol.workspace import ReadCheckout
from ullage_resources import read_text


class SystemPromptBuilder:
    def __init__(
        self,
        state: ConversationState,
        project: Project,
        config_store: ConfigStore,
        registry: ToolRegistry,
        memory: Memory,
    ) -> None:
        self._state, self._config_store = state, config_store
        self._environment = EnvironmentNotes(state, project)
        self._memory = memory
        self._reported: list[Notice] = []
        self._room: WindowBudget | None = None
        """This is the window budget that the rules were last cut to fit."""
        self.registry = registry

    async def for_new_turn(self, metered: MeteredModel) -> tuple[Instructions, list[Event]]:
        """The instructions that the turn will have, and the events to store for that."""
        self._environment.start_looking(metered.room)
        instructions, events = await self._updated(metered)
        return instructions, [*events, *await self._environment.for_new_turn()]

    async def _updated(self, metered: MeteredModel) -> tuple[Instructions, list[Event]]:
        context = self._state.context
        planner = metered.planner(context)
        notices = await self.registry.prepare(metered)
        self._room = metered.room
        rules, cuts = self.registry.rules.always(self._room)
        notices += cuts
        notices, self._reported = [n for n in notices if n not in self._reported], notices
        if self._is_up_to_date(metered):
            if rules == context.rules:
                return context.instructions, [*notices]
            # New rules are appended, which keeps the cache, unless there is no room for both.
            note = rules_note(rules)
            note_tokens = planner.calibration.text_tokens(note.text)
            if not planner.room.is_short(planner.used_tokens + note_tokens):
                return context.instructions, [note, *notices]
        instructions = await self._compose(metered, rules)
        return instructions, [instructions, *notices]

    async def refresh(self, metered: MeteredModel) -> None:
        """Update the prompt before a request, in case the window, tools or notes have changed."""
        rules, cuts = self._state.context.rules, list[Notice]()
        if metered.room != self._room:
            self._room = metered.room
            rules, cuts = self.registry.rules.always(self._room)
        if rules != self._state.context.rules or not self._is_up_to_date(metered):
            fresh = [notice for notice in cuts if notice not in self._reported]
            self._reported += fresh
            await self._state.append(await self._compose(metered, rules), *fresh)
        await self.registry.add_notes(metered)
        await self._state.append(*self._environment.ready())

    def _is_up_to_date(self, metered: MeteredModel) -> bool:
        current = self._state.context.instructions
        return (current.tools, current.skills, current.memory_chars) == (
            self.registry.offer(metered),
            self.registry.skills_listed(metered.room),
            self._memory_chars(metered.room),
        )

    def _memory_chars(self, room: WindowBudget) -> int:
        return room.memory_chars if self._config_store.config.context.memory else 0

    async def _compose(self, metered: MeteredModel, rules: str) -> Instructions:
        memory_chars = self._memory_chars(metered.room)
        memory = await self._memory.accepted() if memory_chars else ""
        role = read_text("prompts/sub_agent.md") if self._state.log.parent else ""
        if agent := self.registry.agent:
            role = f"{role}\n{agent.prompt}"
        system = system_prompt(is_basic=self.registry.is_basic(metered.room))
        return Instructions(
            system=f"{system}\n{role}".strip(),
            rules=rules,
            skills=self.registry.skills_listed(metered.room),
            memory=newest_lines([memory], memory_chars),
            memory_chars=memory_chars,
            tools=self.registry.offer(metered),
        )


TOPIC = "environment"
# Git needs a few milliseconds in most projects. In a huge one, the note joins at a later step.
_FIRST_WAIT_S = 1.0
_LATER_WAIT_S = 0.03
_MOST_NAMES = 20


class EnvironmentNotes:
    """Tells the model of the folder, the date, the branch and the state of the tree.

    This is a note in the conversation, and not part of the system prompt, so that a change of any
    of them leaves the cached prefix as it was.
    """

    def __init__(self, state: ConversationState, project: Project) -> None:
        self._state = state
        self._project = project
        self._looking: asyncio.Task[str] | None = None

    def start_looking(self, room: WindowBudget) -> None:
        """Call this as a turn begins, before it can change the tree."""
        self._looking = self._looking or asyncio.create_task(self._describe(room))

    async def for_new_turn(self) -> list[Note]:
        if self._looking:
            has_one = self._state.context.persistent.text(TOPIC)
            await asyncio.wait([self._looking], timeout=_LATER_WAIT_S if has_one else _FIRST_WAIT_S)
        return self.ready()

    def ready(self) -> list[Note]:
        """The note, once the look has ended, unless the model has been told the same."""
        if not self._looking or not self._looking.done():
            return []
        text, self._looking = self._looking.result(), None
        is_news = text and text != self._state.context.persistent.text(TOPIC)
        return [Note(text=text, topic=TOPIC)] if is_news else []

    async def _describe(self, room: WindowBudget) -> str:
        with suppress(UllageError):  # The turn itself reports a daemon that can't be reached.
            host = await self._project.connect()
            # A small model that has seen an absolute path makes up more of them.
            root = "" if room.is_small else f" The project is {host.root}, on {host.platform}."
            shell = PureWindowsPath(host.shell).stem  # That class takes either kind of slash.
            text = f"Today is {time.strftime('%Y-%m-%d')}.{root} The shell is {shell}."
            if checkout := await self._project.executor.call(ReadCheckout()):
                where = f"on branch {checkout.branch}" if checkout.branch else "on no branch"
                state = "has uncommitted changes" if checkout.is_dirty else "is clean"
                text += f" Git is {where}, and the tree {state}."
            return text + (await self._top_names() if room.is_small else "")
        return ""

    async def _top_names(self) -> str:
        """A small model makes up the names of files unless it has seen the real ones."""
        listing = await self._project.executor.call(ListFolder(".", _MOST_NAMES))
        if not listing or not listing.names:
            return ""
        more = " and more" if listing.total > len(listing.names) else ""
        return f" The project has: {', '.join(listing.names)}{more}"
