"""The labels for changed files, hunk headings and counts of changed lines."""

from ullage.ui.wording import count
from ullage_daemon.protocol.review import ChangedFile, Row, Totals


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
