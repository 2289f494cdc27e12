"""A tool call in a few words, for its card, its progress line and its folded line."""

from collections.abc import Callable

from ullage.domain.messages import ToolCall
from ullage_daemon.protocol.records import record


@record
class CallDescription:
    verb: str
    """What the call does, for people: "Read"."""
    subject: str = ""
    """What it does that to: a path, a command or a pattern."""
    icon: str = "spark"
    detail: str = ""
    """What an open card shows above the result. Where there is any, it repeats the subject."""
    path: str | None = None
    """The file that the card offers to open, at `line`."""
    line: int | None = None


DescribeCall = Callable[[ToolCall], CallDescription]
