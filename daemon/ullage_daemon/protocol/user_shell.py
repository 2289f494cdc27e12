"""Requests for the user's own shell in the terminal pane. None of this is for the model.

The app asks for output when it is ready for more. A program that prints faster than the window
can draw is thus held back by its terminal, and no backlog has to be drawn after Ctrl+C.
"""

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record


@record
class OpenShell(Request[str]):
    """Start the user's shell in the project's folder, and answer with the shell's name."""

    method = "open_shell"
    id: str
    rows: int
    columns: int


@record
class ShellOutput:
    text: str
    addresses: tuple[str, ...] = ()
    """The addresses of the dev servers that run in the terminal."""
    exit_code: int | None = None
    """This is set in the last answer, after which the shell's id names nothing."""
    has_job: bool = False
    """Whether a program other than the shell has the terminal."""


@record
class ReadShell(Request[ShellOutput]):
    """Wait until there is output, the addresses change, a job starts or ends, or the shell ends."""

    method = "read_shell"
    id: str


@record
class WriteShell(Request[int]):
    """Type bytes, given in base64. The answer counts those that the terminal had room for."""

    method = "write_shell"
    id: str
    keys: str


@record
class ResizeShell(Request[None]):
    method = "resize_shell"
    id: str
    rows: int
    columns: int


@record
class CloseShell(Request[None]):
    """Hang up, as closing a terminal's window does."""

    method = "close_shell"
    id: str
