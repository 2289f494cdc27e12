"""Requests that show what change sets did to files, a page at a time, and take parts back."""

from dataclasses import field
from typing import Literal

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.tools import ToolOutput
from ullage_daemon.protocol.undo import ChangeSetState

# A page of either size takes the app a few milliseconds to decode.
FILES_PAGE = 250
ROWS_PAGE = 100

FileStatus = Literal["added", "deleted", "modified", "renamed"]


@record
class Totals:
    files: int = 0
    added: int = 0
    removed: int = 0
    gaps: list[str] = field(default_factory=list)
    """Why some changes may be missing."""


@record
class ChangedFile:
    path: str
    status: FileStatus
    added: int
    removed: int
    version: str
    """An id that changes whenever the file's diff does."""
    old_path: str | None = None
    may_be_the_users: bool = False
    """It changed while only a background command, such as a dev server, was running."""
    unified_rows: int = 0
    split_rows: int = 0

    @property
    def paths(self) -> list[str]:
        return [self.path, self.old_path] if self.old_path else [self.path]


@record
class DiffOutline:
    unified_rows: int
    split_rows: int
    last_number: int
    notes: list[str]
    """What the rows don't show, in words for the user."""
    can_revert: bool


@record
class Cell:
    """One line of one version, without its ending."""

    number: int
    text: str
    marks: list[int] = field(default_factory=list)
    """The start and the end of each run of characters that the other version lacks."""
    ending: str = ""
    """The name of the line's ending, such as "CRLF", if the two versions differ in that."""
    is_cut: bool = False


@record
class Row:
    kind: Literal["hunk", "same", "changed"]
    hunk: int
    old: Cell | None = None
    new: Cell | None = None
    title: str = ""
    can_revert: bool = False
    hidden_lines: int = 0
    """The lines hidden above this heading. Those after the last hunk get an untitled heading."""


@record
class CountChanges(Request[Totals]):
    method = "count_changes"
    sets: list[ChangeSetState]


@record
class OpenReview(Request[Totals]):
    """Compare now, and keep the result under a name, in place of any that had it."""

    method = "open_review"
    review: str
    sets: list[ChangeSetState] | None
    """With None, the working tree is compared with the last commit."""
    is_past: bool
    """A file whose lines have been rewritten since is shown as it was left, not as it is."""


@record
class CloseReview(Request[None]):
    method = "close_review"
    review: str


@record
class ListChanged(Request[list[ChangedFile]]):
    method = "list_changed"
    review: str
    offset: int


@record
class ReadPatch(Request[ToolOutput]):
    """A unified diff that is fit for a model: masked, and without files of secrets."""

    method = "read_patch"
    review: str
    paths: list[str]
    max_chars: int


@record
class FileInReview:
    """Names a file in a review. It is refused once the diff is not the one that was shown."""

    review: str
    path: str
    version: str


@record
class OutlineDiff(Request[DiffOutline]):
    method = "outline_diff"
    file: FileInReview
    opened: list[int]
    """A heading's number, repeated for each time that the user expanded the lines above it."""


@record
class ReadRows(Request[list[Row]]):
    method = "read_rows"
    file: FileInReview
    opened: list[int]
    is_split: bool
    offset: int


@record
class FingerprintLine(Request[list[int]]):
    """Answers with what `FindLine` needs to find a line again."""

    method = "fingerprint_line"
    file: FileInReview
    is_old: bool
    number: int


@record
class FindLine(Request[int | None]):
    """Answers with the number that a line has now, unless it is gone."""

    method = "find_line"
    file: FileInReview
    is_old: bool
    number: int
    fingerprint: list[int]


@record
class Revert(Request[str]):
    """Revert a file or one of its hunks. Answers with what was reverted, in words."""

    method = "revert"
    file: FileInReview
    hunk: int | None
    """The hunk to revert, or None for the whole file."""
    record_as: str
    """The change set that this makes, so that it can be undone."""
