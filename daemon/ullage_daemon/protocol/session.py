"""The handshake, and the notifications that pass while requests are under way."""

from dataclasses import field

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.workspace import InitializeResult

VERSION = 5

CANCEL = "cancel"
"""To the daemon, with `id`: end that request early. It is still answered."""
OUTPUT = "output"
"""From the daemon, with `id` and `text`: more of what that request's command has printed."""
QUESTION = "question"
"""From the daemon, with `id` and a `question`, which waits for an `AnswerQuestion`."""
BACKGROUND = "background"
"""From the daemon, with `commands`: every background command, whenever the list changes."""
EXIT = "exit"
"""From the daemon, with the fields of a `CommandExit`."""
HEARTBEATS_PER_LIMIT = 6
"""Each side sends an empty line this often within `Initialize.silence_limit_s`, if that is set."""


@record(kw_only=True)
class Initialize(Request[InitializeResult]):
    """The first request. Paths are those of the daemon's machine, and may start with `~`."""

    method = "hello"
    version: int
    root: str
    config_dir: str
    data_dir: str
    cache_dir: str
    fetched_ripgrep: str | None
    """Where Ullage's own copy is, or will be once it is fetched."""
    allow_env: list[str]
    """Variables whose values are not masked."""
    withhold_env: list[str]
    """Variables that hold a provider's key, in case the shell profile sets them again."""
    deny_env: list[str] = field(default_factory=list)
    """Shell patterns for further variables that commands don't get."""
    key_digests: list[str] = field(default_factory=list)
    """The `key_digest` of each provider's key, by which a variable that holds one is known."""
    environment: dict[str, str] = field(default_factory=dict)
    """Variables to add to those that the daemon was started with."""
    read_profile: bool
    """False when the app was started from a terminal, whose environment is the better one."""
    first_command_id: int = 1
    """Above every id that an earlier daemon gave out, so that an old one names nothing."""
    silence_limit_s: float | None = None
    """The daemon ends, and its commands with it, when it has heard nothing for this long."""
    client_id: str = ""
    """Letters and digits. An earlier daemon with the same id is ended before this one answers."""
