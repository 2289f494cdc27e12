"""What a sub-agent is asked to do, and the kinds of sub-agent that the user's files define."""

from fnmatch import fnmatchcase

from ullage_daemon.protocol.records import record

# Each of these is allowed along with the tools that it completes or stands in for.
_GOES_WITH = {
    "recall": (),
    "read_terminal": ("terminal",),
    "apply_patch": ("edit_file", "write_file"),
}


@record
class NamedAgent:
    name: str
    description: str
    prompt: str
    model: str | None
    effort: str | None
    tools: frozenset[str] | None
    """Patterns for the names of the only tools that it has, or None if it has them all."""
    withheld: frozenset[str]

    def allows(self, tool: str) -> bool:
        if any(fnmatchcase(tool, pattern) for pattern in self.withheld):
            return False
        if tool in _GOES_WITH:
            return all(map(self.allows, _GOES_WITH[tool]))
        return self.tools is None or any(fnmatchcase(tool, pattern) for pattern in self.tools)


@record
class Delegation:
    call_id: str
    title: str
    task: str
    model: str | None
    """This is None for the model of the parent's turn."""
    with_context: bool
    agent: NamedAgent | None
