"""Checks the arguments of a slash command."""

from ullage.domain.errors import SetupError


def number_in(text: str, meaning: str) -> int:
    if not text.isdecimal() or len(text) > 15:
        raise misuse(f"That command takes {meaning}.")
    return int(text)


def misuse(message: str) -> SetupError:
    return SetupError("bad_command", message)
