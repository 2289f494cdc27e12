"""Reads one SKILL.md, in the Agent Skills format."""

import json
import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache

from ullage.domain.text import shorten

# The format's own limits.
_NAME_CHARS = 64
_DESCRIPTION_CHARS = 1_024

# Several times what the format's fields come to, and parsed in a few milliseconds.
_FRONT_MATTER_CHARS = 16_384
# The YAML parser's time grows with the square of their nesting.
_MOST_BRACKETS = 200

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(r"^([\w-]+:[ \t]+)([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_NAME = re.compile(rf"\w[\w.:-]{{0,{_NAME_CHARS - 1}}}")


class BrokenSkillError(Exception):
    """The message says what is wrong with the file."""


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: str = ""
    """From the workspace's root or, for one of the user's own, absolute and on this machine."""
    is_own: bool = False
    argument_hint: str = ""
    for_model: bool = True
    for_user: bool = True


def parse_skill(path: str, text: str, *, is_own: bool) -> Skill:
    """No field grants anything: `allowed-tools`, `hooks` and the like are never read."""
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
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
