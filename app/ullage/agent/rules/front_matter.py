"""Reads the YAML that a skill, a command, an agent or a file of rules may start with."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache

from ullage.domain.text import fix_surrogates
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.workspace import Document

# This is several times what the formats' fields come to, and parses in a few milliseconds.
_FRONT_MATTER_CHARS = 16_384
# The YAML parser's time grows with the square of the brackets' nesting.
_MOST_BRACKETS = 200

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(r"^([\w-]+:[ \t]+)([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_GLOB_ITEM = re.compile(r"^([ \t]*- +)([*{!].*)", re.MULTILINE)
_ITEM = re.compile(r"(?:[^,{(]|\{[^{}]*\}|\([^()]*\)|[{(])+")


class BrokenFileError(Exception):
    """The message is a clause that says what is wrong with the file."""


@record
class FrontMatter:
    fields: Mapping[str, object]
    """The keys are in lower case."""
    body: str
    is_present: bool = True

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        if isinstance(value, list):  # As `argument-hint: [file]` is.
            value = " ".join(f"[{item}]" for item in value if isinstance(item, str))
        return fix_surrogates(value) if isinstance(value, str) else ""

    def items(self, key: str) -> list[str]:
        """Read a list, or a text whose commas part its items, except those inside brackets."""
        if not isinstance(value := self.fields.get(key), list):
            text = self.text(key).strip()
            value = _ITEM.findall(text[1:-1] if text[:1] + text[-1:] == "[]" else text)
        items = (item.strip().strip("\"'") for item in value if isinstance(item, str))
        return [fix_surrogates(item) for item in items if item]


def whole_text(document: Document) -> str:
    """The text of a file that is of no use unless all of it could be read."""
    if document.problem:
        raise BrokenFileError(document.problem.replace(document.name, "it", 1).rstrip("."))
    if document.truncated:
        raise BrokenFileError(f"it is over {READ_MAX_BYTES:,} bytes. Move parts to other files")
    return document.text


def read_front_matter(text: str) -> FrontMatter:
    text = text.replace("\r\n", "\n")
    if (match := _FRONT_MATTER.match(text, endpos=_FRONT_MATTER_CHARS)) is None:
        return FrontMatter({}, text.strip(), is_present=False)
    if match[1].count("[") + match[1].count("{") > _MOST_BRACKETS:
        raise BrokenFileError(f"its front matter has over {_MOST_BRACKETS} brackets")
    return FrontMatter(_fields(match[1]), text[match.end() :].strip())


@lru_cache(maxsize=1024)
def _fields(front_matter: str) -> dict[str, object]:
    import yaml  # Only those who have such a file pay for it.

    def quote(match: re.Match[str]) -> str:
        return match[1] + json.dumps(match[2].strip(), ensure_ascii=False)

    # Other agents take `description: Use when: ...` and `- *.py`, which YAML won't.
    quoted = _GLOB_ITEM.sub(quote, _PLAIN_VALUE.sub(quote, front_matter))
    for text in (front_matter, quoted):
        try:
            fields = yaml.load(text, yaml.BaseLoader) or {}  # It makes only text, lists and tables.
        except (yaml.YAMLError, RecursionError, ValueError):
            continue
        if isinstance(fields, dict):
            return {key.lower(): value for key, value in fields.items()}
    raise BrokenFileError("its front matter is not YAML with keys and values")
