"""Requests that find the file which the user is naming."""

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record


@record
class ListFiles(Request[bool]):
    """List the workspace afresh, for `FindFiles`. False if there was no time to list it all."""

    method = "list_files"


@record
class FindFiles(Request[list[str]]):
    """The listed paths that have these characters in order, best first. A folder ends in `/`."""

    method = "find_files"
    query: str
    limit: int
