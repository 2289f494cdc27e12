"""Parses SKILL.md files, in the Agent Skills format, and lists the skills for the model."""

import asyncio
import json
import posixpath
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import PurePosixPath

from ullage.agent.rules.instruction_files import is_user_file
from ullage.domain.events import Notice
from ullage.domain.text import fix_surrogates, shorten
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.workspace import Document
from ullage_resources import read_text

# These two limits are set by the Agent Skills format.
_NAME_CHARS = 64
_DESCRIPTION_CHARS = 1_024

# This is several times what the format's fields come to, and parses in a few milliseconds.
_FRONT_MATTER_CHARS = 16_384
# The YAML parser's time grows with the square of the brackets' nesting.
_MOST_BRACKETS = 200

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(r"^([\w-]+:[ \t]+)([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_NAME = re.compile(rf"\w[\w.:-]{{0,{_NAME_CHARS - 1}}}")
# A shorter description tells the model nothing that the name does not.
_LEAST_DESCRIPTION_CHARS = 24


class BrokenSkillError(Exception):
    """The message says what is wrong with the file."""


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
    text = text.replace("\r\n", "\n")
    if (match := _FRONT_MATTER.match(text, endpos=_FRONT_MATTER_CHARS)) is None:
        raise BrokenSkillError("it must start with front matter, between two lines of ---")
    if match[1].count("[") + match[1].count("{") > _MOST_BRACKETS:
        raise BrokenSkillError(f"its front matter has over {_MOST_BRACKETS} brackets")
    fields, folder = _fields(match[1]), posixpath.dirname(path)
    names = (fields.get("name", ""), "-".join(posixpath.basename(folder).split()))
    if (name := next(filter(_NAME.fullmatch, names), None)) is None:
        raise BrokenSkillError(f"its name must be up to {_NAME_CHARS} letters, digits and hyphens")
    if not (description := shorten(fields.get("description", ""), _DESCRIPTION_CHARS)):
        raise BrokenSkillError("its front matter has no description")
    return Skill(
        name=name.lower(),
        description=description,
        body=text[match.end() :].strip(),
        folder=folder,
        is_own=is_own,
        argument_hint=shorten(fields.get("argument-hint", ""), _NAME_CHARS),
        for_model=fields.get("disable-model-invocation", "").lower() not in ("true", "yes"),
        for_user=fields.get("user-invocable", "").lower() not in ("false", "no"),
    )


@lru_cache(maxsize=1024)
def _fields(front_matter: str) -> dict[str, str]:
    import yaml  # Only those who have a skill pay for it.

    # Other agents take `description: Use when: ...` and `argument-hint: [a] [b]`, which YAML won't.
    quoted = _PLAIN_VALUE.sub(
        lambda m: m[1] + json.dumps(m[2].strip(), ensure_ascii=False), front_matter
    )
    for text in (front_matter, quoted):
        try:
            fields = yaml.load(text, yaml.BaseLoader)  # It makes only text, lists and tables.
        except (yaml.YAMLError, RecursionError, ValueError):
            continue
        if isinstance(fields, dict):
            return {key.lower(): _as_text(value) for key, value in fields.items()}
    raise BrokenSkillError("its front matter is not YAML with a name and a description")


def _as_text(value: object) -> str:
    if isinstance(value, list):  # As `argument-hint: [file]` is.
        value = " ".join(f"[{item}]" for item in value if isinstance(item, str))
    return fix_surrogates(value) if isinstance(value, str) else ""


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


def listing(skills: Sequence[Skill], max_chars: int) -> str:
    """List a skill a line. To fit, long descriptions are cut, and then the last skills left off."""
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
        return parse_skill(document.name, document.text, is_own=is_user_file(document))
    except BrokenSkillError as error:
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
