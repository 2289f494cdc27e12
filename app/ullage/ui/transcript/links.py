"""Decides what an address or a piece of text leads to: the web, a file, or nothing."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote

_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
_MAIL_FIELD = re.compile(r"(to|cc|bcc|subject|body)=[^?]*$", re.IGNORECASE)
_ELSEWHERE = re.compile(r"[a-z][a-z\d+.-]+:|[/\\]{2}|www\.", re.IGNORECASE)
_FILE_SCHEME = re.compile(r"^file://(?:localhost)?(?:/(?=[a-z]:)|(?=/))", re.IGNORECASE)
_PLACE = re.compile(r"(?::|#L)(\d{1,9})(?:[-:CL]{1,2}\d+){0,3}$|#[^#]*$")
_URL_CHAR = r'[^\s<>"()`\u2018-\u201f\u3000-\u303f\uff00-\uff65]'  # CJK punctuation ends it.
# On Windows a path may have a drive and backslashes. Elsewhere a backslash begins an escape.
_DRIVE, _SEPARATORS = (r"(?:[A-Za-z]:(?=[/\\]))?", r"/\\") if os.name == "nt" else ("", "/")
_PATH_CHAR = rf"[\w.~@+{_SEPARATORS}-]"
_IN_TEXT = re.compile(
    rf"(?P<web>https?://(?:{_URL_CHAR}|\({_URL_CHAR}*\))+(?<![.,;:!?\]']))"
    r"""|(?<=File\ ")(?P<traced>[^"<\n]{1,300})(?=",\ line\ (?P<traced_line>\d{1,9}))"""
    rf"|(?<!{_PATH_CHAR})(?P<path>{_DRIVE}{_PATH_CHAR}{{1,300}}"
    rf"\.(?P<suffix>[A-Za-z][A-Za-z\d]{{0,9}}))(?![\w({_SEPARATORS}])"
    r"(?:(?::|#L)(?P<line>\d{1,9})(?:[-:]L?\d+)?)?",
    re.ASCII,  # Chinese and Japanese put no space between a name and the words around it.
)
_ANY_SCRIPT = re.compile(_IN_TEXT.pattern)
# Only the suffix tells a file's name from `self.name` or `example.com:80`.
_SUFFIXES = re.compile(
    r"pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|rs|go|java|kts?|swift|[ch](pp)?|cc|cs|rb|php|exs?|lua|sh"
    r"|ps1|sql|dart|scala|zig|html|[sq]?css|qss|mdx?|rst|txt|csv|jsonl?|toml|ya?ml|xml|ini|cfg|lock"
)


class FileReference(NamedTuple):
    path: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    @property
    def address(self) -> str:
        return quote(self.path) + (f"#L{self.line}" if self.line else "")


def is_web(address: str) -> bool:
    return _WEB.match(address) is not None


def safe_to_open(address: str) -> str:
    """Drop all but a mail link's usual fields, as some mail programs attach a file it names."""
    start, _, query = address.partition("?")
    if not start.lower().startswith("mailto:"):
        return address
    fields = "&".join(filter(_MAIL_FIELD.match, query.split("&")))
    return f"{start}?{fields}" if fields else start


def file_at(address: str) -> FileReference | None:
    """The file on this machine that a link's address names, if it names one."""
    address = _FILE_SCHEME.sub("", address)
    place = _PLACE.search(address)
    path = unquote(address[: place.start()] if place else address)
    if not path or "\0" in path or _ELSEWHERE.match(path):
        return None
    return FileReference(path, int(place[1]) if place and place[1] else None)


def is_openable(address: str) -> bool:
    return is_web(address) or file_at(address) is not None


def links_in(text: str, *, is_code: bool) -> Iterator[tuple[int, int, str]]:
    """The start, the end and the address of each link that is written out in `text`.

    In prose a file needs a folder or a line, or else Node.js would be one.
    """
    for found in (_ANY_SCRIPT if is_code else _IN_TEXT).finditer(text):
        path, line = found["path"] or found["traced"], found["line"] or found["traced_line"]
        if found["web"]:
            yield *found.span(), found["web"]
        elif found["traced"] or _is_file(path, found["suffix"], bool(line), is_code=is_code):
            yield *found.span(), FileReference(path, int(line) if line else None).address


def _is_file(path: str, suffix: str, has_line: bool, *, is_code: bool) -> bool:
    has_folder = "/" in path or "\\" in path
    signs = [has_folder, has_line, is_code]
    needed = 1 if _SUFFIXES.fullmatch(suffix.lower()) else 2 if has_folder else len(signs) + 1
    return sum(signs) >= needed and not _ELSEWHERE.match(path)
