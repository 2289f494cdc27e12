"""The request that runs one of the user's or the project's hooks."""

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import Access


@record
class HookOutput:
    exit_code: int | None = None
    """This is None if the hook did not run to its end."""
    stdout: str = ""
    """Neither stream is masked, since a mask could break the JSON of an answer."""
    stderr: str = ""
    problem: str = ""
    """A clause that says why it was stopped."""
    blocked: str = ""
    """A clause that says what it needed and the sandbox withheld."""


@record(kw_only=True)
class RunHook(Request[HookOutput]):
    method = "run_hook"
    command: str
    folder: str
    env: dict[str, str]
    input: str
    """A JSON object, to which the daemon adds `transcript_path`."""
    transcript: str
    timeout_s: float
    sandboxed: bool
    grants: tuple[Access, ...]
    readable: tuple[str, ...]
    """Files that it may read in the sandbox. A path may start with `~` or hold variables."""
    change_set: str | None
    """The name under which its changes can be undone, if it runs during a turn."""
