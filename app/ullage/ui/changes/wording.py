"""The words for changed files, hunk headings and counts of changed lines."""

from collections.abc import Sequence

from ullage.ui.wording import count
from ullage_daemon.protocol.review import ChangedFile, Row, Totals

BUSY = "The model is at work. Wait for it, or stop it first."


def some_of(paths: Sequence[str], most: int = 4) -> str:
    """Name the first few paths in a sentence, and count the rest."""
    named = list(paths[:most])
    named += [f"{len(paths) - most:,} more"] * (len(paths) > most)
    return " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))


def signed_counts(changed: ChangedFile | Totals) -> list[tuple[str, str]]:
    """Return the added and removed counts that are not zero, each with its colour's name."""
    counts = [("+", changed.added, "added"), ("−", changed.removed, "danger")]
    return [(f"{sign}{lines:,}", color) for sign, lines, color in counts if lines]


def line_counts(changed: ChangedFile | Totals) -> str:
    return " ".join(text for text, _ in signed_counts(changed))


def heading_of(row: Row) -> tuple[str, str]:
    return row.title, f"{count(row.hidden_lines, 'line')} hidden" if row.hidden_lines else ""


def file_title(file: ChangedFile) -> str:
    return f"{file.old_path} → {file.path}" if file.old_path else file.path
