"""Requests that carry out the model's tools, and what comes back from them."""

from dataclasses import dataclass
from typing import Literal

from ullage_daemon import limits
from ullage_daemon.protocol.base import Request

CommandState = Literal["running", "exited", "finished"]
"""A command has exited when its shell has, and is finished when all that it started is gone too."""


@dataclass(frozen=True)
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
    """Names the file's content as the request left it. Give it back as `expected_digest`."""
    exit_code: int | None = None
    command_id: int | None = None
    """Of the command whose output this is, for `Reprint`."""
    command_state: CommandState | None = None
    """What the text says of that command."""
    sandbox_blocked: bool = False
    """The command failed in a way that suggests that the sandbox stopped it."""
    needs_network: bool = False
    """With `sandbox_blocked`: allowing the network, still in the sandbox, should be enough."""


@dataclass(frozen=True, kw_only=True)
class ToolRequest(Request[ToolOutput]):
    max_bytes: int = limits.READ_MAX_BYTES
    """The most for the answer's text. A tool's own limit may be lower."""


@dataclass(frozen=True, kw_only=True)
class PathRequest(ToolRequest):
    path: str


@dataclass(frozen=True, kw_only=True)
class ReadFile(PathRequest):
    method = "read_file"
    offset: int = 1
    """The first line, counted from 1."""
    limit: int | None = None
    byte: int = 0
    """Where to start inside the first line, for a line longer than one page."""


@dataclass(frozen=True, kw_only=True)
class FileChange(PathRequest):
    change_set: str
    """The name under which this change can be undone."""
    expected_digest: str | None = None
    """Refuse the change if the file exists with another digest."""
    preview: bool = False
    """Change nothing: return the diff, and the digest of the file (or its absence) as it is."""


@dataclass(frozen=True, kw_only=True)
class WriteFile(FileChange):
    method = "write_file"
    content: str


@dataclass(frozen=True, kw_only=True)
class EditFile(FileChange):
    method = "edit_file"
    old_text: str
    new_text: str
    replace_all: bool = False


@dataclass(frozen=True, kw_only=True)
class Terminal(ToolRequest):
    method = "terminal"
    command: str
    change_set: str
    sandboxed: bool
    cwd: str = "."
    network: bool = False
    """Let a sandboxed command reach the network."""
    background: bool = False
    interactive: bool = False
    """Run it in the background, on a pseudo-terminal that `ReadTerminal` can type into."""
    timeout_s: float | None = None


@dataclass(frozen=True, kw_only=True)
class ReadTerminal(ToolRequest):
    """Types, waits, stops and reads, in that order, as far as each is asked for."""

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


@dataclass(frozen=True, kw_only=True)
class Reprint(ToolRequest):
    """A command's latest answer once more, cut to another size. Nothing runs again."""

    method = "reprint"
    id: int


@dataclass(frozen=True, kw_only=True)
class Ripgrep(PathRequest):
    method = "ripgrep"
    pattern: str | None = None
    """None lists files."""
    path: str = "."
    glob: str | None = None
    offset: int = 0
    """How many results to skip."""
    include_secrets: bool = False
    """Also search files that usually hold secrets."""


@dataclass(frozen=True)
class BackgroundCommand:
    """A command that is still running after its call returned."""

    id: int
    command: str
    cwd: str = "."
    """Where it started: from the workspace's root if that is inside, and otherwise in full."""
    sandboxed: bool = False
    network: bool = False
    interactive: bool = False


@dataclass(frozen=True)
class CommandExit:
    """A background command has exited, or what it left running has ended."""

    id: int
    state: CommandState
    text: str
    """For the model: the command, its status and its last lines."""
