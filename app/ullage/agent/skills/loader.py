"""Parses SKILL.md files, in the Agent Skills format, and lists the skills for the model."""

import asyncio
import posixpath
import re
from collections.abc import Sequence
from functools import cache
from pathlib import PurePosixPath

from ullage.agent.rules.front_matter import BrokenFileError, read_front_matter, whole_text
from ullage.agent.rules.instruction_files import is_user_file
from ullage.domain.events import Notice
from ullage.domain.sub_agents import NamedAgent
from ullage.domain.text import shorten
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.workspace import Document
from ullage_resources import read_text

# These two limits are set by the Agent Skills format.
_NAME_CHARS = 64
_DESCRIPTION_CHARS = 1_024

NAME = re.compile(rf"\w[\w.:-]{{0,{_NAME_CHARS - 1}}}")
# A shorter description tells the model nothing that the name does not.
_LEAST_DESCRIPTION_CHARS = 24


@record
class Skill:
    name: str
    description: str
    body: str
    folder: str = ""
    """The path is relative to the workspace or, for a user's own skill, absolute and local."""
    is_own: bool = False
    argument_hint: str = ""
    for_model: bool = True
    for_user: bool = True


def parse_skill(path: str, text: str, *, is_own: bool) -> Skill:
    """Parse a SKILL.md. No field grants anything: `allowed-tools` and `hooks` are never read."""
    if not (fields := read_front_matter(text)).is_present:
        raise BrokenFileError("it must start with front matter, between two lines of ---")
    folder = posixpath.dirname(path)
    names = (fields.text("name"), "-".join(posixpath.basename(folder).split()))
    if (name := next(filter(NAME.fullmatch, names), None)) is None:
        raise BrokenFileError(f"its name must be up to {_NAME_CHARS} letters, digits and hyphens")
    if not (description := shorten(fields.text("description"), _DESCRIPTION_CHARS)):
        raise BrokenFileError("its front matter has no description")
    return Skill(
        name=name.lower(),
        description=description,
        body=fields.body,
        folder=folder,
        is_own=is_own,
        argument_hint=shorten(fields.text("argument-hint"), _NAME_CHARS),
        for_model=fields.text("disable-model-invocation").lower() not in ("true", "yes"),
        for_user=fields.text("user-invocable").lower() not in ("false", "no"),
    )


async def read_skills(documents: list[Document]) -> tuple[dict[str, Skill], list[Notice]]:
    """Return the skills by name, and notices of broken ones. If names clash, the first wins."""
    # A project's link to one of the user's own can't be followed, and need not be.
    own = {_folder_name(document) for document in documents if is_user_file(document)}
    documents = [
        d for d in documents if is_user_file(d) or not d.problem or _folder_name(d) not in own
    ]
    parsed = await asyncio.to_thread(lambda: [*map(_skill, documents)]) if documents else []
    found = [*parsed, *_built_in()]
    skills: dict[str, Skill] = {}
    for skill in found:
        if isinstance(skill, Skill):
            skills.setdefault(skill.name, skill)
    return skills, [notice for notice in found if isinstance(notice, Notice)]


def listing(skills: Sequence[Skill | NamedAgent], max_chars: int) -> str:
    """List one a line. To fit, long descriptions are cut, and then the last ones are left off."""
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
        return parse_skill(document.name, whole_text(document), is_own=is_user_file(document))
    except BrokenFileError as error:
        return Notice(kind="skill", message=f"The skill {document.name} is not used: {error}.")


@cache
def _built_in() -> tuple[Skill, ...]:
    purposes = {
        "init": "draft an AGENTS.md with this project's rules",
        "review": "have the model look for bugs in your uncommitted changes, or in what you name",
    }
    return tuple(
        Skill(name, purpose, read_text(f"prompts/{name}.md"), for_model=False)
        for name, purpose in purposes.items()
    )
