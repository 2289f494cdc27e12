"""How much the model may do without asking."""

from enum import StrEnum


class Mode(StrEnum):
    """Each mode allows more than the one before it."""

    PLAN = "plan"
    ASK = "ask"
    AUTO = "auto"
    FULL = "full"


MODES = {
    Mode.PLAN: ("Plan", "Reads and searches, and changes nothing."),
    Mode.ASK: ("Ask", "Asks before each edit and command."),
    Mode.AUTO: ("Auto", "Edits the project and runs sandboxed commands."),
    Mode.FULL: ("Full access", "Never asks, and runs commands with no sandbox."),
}
"""Each mode's name for people, and what it allows."""


def mode_on_opening(last_used: Mode | None, default: Mode) -> Mode:
    """A restriction lasts when a conversation is reopened, but `full` has to be given again."""
    if last_used in (Mode.PLAN, Mode.ASK):
        return last_used
    return min(last_used or default, default, key=list(Mode).index)
