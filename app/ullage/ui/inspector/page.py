"""The Context page: the size of each part of the context, its largest items, and the bill."""

import asyncio
import json
from collections.abc import Sequence

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation
from ullage.context.breakdown import ContextItem, PartKind
from ullage.domain.rewrites import Marking
from ullage.domain.window import Occupancy
from ullage.ui.app_state import AppState
from ullage.ui.context_sheets import edit_memory, preview_summary
from ullage.ui.inspector.bill import BillView
from ullage.ui.inspector.history import HistoryChart
from ullage.ui.inspector.window_size import SizeForm, WindowSourceList
from ullage.ui.meter.gauge import ContextGauge, color_of
from ullage.ui.meter.meter import occupancy_label
from ullage.ui.overlay import Sheet, is_covered
from ullage.ui.page import Columns, Page, PageButton, section
from ullage.ui.tasks import TaskRunner
from ullage.ui.theme.tokens import SMALL_PX, XL, XS, M, S, colors, font, scaled
from ullage.ui.transcript.controls import CopyButton
from ullage.ui.transcript.listings import listing
from ullage.ui.transcript.row import Panel
from ullage.ui.transcript.view import TranscriptView
from ullage.ui.widgets import (
    Button,
    Card,
    ElidedLabel,
    Label,
    add_parts,
    column,
    holder,
    plain_tip,
    row,
    write_line,
)
from ullage.ui.wording import capitalised
from ullage.usage.bill import bill_text


class InspectorPage(Page):
    def __init__(self, window: QWidget, state: AppState, conversation: Conversation) -> None:
        run = state.tasks.spawn
        compact = PageButton("Compact…", "compact", lambda: run(preview_summary(window, state)))
        memory = PageButton("Memory…", "file", lambda: run(edit_memory(window, state)))
        view = PageButton("View request", "search", lambda: run(show_request(window, conversation)))
        turns = PageButton("Turn usage", "chart", lambda: state.page_wanted.emit("turns"))
        super().__init__(state, "Context", compact, memory, view, turns)
        self._conversation, self._compact = conversation, compact
        self._breakdown, self._size = ContextBreakdown(), SizeForm(state.tasks, conversation)
        self._items, self._sources = LargestItems(state.tasks, conversation), WindowSourceList()
        self._history, self._rewrites = HistoryChart(), ElidedLabel(kind="caption")
        self._bill = BillView()
        whole = Button("Whole bill", "quiet", on_click=lambda: run(show_bill(window, conversation)))
        sections = [
            Card(self._breakdown, self._size),
            section("Largest items", self._items),
            section("Over the conversation", self._history, beside=self._rewrites),
            section("The bill", self._bill, beside=whole),
            section("Where the window's size comes from", self._sources),
        ]
        add_parts(self.body, sections)

    async def load(self) -> None:
        conversation = self._conversation
        inspector, occupancy = conversation.context.inspector, conversation.occupancy
        if inspector is None or occupancy is None:
            self.state.page_wanted.emit("")
            await conversation.model()  # This raises an error that says what is missing.
            return
        self._compact.rename("Working…" if self.state.is_busy else "Compact…")
        self._compact.setEnabled(not self.state.is_busy)
        self._breakdown.present(occupancy, ContextGauge.of(inspector))
        self._size.present(occupancy.window)
        self._items.present(inspector.largest_items(), is_busy=self.state.is_busy)
        self._sources.present(inspector.metered.model.sources, inspector.metered.model.changes)
        self._history.present(await inspector.timeline(), inspector.room)
        self._rewrites.setText(self._history.legend)
        self._bill.present(await conversation.billing.bill())


_ABOUT = "What would be sent if the model were asked to go on now. A copy has no indentation."


async def show_request(window: QWidget, conversation: Conversation) -> None:
    if (inspector := conversation.context.inspector) is None:
        return
    body = await inspector.next_request()
    indented = await asyncio.to_thread(
        lambda: json.dumps(json.loads(body), indent=2, ensure_ascii=False)
    )
    _show_listing(window, "Request", "The next request", _ABOUT, indented, copied=body)


async def show_bill(window: QWidget, conversation: Conversation) -> None:
    text = await asyncio.to_thread(bill_text, await conversation.billing.bill())
    about = (
        "What each item has cost over all the requests that held it, and why each fold happened."
    )
    _show_listing(window, "Bill", "The whole bill", about, text, copied=text)


def _show_listing(
    window: QWidget, name: str, title: str, about: str, text: str, *, copied: str
) -> None:
    if is_covered(window):
        return
    # A request can run to megabytes, and this view lays out only what is on screen.
    sheet, view, close = Sheet(window, 812), TranscriptView(), Button("Close")
    view.setAccessibleName(name)
    view.setFixedHeight(min(window.height() - 240, 640))
    view.following, view.side_margin = False, M
    close.clicked.connect(sheet.dismiss)
    heading = row(Label(title, "heading"), None, CopyButton(lambda: copied, "Copy it"))
    sheet.present(heading, Label(about, "muted", wrap=True), view, row(None, close), focus=view)
    view.set_rows(listing(text, Panel("sunken", "border")))


_SHOWN = 6


class LargestItems(QWidget):
    def __init__(self, tasks: TaskRunner, conversation: Conversation) -> None:
        super().__init__()
        self._lines = [_ItemLine(tasks, conversation) for _ in range(_SHOWN)]
        self._empty = Label(
            "Nothing yet. Messages and tool results will be listed here.", "muted", wrap=True
        )
        self.setLayout(column(self._empty, *self._lines, spacing=2))

    def present(self, items: Sequence[ContextItem], *, is_busy: bool) -> None:
        self._empty.setVisible(not items)
        for index, line in enumerate(self._lines):
            line.setVisible(index < len(items))
        for line, item in zip(self._lines, items, strict=False):
            line.present(item, is_busy=is_busy)


class _ItemLine(QWidget):
    _item: ContextItem

    def __init__(self, tasks: TaskRunner, conversation: Conversation) -> None:
        super().__init__()
        self._tasks, self._conversation = tasks, conversation
        self._label, self._size = ElidedLabel(), Label(kind="muted")
        self._size.setContentsMargins(S, 0, S, 0)
        self._pin, self._leave = Button("Pin", "quiet"), Button("Leave out", "quiet")
        self._fold = Button("Fold", "quiet")
        self._pin.setCheckable(True)
        self._leave.setCheckable(True)
        self._pin.setToolTip("Keep it word for word, through folds and compactions")
        self._leave.setToolTip("Stop sending it to the model")
        self._fold.setToolTip("Send one line in place of this call. The model can recall the rest.")
        self._pin.clicked.connect(lambda is_on: self._mark("pinned" if is_on else None))
        self._leave.clicked.connect(lambda is_on: self._mark("left_out" if is_on else None))
        self._fold.clicked.connect(lambda: tasks.spawn(conversation.context.fold(self._item.seq)))
        layout = row(self._label, self._size, self._pin, self._leave, self._fold, spacing=XS)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()

    def present(self, item: ContextItem, *, is_busy: bool) -> None:
        self._item = item
        self._label.setText(item.label)
        self._label.setToolTip(plain_tip(item.label))
        state = "pinned · " if item.pinned else "left out · " if item.left_out else ""
        self._size.setText(f"{state}~{item.tokens:,}")
        self._pin.setChecked(item.pinned)
        self._leave.setChecked(item.left_out)
        for button in (self._pin, self._leave, self._fold):
            button.setAccessibleName(f"{button.text()} {item.label}")
            button.setEnabled(not is_busy)
        if not item.is_call or item.pinned or item.left_out:
            self._fold.setEnabled(False)

    def _mark(self, marking: Marking | None) -> None:
        self._tasks.spawn(self._conversation.context.mark(self._item.seq, marking))


_BAR_HEIGHT, _LINE_HEIGHT = 20, 20


class ContextBreakdown(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._reading, self._left = Label(kind="heading"), Label(kind="muted", wrap=True)
        self._left.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._bar, self._accuracy_note = _LargeBar(), Label(kind="caption", wrap=True)
        self._sizes = {kind: Label(kind="muted") for kind in PartKind}
        keys = (_key(kind, size) for kind, size in self._sizes.items())
        legend = Columns(*keys, least_px=160, most=3, spacing=XL)
        legend.grid.setVerticalSpacing(S)
        legend.setContentsMargins(0, 0, 0, XS)
        heading = row(self._reading, self._left)
        heading.setStretch(1, 1)
        self.setLayout(column(heading, self._bar, legend, self._accuracy_note))

    def present(self, occupancy: Occupancy, gauge: ContextGauge) -> None:
        left = gauge.room.threshold_tokens - occupancy.used_tokens
        about = "~" * occupancy.estimated
        self._reading.setText(occupancy_label(occupancy))
        self._left.setText(
            f"{about}{left:,} tokens left before compaction"
            if left > 0
            else "The next request compacts first"
        )
        self._accuracy_note.setText(
            "All of these figures are estimates, until the provider counts the next request."
            if occupancy.estimated
            else "The total is as the provider counted it. Its split into parts is an estimate."
        )
        for kind, tokens in gauge.parts.items():
            self._sizes[kind].setText(f"~{tokens:,}" if tokens else "0")
        self._bar.present(gauge)


def _key(kind: PartKind, size: Label) -> QWidget:
    line = row(_Swatch(kind), ElidedLabel(capitalised(kind)), size)
    line.setStretch(1, 1)
    return holder(line)


class _Swatch(QWidget):
    def __init__(self, kind: PartKind) -> None:
        super().__init__()
        self._kind = kind
        self.setFixedSize(10, 10)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(color_of(self._kind)))
            painter.drawRoundedRect(self.rect(), 3, 3)


class _LargeBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._gauge: ContextGauge | None = None
        self.setFixedHeight(XS + _BAR_HEIGHT + XS + scaled(_LINE_HEIGHT))

    def present(self, gauge: ContextGauge) -> None:
        self._gauge = gauge
        self.setAccessibleName(", ".join(f"{n} at {at:.0%}" for n, at in gauge.marks.items()))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._gauge is None:
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._gauge.paint(painter, QRectF(0, XS, self.width(), _BAR_HEIGHT))
            painter.setFont(font(SMALL_PX))
            end, line_px = self.width(), scaled(_LINE_HEIGHT)
            for name, fraction in reversed(self._gauge.marks.items()):
                text = f"{name} {fraction:.0%}"
                width = painter.fontMetrics().horizontalAdvance(text)
                left = max(0, min(round(self.width() * fraction - width / 2), end - width))
                free = QRect(left, self.height() - line_px, end - left, line_px)
                write_line(painter, free, text, colors().muted)
                end = left - 2 * S
