"""One conversation's bill, and how it and a change of model are written for people."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from ullage.domain.rewrites import Fold, FoldReason
from ullage.usage.charges import Charge, total_charge
from ullage.usage.labels import dollars_label
from ullage_daemon.protocol.records import record

_REASONS: Mapping[FoldReason | None, str] = {
    "pays": "resending had cost more than breaking the cache would",
    "cache_cold": "nothing was cached, so there was no cache to break",
    "room": "the window was filling up",
    "summary": "a summary alone left too little room",
    "speech": "a voice call was over its budget",
    None: "you asked for it, or an earlier version did not record why",
}


class BillSection(StrEnum):
    RESULTS = "Reads and other results"
    RULES = "Rules, skills and memory"
    MCP = "MCP schemas"
    REST = "Everything else"


class BillLine(NamedTuple):
    label: str
    sends: int
    """How many requests held it."""
    charge: Charge


class CacheMisses(NamedTuple):
    """A run of requests, up to the latest, that should have been read from the cache."""

    model: str
    requests: int
    extra: Charge


@record
class Bill:
    sections: Mapping[BillSection, Sequence[BillLine]]
    """Each section's lines, dearest first. Together they are all that the conversation cost."""
    saved: Charge
    """How much more it would have cost with folding off. It is negative if folding cost money."""
    folds: Sequence[tuple[int, Fold]]
    """Each fold with its turn, oldest first."""
    misses: CacheMisses | None

    @property
    def paid(self) -> Charge:
        return total_charge(line.charge for lines in self.sections.values() for line in lines)


@record
class ModelChange:
    """What the next request would be on another model, which has none of it cached."""

    name: str
    tokens: int
    window_tokens: int
    fits: bool
    """Whether it can be sent as it is, with no room made first."""
    cost: float | None
    """The input's cost in dollars. If it does not fit, this is for the most that is then sent."""
    is_notable: bool
    """Whether the user should agree to it first."""
    in_plan: bool = False


def charge_label(charge: Charge) -> str:
    dollars, tokens = dollars_label(charge.dollars), f"{charge.tokens:,.0f} tokens"
    if not round(charge.tokens):
        return dollars
    return f"{dollars} + {tokens}" if charge.dollars else tokens


def differences(saved: Charge) -> list[str]:
    """Write a saving as `$0.42 less` or `$0.10 more`, once for each unit that it has."""
    sizes = [
        (saved.dollars, dollars_label(abs(saved.dollars))),
        (round(saved.tokens), f"{abs(saved.tokens):,.0f} tokens at list price"),
    ]
    return [f"{text} {'less' if size > 0 else 'more'}" for size, text in sizes if size]


def saving_sentence(saved: Charge) -> str:
    if not (parts := differences(saved)):
        return "Folding has made no difference to the cost."
    return f"This cost an estimated {' and '.join(parts)} than it would have with folding off."


def comparison_sentences(bill: Bill) -> str:
    sentence = saving_sentence(bill.saved)
    if not differences(bill.saved):
        return sentence
    unfolded = bill.paid.plus(bill.saved)
    return f"{sentence} That is {charge_label(bill.paid)} against ~{charge_label(unfolded)}."


def misses_warning(misses: CacheMisses) -> str:
    return (
        f"The last {misses.requests} requests to {misses.model} should have been read from the "
        f"cache and were not, which cost ~{charge_label(misses.extra)} more. A gateway may be "
        "dropping the cache's markers, or sending each request to another server."
    )


def fold_label(fold: Fold) -> str:
    calls = f"{len(fold.results):,} call{'s' * (len(fold.results) != 1)}"
    calls = "the oldest speech" if fold.spoken else calls
    thinned = " and thinned older history" * bool(fold.thinned_through_seq)
    return f"folded {calls}{thinned}, ~{fold.saved_tokens:,} tokens: {_REASONS[fold.reason]}"


def dearest(lines: Sequence[BillLine], most: int | None) -> Sequence[BillLine]:
    """Return at most `most` lines, of which the last stands for all that were left off."""
    if most is None or len(lines) <= most:
        return lines
    rest = lines[most - 1 :]
    others = BillLine(f"{len(rest):,} others", 0, total_charge(line.charge for line in rest))
    return [*lines[: most - 1], others]


def sends_label(line: BillLine) -> str:
    return f"{line.sends:,} request{'s' * (line.sends != 1)}" if line.sends else ""


def bill_text(bill: Bill, most: int | None = None) -> str:
    """Write the bill, with at most `most` lines of each section and the last `most` folds."""
    return "\n".join(_bill_lines(bill, most))


def _bill_lines(bill: Bill, most: int | None) -> Iterator[str]:
    yield comparison_sentences(bill)
    if bill.misses:
        yield f"Warning: {misses_warning(bill.misses)}"
    for section, lines in bill.sections.items():
        yield f"{section}: ~{charge_label(total_charge(line.charge for line in lines))}"
        for line in dearest(lines, most):
            yield f"  {charge_label(line.charge):>16}  {sends_label(line):>14}  {line.label}"
    if folds := bill.folds[-most:] if most else bill.folds:
        is_all = len(folds) == len(bill.folds)
        yield "Folds:" if is_all else f"The last {len(folds)} of {len(bill.folds):,} folds:"
        yield from (f"  Turn {turn}: {fold_label(fold)}" for turn, fold in folds)


def model_change_sentences(change: ModelChange) -> str:
    size = f"~{change.tokens:,} of {change.window_tokens:,} tokens"
    if change.fits:
        fit, about = f"The conversation fits: {size}.", "~"
    else:
        trouble = "does not fit" if change.tokens > change.window_tokens else "barely fits"
        fit = f"The conversation {trouble}: {size}. It will be folded or summarised first."
        about = "up to ~"
    if change.cost is None:
        cost = "is sent afresh, at an unknown price"
    elif change.cost == 0:
        cost = f"is read afresh, {'in your plan' if change.in_plan else 'at no cost'}"
    else:
        summary = "" if change.fits else ", besides any summary"
        cost = f"costs {about}{dollars_label(change.cost)} to send{summary}"
    return f"{fit} With a cold cache, the next request {cost}."
