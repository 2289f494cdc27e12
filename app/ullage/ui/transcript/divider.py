"""The places where earlier events were summarised, or taken back."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QMargins
from PySide6.QtWidgets import QFrame, QWidget

from ullage.context.wording import summary_note
from ullage.domain.rewrites import Compaction
from ullage.ui.theme.tokens import L, M
from ullage.ui.transcript.fold_header import FoldRow, Heading
from ullage.ui.transcript.listings import listing
from ullage.ui.transcript.row import ButtonRow, ItemHost, Panel, TranscriptRow, WidgetRow
from ullage.ui.widgets import Button, Icon, Label, holder, row
from ullage.usage.labels import compaction_label

_PANEL = Panel("accent_soft", "accent_soft")


class CompactionDivider:
    """It opens to show what the model sees instead."""

    def __init__(self, compaction: Compaction, host: ItemHost, undo: Callable[[], None]) -> None:
        self.compaction, self.can_undo = compaction, False
        note = "the model sees a summary of the dotted part above"
        if compaction.strategy == "truncation":
            note = "shortened without a summary"
        label = compaction_label(compaction.before, compaction.after)
        heading = Heading("compact", label, marks=((note, "muted"),))
        self._fold = FoldRow(heading, host.unfold, self._body, L, _PANEL)
        self._summary = listing(summary_note(compaction).text, _PANEL)
        self._undo = ButtonRow("Undo compaction", "undo", undo, _PANEL, QMargins(M, 0, M, M))

    def set_undone(self, is_undone: bool) -> None:
        self._fold.show(replace(self._fold.heading, marks=(("undone", "muted"),)))

    def rows(self) -> Sequence[TranscriptRow]:
        return self._fold.rows()

    def _body(self) -> Sequence[TranscriptRow]:
        return [*self._summary, self._undo] if self.can_undo else self._summary


class RewindDivider(WidgetRow):
    def __init__(self, open_earlier: Callable[[], None]) -> None:
        def create() -> QWidget:
            button, rule = Button("Open the earlier version", "quiet"), QFrame()
            button.clicked.connect(lambda: open_earlier())
            rule.setObjectName("transcript_rule")
            layout = row(Icon("rewind"), Label("Went back to here", "caption"), rule, button)
            layout.setStretchFactor(rule, 1)
            return holder(layout)

        super().__init__(create, M)

    def rows(self) -> Sequence[TranscriptRow]:
        return [self]
