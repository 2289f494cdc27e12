"""Puts a skill before the model, when the model calls for it or the user types its name."""

import asyncio
import posixpath
from pathlib import Path

from ullage.agent.metered_model import MeteredModel
from ullage.agent.project import Project
from ullage.agent.rules.instruction_files import read_document
from ullage.agent.skills.loader import Skill, listing, read_skills
from ullage.agent.state import ConversationState
from ullage.agent.tools.output_budget import OutputBudget, Resizable
from ullage.context.persistent_notes import SKILL, SKILL_HEADING
from ullage.context.window_budget import WindowBudget
from ullage.context.wording import skill_elsewhere_note
from ullage.domain.errors import ToolError
from ullage.domain.events import Notice
from ullage.domain.locations import is_remote
from ullage.domain.messages import Note
from ullage.domain.text import first_word
from ullage_daemon.limits import CHANGE_MAX_BYTES
from ullage_daemon.protocol.file_finder import FileFinder
from ullage_daemon.protocol.workspace import Document


class Skills:
    """One conversation's skills."""

    def __init__(self, state: ConversationState, project: Project) -> None:
        self._state, self._project = state, project
        self._skills: dict[str, Skill] = {}
        self._listings: dict[int, str] = {}

    @property
    def has_any(self) -> bool:
        """Whether there is one besides Ullage's own."""
        return any(skill.folder for skill in self._skills.values())

    async def prepare(self, metered: MeteredModel, documents: list[Document]) -> list[Notice]:
        self._skills, notices = await read_skills(documents)
        self._listings.clear()
        if left_off := len(self._for_model) - len(self.listed(metered.room).splitlines()):
            message = (
                f"This window has no room to list {left_off} of the skills for the model. "
                "Each still works as a slash command."
            )
            notices.append(Notice(kind="skill", message=message))
        return notices

    def listed(self, room: WindowBudget) -> str:
        if room.skills_chars not in self._listings:
            self._listings[room.skills_chars] = listing(self._for_model, room.skills_chars)
        return self._listings[room.skills_chars]

    async def load(self, name: str, file: str) -> str:
        """Return a skill's instructions, or a file in its folder, for the `skill` tool."""
        if (skill := self._skills.get(name.lower().lstrip("/"))) is None:
            names = ", ".join(skill.name for skill in self._for_model) or "none"
            raise ToolError(f"There is no skill {name[:80]!r}. There are: {names}.")
        if not file:
            if not skill.for_model and skill.name not in self._in_use:
                raise ToolError(f"Only the user can start that skill, with /{skill.name}.")
            return self._text(skill)
        if not skill.is_own:  # Through the daemon, and under the permissions, like any other file.
            raise ToolError(f"Use read_file on {posixpath.join(skill.folder, file)}.")
        secrets = list(self._project.secrets())
        return await asyncio.to_thread(_read_skill_file, Path(skill.folder), file, secrets)

    async def answer(self, command: str, metered: MeteredModel) -> None:
        """Follow a message that starts with a skill's name by that skill."""
        state, (word, arguments) = self._state, first_word(command)
        skill = self._skills.get(word[1:])
        # A sub-agent's messages are written by a model, so they can start only a model's skills.
        if skill and (skill.for_model if state.log.parent else skill.for_user):
            text = self._text(skill).replace("$ARGUMENTS", arguments)
            # The skill gets this much however full the window is, because room is made next.
            max_tokens = max(metered.results_tokens(state.context), metered.room.reply_tokens)
            budget = OutputBudget(max_tokens, metered.calibration)
            page = await budget.fitted(Resizable.of_text(text, 0, budget.max_bytes))
            text = f"The user's {word} means this:\n{page.text}"
            await state.append(Note(text=text, topic=SKILL + skill.name if skill.folder else None))

    async def release_surplus(self, room: WindowBudget) -> None:
        """Keep the newest skills in the prompt, and replace those that don't fit by a reminder."""
        room_chars = room.persistent_chars
        for name, text in reversed(self._in_use.items()):
            reminder = skill_elsewhere_note(name, SKILL + name)
            if text == reminder.text:
                continue
            if len(text) <= room_chars:
                room_chars -= len(text)
            else:
                await self._state.append(reminder)

    @property
    def _in_use(self) -> dict[str, str]:
        return self._state.context.persistent.texts(SKILL)

    @property
    def _for_model(self) -> list[Skill]:
        return [skill for skill in self._skills.values() if skill.for_model]

    def _text(self, skill: Skill) -> str:
        if not skill.folder:
            return skill.body
        where = f"are in {skill.folder}"
        if skill.is_own:
            where = "are read with the skill tool's `file`"
            if not is_remote(self._project.location):
                where += f", and run from {skill.folder}"
        return f"{SKILL_HEADING}{skill.name}. Its other files {where}]\n{skill.body}"


def _read_skill_file(folder: Path, name: str, secrets: list[str]) -> str:
    """Read a file of one of the user's own skills, or list a folder of it."""
    try:
        folder = folder.resolve()
        path = (folder / name).resolve()
        is_folder = path.is_dir()
    except (OSError, ValueError, RuntimeError) as error:
        raise ToolError(f"That path can't be followed: {error}.") from error
    # Keys are kept in hidden files, such as .env.
    if not path.is_relative_to(folder) or any(p[0] == "." for p in path.relative_to(folder).parts):
        raise ToolError("That is outside the skill's folder, or hidden. Use read_file, which asks.")
    if is_folder:
        return "\n".join(each.name for each in FileFinder().find(path, "*"))
    document = read_document(path, CHANGE_MAX_BYTES, secrets)
    if document.problem:
        raise ToolError(document.problem)
    return document.text
