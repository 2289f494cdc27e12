"""A context window: its size, where that size came from, and how much of it is in use."""

from dataclasses import dataclass
from enum import StrEnum

# A model with a smaller window than this is taken to be a small model, which needs plainer tools.
SMALL_WINDOW_TOKENS = 16_000


class Source(StrEnum):
    ASSUMED = "assumed"
    BUILT_IN = "built_in"
    LISTED = "listed"
    CONFIG = "config"
    HEADER = "header"
    REFRESH = "refresh"
    ERROR = "error"
    LOCKED = "locked"


@dataclass(frozen=True)
class Window:
    tokens: int
    source: Source
    guessed: bool = False
    """A refusal stated no size, so this is just under what was refused."""


@dataclass(frozen=True)
class Occupancy:
    """What a window holds at one moment. This is context, never spend."""

    used_tokens: int
    window: Window
    estimated: bool

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 always means full."""
        return self.used_tokens * 100 // self.window.tokens
