"""Formats the numbers, durations, lists and project names that several features show."""

import math
from collections.abc import Sequence
from pathlib import Path

from ullage.domain.locations import authority_of, folder_of, is_remote


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short_number(number: float) -> str:
    """Format a number with three figures at most, such as 950, 24.3k or 1.2M."""
    rounded = float(f"{number:.3g}")
    for size, suffix in [(1e9, "B"), (1e6, "M"), (1e3, "k")]:
        if rounded >= size:
            return f"{rounded / size:g}{suffix}"
    return f"{rounded:g}"


def decimal_text(number: float) -> str:
    """Write a number in full for a field, with no zeros after its last decimal."""
    return f"{number:,.10f}".rstrip("0").rstrip(".")


def money_text(amount: float) -> str:
    """Write an amount as `decimal_text` does, but with two digits for any cents."""
    text = decimal_text(amount)
    return f"{text}0" if text[-2:-1] == "." else text


def signed_counts(added: int, removed: int) -> list[tuple[str, str]]:
    """Return the counts of changed lines that are not zero, each with its colour's name."""
    counts = [("+", added, "added"), ("−", removed, "danger")]
    return [(f"{sign}{lines:,}", color) for sign, lines, color in counts if lines]


def some_of(names: Sequence[str], most: int = 4) -> str:
    """Name the first few in a sentence, and count the rest."""
    named = list(names[:most])
    named += [f"{len(names) - most:,} more"] * (len(names) > most)
    return " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))


def duration(length_s: float) -> str:
    """Format a duration in its two largest units, such as `3 h 20 min`."""
    minutes, seconds = divmod(math.ceil(length_s), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days} d {hours} h"
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def capitalised(text: str) -> str:
    """Capitalise the first letter. Unlike `str.capitalize`, leave the rest as it is."""
    return text[:1].upper() + text[1:]


def project_name(workspace: str) -> str:
    if is_remote(workspace):
        name = folder_of(workspace).rstrip("/").rpartition("/")[2] or "/"
        return f"{name} on {authority_of(workspace).rpartition('@')[2]}"
    return Path(workspace).name or workspace


def short_path(workspace: str) -> str:
    path = Path(workspace)
    in_home = not is_remote(workspace) and path.is_relative_to(Path.home())
    return str("~" / path.relative_to(Path.home())) if in_home else workspace
