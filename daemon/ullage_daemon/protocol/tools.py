"""Requests that carry out the model's tools, and what comes back from them."""

from dataclasses import field
from typing import Literal

from ullage_daemon import limits
from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import Access, Denial, NamedPaths
from ullage_daemon.protocol.seen_files import SeenFile


@record
class MediaFile:
    """An image or a PDF. The app converts it, since that takes a library."""

    media_type: str
    size_bytes: int
    version: str
    """An id that changes whenever the file or its content does."""


CommandState = Literal["running", "exited", "finished"]
"""A command has exited when its shell has, and is finished when all that it started is gone too."""


@record
class ToolOutput:
    """A tool's answer. `text` is for the model as it stands, and within the request's cap.

    A failure that the model can act on is an output with `is_error`, never a protocol error.
    """

    text: str
    is_error: bool = False
    truncated: bool = False
    image_type: str | None = None
    image_base64: str | None = None
    diff: str | None = None
    """A unified diff of the change, for the user."""
    digest: str | None = None
    """Names the content that the request found or left. Give it back as `expected_digest`."""
    seen: tuple[SeenFile, ...] = ()
    """What this answer lets the model know of each file."""
    media: MediaFile | None = None
    exit_code: int | None = None
    command_id: int | None = None
    """The id of the command whose output this is, for `Reprint`."""
    command_state: CommandState | None = None
    """That command's state, as `text` reports it."""
    denial: Denial | None = None
    """What the command needs that the sandbox withheld."""
    is_checking: bool = False
    """A language server has yet to report on a change. `TakeEditErrors` fetches what it finds."""
    notices: tuple[str, ...] = ()
    """What the user should know, and the model need not."""


@record(kw_only=True)
class ToolRequest(Request[ToolOutput]):
    max_bytes: int = limits.READ_MAX_BYTES
    """The cap on the answer's text. A tool's own limit may be lower."""


@record(kw_only=True)
class PathRequest(ToolRequest):
    path: str


@record(kw_only=True)
class PageRequest(ToolRequest):
    offset: int = 1
    """The first line, counted from 1."""
    limit: int | None = None
    byte: int = 0
    """Where to start inside the first line, for a line longer than one page."""


@record(kw_only=True)
class ReadFile(PathRequest, PageRequest):
    method = "read_file"


@record(kw_only=True)
class PageText(PageRequest):
    """A page of text that the app got out of a file. Only the daemon knows all there is to mask."""

    method = "page_text"
    text: str


@record
class MaskExcerpt(Request[ToolOutput]):
    """Make lines of a file fit for a model. Nothing is left of a file of secrets."""

    method = "mask_excerpt"
    paths: list[str]
    """The file's name and its earlier names. It is empty for text from outside the workspace."""
    text: str


@record
class ReadBytes(Request[str]):
    """The next piece of a `MediaFile`, in base64. It is not masked, so it is not for the model."""

    method = "read_bytes"
    path: str
    offset: int


@record(kw_only=True)
class ChangeRequest(ToolRequest):
    change_set: str
    """The name under which this change can be undone."""
    seen: tuple[SeenFile, ...] | None = None
    """A file is replaced only if these say that all of it was seen. None leaves out that check."""
    expected_digest: str | None = None
    """Refuse the change if the files have another digest."""
    preview: bool = False
    """Change nothing: return the diff, and the digest of the files as they are."""
    check_for: str = ""
    """The conversation that is told of the errors that the change introduces, if any is."""
    servers_json: str = "{}"
    """The user's `[language_servers]`. It is passed as JSON, since options have no fixed shape."""


@record(kw_only=True)
class WriteFile(PathRequest, ChangeRequest):
    method = "write_file"
    content: str
    line_ends: Literal["lf", "crlf"] | None = None
    """The line ends to write. None keeps those that the file has."""


@record(kw_only=True)
class Edit:
    old_text: str
    new_text: str
    replace_all: bool = False
    expected_count: int | None = None
    """Replace every match, but only if there are this many."""


@record(kw_only=True)
class EditFile(PathRequest, ChangeRequest, Edit):
    method = "edit_file"
    further: tuple[Edit, ...] = ()
    """More edits, each made on the result of the one before. Either all are made or none."""


@record(kw_only=True)
class PatchHunk:
    """Whole lines to replace. Both texts include the lines of context."""

    old_text: str
    new_text: str
    anchors: tuple[str, ...] = ()
    """Lines that come before the hunk in the file, in this order."""
    at_end: bool = False


@record(kw_only=True)
class FilePatch:
    action: Literal["add", "update", "delete"]
    path: str
    """The path as the patch gives it, with its links unresolved."""
    content: str = ""
    """The content of an added file."""
    hunks: tuple[PatchHunk, ...] = ()
    move_to: str | None = None


@record(kw_only=True)
class ApplyPatch(ChangeRequest):
    method = "apply_patch"
    files: tuple[FilePatch, ...]
    permitted: tuple[str, ...]
    """The resolved paths that the permissions judged. No other is touched."""


@record(kw_only=True)
class Terminal(ToolRequest):
    method = "terminal"
    command: str
    change_set: str
    sandboxed: bool
    cwd: str = "."
    network: bool = False
    """Let a sandboxed command reach every public host."""
    grants: tuple[Access, ...] = ()
    named_paths: NamedPaths = field(default_factory=NamedPaths)
    """If the sandbox withholds one of these, the answer is a denial and nothing is run."""
    background: bool = False
    interactive: bool = False
    """Run it in the background, on a pseudo-terminal that `ReadTerminal` can type into."""
    timeout_s: float | None = None


@record(kw_only=True)
class ReadTerminal(ToolRequest):
    """Type into a background command, wait, stop it and read it: each if asked, in that order."""

    method = "read_terminal"
    id: int
    offset: int | None = None
    """The first byte to read; None goes on from where the last read ended."""
    stop: bool = False
    input: str = ""
    wait_s: float | None = None
    """The longest wait for the command's exit, or for `until`."""
    until: str = ""
    """Text to wait for in the output."""
    change_set: str | None = None
    """The name under which the changes made during this request can be undone."""


@record(kw_only=True)
class Reprint(ToolRequest):
    """A command's latest answer once more, cut to another size. Nothing runs again."""

    method = "reprint"
    id: int


@record(kw_only=True)
class Ripgrep(PathRequest):
    method = "ripgrep"
    pattern: str | None = None
    """Without a pattern, the request lists files."""
    path: str = "."
    glob: str | None = None
    offset: int = 0
    """How many results to skip."""
    limit: int | None = None
    before: int = 0
    """`before` and `after` count lines of context around each match."""
    after: int = 0
    ignore_case: bool = False
    multiline: bool = False
    """A match may span lines, and `.` matches a line break."""
    literal: bool = False
    file_type: str | None = None
    """One of ripgrep's names for a language, such as `py`."""
    output: Literal["lines", "names", "counts"] = "lines"
    include_secrets: bool = False
    """Also search files that usually hold secrets."""


@record
class BackgroundCommand:
    """A command that is still running after its call returned."""

    id: int
    command: str
    cwd: str = "."
    """Where it started: from the workspace's root if that is inside, and otherwise in full."""
    sandboxed: bool = False
    network: bool = False
    interactive: bool = False
    addresses: tuple[str, ...] = ()
    """Where a browser on the daemon's machine reaches it, if it is a dev server."""


@record
class CommandExit:
    """A background command has exited, or what it left running has ended."""

    id: int
    state: CommandState
    text: str
    """For the model: the command, its status and its last lines."""
