"""Requests that show the project's files to the user. Their answers are not masked."""

from typing import Literal

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record


@record
class FolderListing:
    names: list[str]
    """Folders come first, and their names end in `/`."""
    total: int
    version: str


@record
class ListFolder(Request[FolderListing | None]):
    """List a folder's first `limit` entries. The answer is None if it is at `known_version`."""

    method = "list_folder"
    path: str
    limit: int
    known_version: str = ""


@record(kw_only=True)
class FilePart:
    """A file as the viewer shows it. A large text is divided into parts, between lines."""

    kind: Literal["text", "binary"]
    size_bytes: int
    version: str
    text: str = ""
    """Every line end in it is a line feed."""
    first_line: int = 1
    total_lines: int = 0
    index: int = 0
    total_parts: int = 1


@record
class ViewFile(Request[FilePart | None]):
    """Read the part that has `line`, or else part `index`. None if it is at `known_version`."""

    method = "view_file"
    path: str
    index: int = 0
    line: int | None = None
    known_version: str = ""


@record
class FindPart(Request[int | None]):
    """The nearest part after part `index` that has the text in any case, wrapping round."""

    method = "find_part"
    path: str
    text: str
    index: int
    backwards: bool


@record
class LocateFile(Request[list[str]]):
    """The files that a name in a reply may mean. `recent` has paths to prefer, the best first."""

    method = "locate_file"
    name: str
    recent: list[str]
