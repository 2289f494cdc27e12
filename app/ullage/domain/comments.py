"""A comment that the user wrote on some lines of a diff."""

from ullage.domain.frozen import Frozen
from ullage.domain.text import code_block


class LineComment(Frozen):
    path: str
    first: int
    last: int
    is_old: bool
    """The numbers are those of the version from before the change."""
    fingerprint: tuple[int, ...]
    """By this the last line is found again, after the lines above it have changed."""
    code: str
    """The code has its secrets masked, and is empty for a file of secrets."""
    text: str = ""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.first}" + f"-{self.last}" * (self.last > self.first)

    @property
    def for_model(self) -> str:
        quoted = code_block(self.code, "diff") + "\n" if self.code else ""
        return f"On {self.place}{', before the change' * self.is_old}:\n{quoted}{self.text}"

    def moved_to(self, last: int) -> "LineComment":
        first = max(1, self.first + last - self.last)
        return self.model_copy(update={"first": first, "last": last})
