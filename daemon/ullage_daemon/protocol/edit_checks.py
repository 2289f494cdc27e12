"""The request for the errors that language servers found after an edit had been answered."""

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.tools import ToolOutput


@record
class TakeEditErrors(Request[ToolOutput]):
    """It never waits. The answer has a `text`, which may be empty, `is_checking` and `notices`."""

    method = "take_edit_errors"
    owner: str
    """The `check_for` of the edits."""
