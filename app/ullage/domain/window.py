"""A context window: its size, where that size came from, and how much of it is in use."""

import re
from enum import StrEnum

from ullage_daemon.protocol.records import record

# A model with a smaller window than this is taken to be a small model, which needs plainer tools.
SMALL_WINDOW_TOKENS = 16_000

# By default a summary is begun in the background at 70% of the window, and leaves at most 65%.
SPECULATION_PERCENT = 70
TOLERANCE_PERCENT = 5


class Source(StrEnum):
    ASSUMED = "assumed"
    BUILT_IN = "built_in"
    LISTED = "listed"
    CONFIG = "config"
    HEADER = "header"
    REFRESH = "refresh"
    ERROR = "error"
    LOCKED = "locked"


@record
class Window:
    tokens: int
    source: Source
    guessed: bool = False
    """A refusal stated no size, so this is just under what was refused."""


@record
class Occupancy:
    """What a window holds at one moment. This is context, never spend."""

    used_tokens: int
    window: Window
    estimated: bool

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 always means full."""
        return self.used_tokens * 100 // self.window.tokens


def parse_tokens(text: str) -> int | None:
    """A size as people write it, such as `32768`, `32,768` or `128k`."""
    size = re.fullmatch(
        r"([1-9][0-9]{0,11})([km]?)", re.sub(r"[\s_]|[,.'](?=[0-9]{3}\b)", "", text.lower())
    )
    return int(size[1]) * {"": 1, "k": 1000, "m": 10**6}[size[2]] if size else None
