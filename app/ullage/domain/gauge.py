"""A limit on spend, and how much of it is used. Context is never one of these."""

from typing import Literal

from ullage_daemon.protocol.records import record


@record(kw_only=True)
class Gauge:
    kind: Literal["budget", "quota"]
    """A budget is the user's own limit, and a quota a provider's or a team's."""
    name: str
    """The name is in lower case, to stand inside a sentence: "daily cost budget"."""
    unit: Literal["tokens", "requests", "dollars", "percent"]
    used: float
    limit: float
    resets_at_s: float | None = None

    @property
    def left(self) -> float:
        return max(0, self.limit - self.used)

    @property
    def fraction(self) -> float:
        return self.used / self.limit if self.limit else 1.0
