"""Requests that show what change sets did to files, a page at a time, and take parts back."""

from dataclasses import dataclass, field
from typing import Literal

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.tools import ToolOutput
from ullage_daemon.protocol.undo import Standing

# Each is a few milliseconds of the app's time to decode.
FILES_PAGE = 250
ROWS_PAGE = 100

FileStatus = Literal["added", "deleted", "modified", "renamed"]


@dataclass(frozen=True)
class Totals:
    files: int = 0
    added: int = 0
    removed: int = 0
    gaps: list[str] = field(default_factory=list)
    """Why some changes may be missing."""


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: FileStatus
    added: int
    removed: int
    version: str
    """Differs whenever its diff does."""
    old_path: str | None = None
    may_be_the_users: bool = False
    """It changed while only a background command, such as a dev server, was running."""

    @property
    def paths(self) -> list[str]:
        return [self.path, self.old_path] if self.old_path else [self.path]


@dataclass(frozen=True)
class DiffOutline:
    unified_rows: int
    split_rows: int
    last_number: int
    notes: list[str]
    """What the rows don't show, in words for the user."""
    can_revert: bool


@dataclass(frozen=True)
class Cell:
    """One line of one version, without its ending."""

    number: int
    text: str
    marks: list[int] = field(default_factory=list)
    """The start and the end of each run of characters that the other version lacks."""
    ending: str = ""
    """Its name, where that is a difference."""
    is_cut: bool = False


@dataclass(frozen=True)
class Row:
    kind: Literal["hunk", "same", "changed"]
    hunk: int
    old: Cell | None = None
    new: Cell | None = None
    title: str = ""
    can_revert: bool = False
    hidden_lines: int = 0
    """Above a hunk's heading. Those after the last hunk have a heading too, with no title."""


@dataclass(frozen=True)
class CountChanges(Request[Totals]):
    method = "count_changes"
    sets: list[Standing]


@dataclass(frozen=True)
class OpenReview(Request[Totals]):
    """Compare now, and keep the result under a name, in place of any that had it."""

    method = "open_review"
    review: str
    sets: list[Standing]
    is_past: bool
    """A file whose lines have been rewritten since is shown as it was left, not as it is."""


@dataclass(frozen=True)
class CloseReview(Request[None]):
    method = "close_review"
    review: str


@dataclass(frozen=True)
class ListChanged(Request[list[ChangedFile]]):
    method = "list_changed"
    review: str
    offset: int


@dataclass(frozen=True)
class ReadPatch(Request[ToolOutput]):
    """A unified diff that is fit for a model: masked, and without files of secrets."""

    method = "read_patch"
    review: str
    paths: list[str]
    max_chars: int


@dataclass(frozen=True)
class MaskExcerpt(Request[ToolOutput]):
    """Make lines of a file fit for a model. Nothing is left of a file of secrets."""

    method = "mask_excerpt"
    paths: list[str]
    """Its name and any that it had, or none for a text from outside the workspace."""
    text: str


@dataclass(frozen=True)
class FileInReview:
    """Refused once the file's diff is another than the one that the user saw."""

    review: str
    path: str
    version: str


@dataclass(frozen=True)
class OutlineDiff(Request[DiffOutline]):
    method = "outline_diff"
    file: FileInReview
    opened: list[int]
    """A heading's number for each time that more of the lines above it were asked for."""


@dataclass(frozen=True)
class ReadRows(Request[list[Row]]):
    method = "read_rows"
    file: FileInReview
    opened: list[int]
    is_split: bool
    offset: int


@dataclass(frozen=True)
class Revert(Request[str]):
    """Answers with what was reverted, in words."""

    method = "revert"
    file: FileInReview
    hunk: int | None
    """None for the whole file."""
    record_as: str
    """The change set that this makes, so that it can be undone."""
