"""The conversation's bill: what each thing in it has cost, and what folding did to the total."""

from PySide6.QtWidgets import QWidget

from ullage.ui.theme.tokens import XS, M, S
from ullage.ui.widgets import ElidedLabel, Label, column, holder, plain_tip, refill, row
from ullage.usage.bill import (
    Bill,
    BillLine,
    charge_label,
    comparison_sentences,
    dearest,
    fold_label,
    misses_warning,
    sends_label,
)
from ullage.usage.charges import total_charge

_LINES_SHOWN, _FOLDS_SHOWN = 5, 3
_EMPTY = "Nothing yet. What each read, rule file and MCP schema costs will be listed here."
_ABOUT = "Each figure covers every request that held the item. The split is an estimate."
_IN_TOKENS = " With no price, figures are in input tokens at list price."


class BillView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._shown: Bill | None = None
        self._column = column(Label("Adding it up…", "muted"), spacing=M)
        self.setLayout(self._column)

    def present(self, bill: Bill) -> None:
        if bill != self._shown:
            self._shown = bill
            refill(self._column, _parts(bill) or [Label(_EMPTY, "muted", wrap=True)])


def _parts(bill: Bill) -> list[QWidget]:
    if not bill.sections:
        return []
    parts: list[QWidget] = [Label(comparison_sentences(bill), wrap=True)]
    if bill.misses:
        parts.append(Label(f"Warning: {misses_warning(bill.misses)}", "warning", wrap=True))
    for name, lines in bill.sections.items():
        total = f"~{charge_label(total_charge(line.charge for line in lines))}"
        heading = row(Label(name, "strong"), None, Label(total, "strong"))
        parts.append(holder(column(heading, *map(_line, dearest(lines, _LINES_SHOWN)), spacing=XS)))
    if latest := bill.folds[-_FOLDS_SHOWN:]:
        folds = (Label(f"Turn {n}: {fold_label(fold)}", "muted", wrap=True) for n, fold in latest)
        parts.append(holder(column(Label("Latest folds", "strong"), *folds, spacing=XS)))
    return [*parts, Label(_ABOUT + _IN_TOKENS * bool(bill.paid.tokens), "caption", wrap=True)]


def _line(line: BillLine) -> QWidget:
    label = ElidedLabel(line.label)
    label.setToolTip(plain_tip(line.label))
    figures = Label(sends_label(line), "caption"), Label(charge_label(line.charge), "muted")
    layout = row(label, *figures, spacing=2 * S)
    layout.setStretch(0, 1)
    return holder(layout)
