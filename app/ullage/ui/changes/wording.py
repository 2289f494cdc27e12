"""The words for changed files, hunk headings and counts of changed lines."""

from ullage.ui.wording import count, signed_counts
from ullage_daemon.protocol.review import ChangedFile, Row, Totals

BUSY = "The model is at work. Wait for it, or stop it first."


def line_counts(changed: ChangedFile | Totals) -> str:
    return " ".join(text for text, _ in signed_counts(changed.added, changed.removed))


def heading_of(row: Row) -> tuple[str, str]:
    return row.title, f"{count(row.hidden_lines, 'line')} hidden" if row.hidden_lines else ""


def file_title(file: ChangedFile) -> str:
    return f"{file.old_path} → {file.path}" if file.old_path else file.path
