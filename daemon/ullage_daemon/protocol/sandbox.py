"""What a sandboxed command can be granted, and how the daemon asks for it."""

from typing import Literal

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record

AccessKind = Literal["host", "port", "socket", "read", "guarded", "uncopied", "outside"]


@record
class Access:
    """One thing that the sandbox withholds until it is granted.

    | Kind | Target |
    |---|---|
    | `host` | a name or an address, with its port unless that is 80 or 443 |
    | `port` | the number of a port on the machine's loopback |
    | `socket` | the path of a Unix socket |
    | `read` | a hidden file or folder, to be read |
    | `guarded` | a file or folder whose content runs outside the sandbox, to be changed |
    | `uncopied` | a file or folder that undo has no copy of, to be changed |
    | `outside` | none: it takes leaving the sandbox |
    """

    kind: AccessKind
    target: str = ""


@record
class NamedPaths:
    """The paths that a command's words name, as shell patterns from the folder it starts in."""

    read: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


@record
class Denial:
    """What a command needs and the sandbox withholds. It takes a new run to grant it."""

    needs: tuple[Access, ...]
    """Every entry has the same `kind`."""
    reason: str
    """A clause for the user and the model, such as "~/notes is hidden in the sandbox"."""
    has_run: bool = True
    """False if the command's words showed the need, so that it was not started."""


@record
class SandboxQuestion:
    """A request for access, put to the user while a command or its held-back change waits."""

    id: int
    command: str
    needs: tuple[Access, ...]
    """Every entry has the same `kind`."""
    diff: str = ""
    """For guarded files, the change that is held back."""


@record
class AnswerQuestion(Request[bool]):
    """Answer a `SandboxQuestion`. The result is False if the question is no longer open."""

    method = "answer_question"
    id: int
    granted: tuple[Access, ...]
    """Empty for a refusal. It may hold more than was asked for, and lasts for the command."""
