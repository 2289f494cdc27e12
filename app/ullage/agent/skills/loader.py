"""Reads the skills that were found, and lists them for the model in the room that there is."""

import asyncio
from collections.abc import Sequence
from pathlib import PurePosixPath

from ullage.agent.rules.instruction_files import is_own
from ullage.agent.skills.skill import BrokenSkillError, Skill, parse_skill
from ullage.domain.events import Notice
from ullage.domain.text import shorten
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.workspace import Document
from ullage_resources import read_text

# A shorter description tells the model nothing that the name does not.
_LEAST_DESCRIPTION_CHARS = 24


async def read_skills(documents: list[Document]) -> tuple[dict[str, Skill], list[Notice]]:
    """By name. Of two with one name, the first is used."""
    # A project's link to one of the user's own can't be followed, and need not be.
    own = {_folder_name(document) for document in documents if is_own(document)}
    documents = [d for d in documents if is_own(d) or not d.problem or _folder_name(d) not in own]
    found = await asyncio.to_thread(lambda: [*map(_skill, documents), _init()])
    skills: dict[str, Skill] = {}
    for skill in found:
        if isinstance(skill, Skill):
            skills.setdefault(skill.name, skill)
    return skills, [notice for notice in found if isinstance(notice, Notice)]


def listing(skills: Sequence[Skill], max_chars: int) -> str:
    """A line each. The longest descriptions are cut first, and then the last skills left off."""
    spare_chars = max_chars - sum(len(skill.name) + len(": \n") for skill in skills)
    described: dict[str, str] = {}
    for done, skill in enumerate(sorted(skills, key=lambda skill: len(skill.description))):
        share_chars = spare_chars // (len(skills) - done)
        if share_chars >= min(_LEAST_DESCRIPTION_CHARS, len(skill.description)):
            described[skill.name] = shorten(skill.description, share_chars)
            spare_chars -= len(described[skill.name])
    lines = []
    for skill in skills:
        line = f"{skill.name}: {described[skill.name]}" if skill.name in described else skill.name
        if (max_chars := max_chars - len(line) - 1) < 0:
            break
        lines.append(line)
    return "\n".join(lines)


def _folder_name(document: Document) -> str:
    return PurePosixPath(document.name).parent.name


def _skill(document: Document) -> Skill | Notice:
    if document.problem:
        message = f"{document.problem} The skill is not used."
        if " is a link " in document.problem:
            message += " To use one from elsewhere, link its folder in ~/.agents/skills."
        return Notice(kind="skill", message=message)
    try:
        if document.truncated:
            raise BrokenSkillError(
                f"it is over {READ_MAX_BYTES:,} bytes. Move parts to other files"
            )
        return parse_skill(document.name, document.text, is_own=is_own(document))
    except BrokenSkillError as error:
        return Notice(kind="skill", message=f"The skill {document.name} is not used: {error}.")


def _init() -> Skill:
    purpose = "draft an AGENTS.md with this project's rules"
    return Skill("init", purpose, read_text("prompts/init.md"), for_model=False)
