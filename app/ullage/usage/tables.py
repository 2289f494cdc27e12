"""Usage as plain-text tables, and as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from ullage.usage.labels import cost_label
from ullage.usage.spend import Spend, TurnUsage

CSV_KEYS = ("day", "project", "conversation", "title", "model")
_COUNT_HEADINGS = ("prompt", "cached", "completion", "total")


def turns_table(turns: Sequence[TurnUsage]) -> str:
    head = ["turn", *_COUNT_HEADINGS, "window", "cost", "outcome", "first token", ""]
    rows = (
        [
            str(turn.turn),
            *_counts(turn.spend),
            f"{turn.context.percent}%" if turn.context else "-",
            cost_label(turn.spend),
            turn.outcome or "running",
            "-" if turn.first_render_ms is None else f"{turn.first_render_ms} ms",
            "est." if turn.spend.estimated else "",
        ]
        for turn in turns
    )
    return _aligned([head, *rows])


def spend_table(by: str, spends: Mapping[str, Spend]) -> str:
    head = [by, "requests", *_COUNT_HEADINGS, "cost", ""]
    rows = (
        [name, f"{s.requests:,}", *_counts(s), cost_label(s), "est." if s.estimated else ""]
        for name, s in spends.items()
    )
    return _aligned([head, *rows])


def spend_csv(rows: Iterable[tuple[Sequence[str], Spend]]) -> str:
    """Write rows keyed by `CSV_KEYS` as CSV. A cost that is not known is left empty."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*CSV_KEYS, *Spend._fields])
    for keys, spend in rows:
        cost = "" if spend.known_cost is None else f"{spend.cost:.6f}"
        writer.writerow([*map(_escape_formula, keys), *(spend._asdict() | {"cost": cost}).values()])
    return text.getvalue()


def _escape_formula(text: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text  # noqa: RUF001


def _counts(spend: Spend) -> list[str]:
    return [f"{n:,}" for n in (spend.input, spend.cached_input, spend.output, spend.total)]


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )
