"""The header line of a collapsible section, such as a tool call, which opens it on a click."""

import re
from collections.abc import Callable, Sequence

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QWidget

from ullage.ui import widgets
from ullage.ui.theme.icons import ICON_PX, paint_icon
from ullage.ui.theme.tokens import RADIUS, SMALL_PX, XS, M, S, colors, font, mono_font, scaled
from ullage.ui.transcript.controls import Control, HoverButton
from ullage.ui.transcript.row import Panel, SearchHighlight, TranscriptRow, match_colors
from ullage.ui.widgets import write_line
from ullage_daemon.protocol.records import record

Mark = tuple[str, str]
"""A word or two at the line's end, and the name of its colour in the theme."""


@record
class Heading:
    icon: str
    verb: str
    subject: str = ""
    marks: tuple[Mark, ...] = ()
    note: str = ""
    """A word that joins the marks only while the section is open."""


class FoldRow(TranscriptRow):
    is_findable = True
    """Whether Find looks in the heading. It does not if the body repeats the subject."""

    def __init__(
        self,
        heading: Heading,
        toggled: Callable[[], None],
        body: Callable[[], Sequence[TranscriptRow]],
        gap: int,
        panel: Panel | None = None,
    ) -> None:
        self.heading, self._toggled, self.body = heading, toggled, body
        self.gap, self.panel = gap, panel
        self.is_open = False
        self.control: Control | None = None
        self.control_text = ""

    def rows(self) -> Sequence[TranscriptRow]:
        return [self, *self.body()] if self.is_open else [self]

    @property
    def marks(self) -> tuple[Mark, ...]:
        note, marks = self.heading.note, self.heading.marks
        return ((note, "muted"), *marks) if note and self.is_open else marks

    def show(self, heading: Heading) -> None:
        if heading != self.heading:
            self.heading, self.stale = heading, True

    def offer(self, control: Control, text: str = "") -> None:
        """Add a button to the header. One without text shows only on hover or with the focus."""
        self.control, self.control_text, self.stale = control, text, True

    def set_open(self, is_open: bool) -> None:
        self.is_open, self.stale = is_open, True

    def findable(self) -> str:
        return self.heading.subject * self.is_findable

    def create(self) -> QWidget:
        header = FoldHeader(self)
        header.clicked.connect(self._toggle)
        return header

    def fill(self, widget: QWidget) -> None:
        assert isinstance(widget, FoldHeader)
        words = [self.heading.verb, self.heading.subject, *(text for text, _ in self.marks)]
        widget.setAccessibleName(" ".join(filter(None, words)))
        widget.refresh()

    def _toggle(self) -> None:
        self.set_open(not self.is_open)
        self._toggled()


class FoldHeader(QAbstractButton):
    def __init__(self, row: FoldRow) -> None:
        super().__init__()
        self._row = row
        self._button: HoverButton | None = None
        self._search = SearchHighlight()
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    def refresh(self) -> None:
        row = self._row
        self.setChecked(row.is_open)
        if row.control and self._button is None:
            latest = row.control._replace(act=lambda: row.control and row.control.act())
            self._button = HoverButton(latest, lambda: bool(row.control_text) or self.underMouse())
            self._button.present(row.control_text, row.control.icon)
            self._button.setAccessibleName(row.control.name)
            self.setLayout(widgets.row(None, self._button))
        advance = QFontMetrics(font(SMALL_PX, QFont.Weight.Medium)).horizontalAdvance
        marks_width = sum(advance(text) + S for text, _ in row.marks)
        self.setContentsMargins(0, 0, ICON_PX + M + marks_width, 0)
        self.update()

    def mark(self, search: SearchHighlight) -> None:
        if search != self._search:
            self._search = search
            self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in widgets.ENTER_KEYS:
            self.click()
        else:
            super().keyPressEvent(event)

    def sizeHint(self) -> QSize:
        return QSize(0, scaled(34 if self._row.panel else 26))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, heading, is_card = colors(), self._row.heading, self._row.panel is not None
        free = self.rect().adjusted(M * is_card, 0, -S, 0)
        lit = theme.text if self.underMouse() else theme.muted
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.accent if self.hasFocus() else theme.border))
            if self.hasFocus():
                outline = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
                painter.drawRoundedRect(outline, RADIUS, RADIUS)
            elif is_card and self.isChecked():
                painter.fillRect(0, self.height() - 1, self.width(), 1, QColor(theme.border))
            paint_icon(painter, heading.icon, lit, self._icon_box(free.left()))
            free.adjust(ICON_PX + S, 0, -ICON_PX - S, 0)
            # The marks and the chevron follow the verb, or on a card are at the far end.
            marks, mark_font = self._row.marks, font(SMALL_PX, QFont.Weight.Medium)
            marks_width = sum(QFontMetrics(mark_font).horizontalAdvance(t) + S for t, _ in marks)
            kept_px = 0 if is_card else marks_width
            painter.setFont(font(weight=QFont.Weight.Medium))
            chevron_x = free.right() + S
            free.adjust(0, 0, -kept_px, 0)
            write_line(painter, free, heading.verb, theme.text if is_card else lit)
            free.adjust(0, 0, kept_px, 0)
            painter.setFont(mark_font)
            for text, color in reversed(marks) if is_card else marks:
                write_line(painter, free, text, getattr(theme, color), at_end=is_card)
            chevron = "chevron-down" if self.isChecked() else "chevron-right"
            chevron_x = chevron_x if is_card else free.left() - S // 2
            paint_icon(painter, chevron, lit, self._icon_box(chevron_x))
            if self._button:
                free.setRight(self._button.x() - XS)
            painter.setFont(mono_font(SMALL_PX))
            start = QRect(free)
            write_line(painter, free, heading.subject, lit)
            self._paint_matches(painter, start)

    def _paint_matches(self, painter: QPainter, line: QRect) -> None:
        text, metrics = self._row.findable(), painter.fontMetrics()
        pattern = re.escape(self._search.text) or "(?!)"
        matches = list(re.finditer(pattern, text, re.IGNORECASE))
        painter.setClipRect(line)
        for index, found in enumerate(matches):
            left = line.left() + metrics.horizontalAdvance(text[: found.start()])
            top = line.top() + (line.height() - metrics.height() + 1) // 2
            box = QRect(left, top, metrics.horizontalAdvance(found[0]), metrics.height())
            fill, ink = match_colors(is_current=self._search.is_current(index, len(matches)))
            painter.fillRect(box, QColor(colors().surface))
            painter.fillRect(box, fill)
            write_line(painter, box, found[0], ink.name())

    def _icon_box(self, x: int) -> QRectF:
        return QRectF(x, (self.height() - ICON_PX) // 2, ICON_PX, ICON_PX)
