"""The rules that the user and a project set for models."""

import posixpath
from collections.abc import Collection, Iterable
from itertools import groupby

from ullage.agent.fixed_prompt import least_instructions
from ullage.agent.project import Project
from ullage.agent.rules.imports import with_imports
from ullage.agent.state import ConversationState
from ullage.context.rules_text import rules_text
from ullage.context.window_budget import WindowBudget
from ullage.context.wording import folder_rules_note, rules_elsewhere_note
from ullage.domain.events import Event, Notice
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.workspace import RULES_FILES, Document, ReadDocuments

_TOPIC = "rules:"


class Rules:
    """Those that are always sent, and those of inner folders, which join once worked under."""

    def __init__(self, state: ConversationState, project: Project) -> None:
        self._state, self._project = state, project
        self._always: list[Document] = []
        self._to_read: dict[str, None] = {}
        self._read: set[str] = set()
        self._told: set[Notice] = set()

    async def begin_turn(self, found: list[Document]) -> list[Notice]:
        self._read.clear()
        self.visit(self._joined())  # They may have been edited since.
        self._always, notices = await self._chosen(found, ())
        return notices

    def always(self, room: WindowBudget) -> tuple[str, list[Notice]]:
        return rules_text(self._always, room, least_instructions(room))

    def visit(self, folders: Iterable[str]) -> None:
        self._to_read |= {folder: None for folder in folders if folder not in self._read}

    async def join(self, room: WindowBudget) -> None:
        """Store the rules of the folders that have been visited, unless the model has them."""
        for folder in list(self._to_read):
            await self._join(folder, room)

    async def _join(self, folder: str, room: WindowBudget) -> None:
        request = ReadDocuments([f"{folder}/{name}" for name in RULES_FILES], READ_MAX_BYTES)
        found = await self._project.executor.call(request)
        documents, notices = await self._chosen(found, [each.name for each in self._always])
        del self._to_read[folder]
        self._read.add(folder)

        joined, topic = self._joined(), _TOPIC + folder
        earlier = joined.pop(folder, None)
        text, cuts = rules_text(documents, room, least_instructions(room))
        note = folder_rules_note(folder, text, topic)
        if documents and sum(map(len, [note.text, *joined.values()])) > room.standing_chars:
            name = documents[0].name
            note = rules_elsewhere_note(name, topic)
            message = f"There is no room to keep {name} in view, so the model is told to read it."
            cuts = [Notice(kind="rules", message=message)]
        events: list[Event] = [notice for notice in notices + cuts if notice not in self._told]
        self._told.update(notices, cuts)
        if note.text != earlier and (documents or earlier):
            events.append(note)
        await self._state.append(*events)

    def _joined(self) -> dict[str, str]:
        return self._state.context.standing.texts(_TOPIC)

    async def _chosen(
        self, found: list[Document], known: Collection[str]
    ) -> tuple[list[Document], list[Notice]]:
        """Of each folder's files the first that has any text, with those that it imports."""
        chosen, notices = [], []
        for _, documents in groupby(found, lambda document: posixpath.dirname(document.name)):
            for document in documents:
                if problem := document.problem:
                    notices.append(
                        Notice(kind="rules", message=f"{problem} Its rules are not used.")
                    )
                if document.text.strip():
                    chosen.append(document)
                    break
        if any("@" in document.text for document in chosen):
            chosen = await with_imports(chosen, self._project, known)
        return chosen, notices
