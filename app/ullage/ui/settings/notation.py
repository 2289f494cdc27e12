"""How each kind of value is written in a field, and read back. The schema judges its range."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ullage.domain.errors import UllageError
from ullage.domain.window import parse_tokens
from ullage.ui.usage.budget_sheet import parse_dollars


@dataclass(frozen=True)
class Notation:
    parse: Callable[[str], Any]
    """Gives None for text that it can't read."""
    write: Callable[[Any], str]
    example: str = ""
    """Of a number. Anything else gets a wider field."""

    def read(self, text: str) -> Any:
        """Nothing typed is None, which leaves the setting at its default."""
        if not (text := text.strip()):
            return None
        if (value := self.parse(text)) is None:
            raise UllageError("bad_number", f"This should be a number, such as {self.example}.")
        return value


def _whole(text: str) -> int | None:
    return 0 if text == "0" else parse_tokens(text)


def _percent(text: str) -> int | None:
    return _whole(text.removesuffix("%").strip())


def _share(text: str) -> float | None:
    return percent / 100 if (percent := _percent(text)) and percent <= 100 else None


def _decimal(value: float) -> str:
    return f"{value:,.10f}".rstrip("0").rstrip(".")


def _dollars(value: float) -> str:
    text = _decimal(value)
    return f"${text}0" if text[-2:-1] == "." else f"${text}"


TEXT = Notation(str, str)
NAMES = Notation(re.compile(r"[^\s,]+").findall, ", ".join)
COUNT = Notation(_whole, "{:,}".format, "32000, 128k or 1m")
DECIMAL = Notation(parse_dollars, _decimal, "1 or 0.7")
DOLLARS = Notation(parse_dollars, _dollars, "5 or 0.50")
PERCENT = Notation(_percent, "{}%".format, "80%")
SHARE = Notation(_share, lambda value: f"{value:.0%}", "80%, from 1 to 100")
