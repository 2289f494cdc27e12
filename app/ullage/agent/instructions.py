"""Puts together the fixed start of a conversation's prompts, and changes it only when it must."""

from ullage.agent.environment import EnvironmentNotes
from ullage.agent.journal import Journal
from ullage.agent.metered import MeteredModel
from ullage.agent.roster import Roster
from ullage.agent.system_prompt import system_prompt
from ullage.agent.tools.registry import ToolRegistry
from ullage.agent.upkeep.memory import Memory
from ullage.agent.workspace import Workspace
from ullage.context.compaction import newest_lines
from ullage.context.room import Room
from ullage.context.wording import rules_note
from ullage.domain.events import Event, Notice
from ullage.domain.rewrites import Instructions
from ullage_resources import read_text


class Instructor:
    def __init__(
        self,
        journal: Journal,
        workspace: Workspace,
        roster: Roster,
        registry: ToolRegistry,
        memory: Memory,
    ) -> None:
        self._journal, self._roster = journal, roster
        self._environment = EnvironmentNotes(journal, workspace)
        self._memory = memory
        self._told: list[Notice] = []
        self._room: Room | None = None
        """What the rules were fitted to."""
        self.registry = registry

    async def for_new_turn(self, metered: MeteredModel) -> tuple[Instructions, list[Event]]:
        """The instructions that the turn will have, and the events to store for that."""
        self._environment.start_looking(metered.room)
        instructions, events = await self._updated(metered)
        return instructions, [*events, *await self._environment.for_new_turn()]

    async def _updated(self, metered: MeteredModel) -> tuple[Instructions, list[Event]]:
        context = self._journal.context
        outlook = metered.outlook(context)
        notices = await self.registry.prepare(metered)
        self._room = metered.room
        rules, cuts = self.registry.rules.always(self._room)
        notices += cuts
        notices, self._told = [n for n in notices if n not in self._told], notices
        if self._suits(metered):
            if rules == context.rules:
                return context.instructions, [*notices]
            # New rules are appended, which keeps the cache, unless there is no room for both.
            note = rules_note(rules)
            if not outlook.room.is_short(
                outlook.used_tokens + outlook.calibration.text_tokens(note.text)
            ):
                return context.instructions, [note, *notices]
        instructions = await self._compose(metered, rules)
        return instructions, [instructions, *notices]

    async def refresh(self, metered: MeteredModel) -> None:
        """Before each request: the window or the tools may have changed, or a note be due."""
        rules, cuts = self._journal.context.rules, list[Notice]()
        if metered.room != self._room:
            self._room = metered.room
            rules, cuts = self.registry.rules.always(self._room)
        if rules != self._journal.context.rules or not self._suits(metered):
            fresh = [notice for notice in cuts if notice not in self._told]
            self._told += fresh
            await self._journal.append(await self._compose(metered, rules), *fresh)
        await self.registry.add_notes(metered)
        await self._journal.append(*self._environment.ready())

    def _suits(self, metered: MeteredModel) -> bool:
        current = self._journal.context.instructions
        return (current.tools, current.skills, current.memory_chars) == (
            self.registry.offer(metered),
            self.registry.skills_listed(metered.room),
            self._memory_chars(metered.room),
        )

    def _memory_chars(self, room: Room) -> int:
        return room.memory_chars if self._roster.config.context.memory else 0

    async def _compose(self, metered: MeteredModel, rules: str) -> Instructions:
        memory_chars = self._memory_chars(metered.room)
        role = read_text("prompts/sub_agent.md") if self._journal.log.parent else ""
        system = system_prompt(is_basic=self.registry.is_basic(metered.room))
        return Instructions(
            system=f"{system}\n{role}".strip(),
            rules=rules,
            skills=self.registry.skills_listed(metered.room),
            memory=newest_lines([await self._memory.accepted()], memory_chars)
            if memory_chars
            else "",
            memory_chars=memory_chars,
            tools=self.registry.offer(metered),
        )
