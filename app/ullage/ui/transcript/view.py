"""Adds selection across rows, copying, highlights and links to the scrolling column."""

import time
from collections.abc import Iterable, Iterator

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QCursor,
    QDesktopServices,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QTextCursor,
)
from PySide6.QtWidgets import QApplication, QMenu, QToolTip

from ullage.ui.theme.tokens import XL, XS
from ullage.ui.transcript.fold_header import FoldHeader
from ullage.ui.transcript.links import file_at, is_web, safe_to_open
from ullage.ui.transcript.row import SearchHighlight, TranscriptRow
from ullage.ui.transcript.scroller import RowScroller
from ullage.ui.transcript.text_row import END, LinkedText, TextRow, TextWidget, cursor_over
from ullage.ui.widgets import ENTER_KEYS, plain_tip, popup_menu

Range = tuple[TranscriptRow, int, int]
"""A row, and two positions in its text."""

_SLICE_S = 0.015


def copied_text(ranges: Iterable[Range]) -> Iterator[str]:
    """Yield the text of the ranges as it reads on screen, a row at a time."""
    runs_on = True
    for row, start, end in ranges:
        if isinstance(row, TextRow):
            yield ("" if runs_on else "\n\n" if row.gap > XS else "\n") + row.copy(start, end)
            runs_on = row.runs_on


class ClipboardFiller(QObject):
    """Copies in time slices, because megabytes of Markdown take seconds to turn into text."""

    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        self._rest: Iterator[str] = iter(())
        self._gathered: list[str] = []

    def fill(self, parts: Iterator[str]) -> None:
        self._rest, self._gathered = parts, []
        self._gather()

    def _gather(self) -> None:
        until_s = time.monotonic() + _SLICE_S
        for part in self._rest:
            self._gathered.append(part)
            if time.monotonic() > until_s:
                QTimer.singleShot(0, self, self._gather)
                return
        text, self._gathered = "".join(self._gathered), []
        if text:
            QGuiApplication.clipboard().setText(text)


Place = tuple[TranscriptRow, int]
"""A row, and a position in its text."""


class TranscriptView(RowScroller):
    menu_opening = Signal(QMenu, object)
    """Carries the context menu, for more actions, and the row that it is over."""
    hovered = Signal(object)
    """Carries the row that the pointer has come to, or None."""
    file_clicked = Signal(object)
    """Carries a `FileReference`."""

    def __init__(self) -> None:
        super().__init__()
        self._selection: tuple[Place, Place] | None = None
        self.is_all_selected = False
        self._query = ""
        self._current_match: tuple[TranscriptRow, int] | None = None
        self._pressed_at: QPoint | None = None
        self._pressed_link = ""
        self._third_click_until_s = 0.0
        self._clipboard = ClipboardFiller(self)
        self._edge_scroll = QTimer(self, interval=30)
        self._edge_scroll.timeout.connect(self._scroll_past_edge)
        self.setAccessibleName("Transcript")
        self.viewport().setMouseTracking(True)
        self.laid_out.connect(self._show_highlights)

    def selected_text(self) -> str:
        return "".join(copied_text(self._selected_ranges()))

    def selected_line(self) -> str:
        """The selection, if it is no more than a part of one line."""
        is_in_one_row = self._selection and self._selection[0][0] is self._selection[1][0]
        text = self.selected_text() if is_in_one_row else ""
        return "" if "\n" in text else text

    def select_all(self) -> None:
        if self.rows:
            self._select((self.rows[0], 0), (self.rows[-1], END))
            self.is_all_selected = True

    def copy(self) -> None:
        self._clipboard.fill(copied_text(self._selected_ranges()))

    def mark(self, text: str, current: tuple[TranscriptRow, int] | None = None) -> None:
        """Highlight `text` wherever it is, and bring one of a row's matches into view."""
        self._query, self._current_match = text, current
        if current and current[0] in self.rows:
            row, third = current[0], self.height() // 3
            was_in_sight = row in self.widgets
            if not was_in_sight:
                self.scroll_to(self.rows.index(row), third)
            self._show_highlights()
            widget = self.widgets[row]
            y = widget.current_match_y() if isinstance(widget, TextWidget) else 0
            if not (was_in_sight and 3 * XL < widget.y() + y < self.height() - 3 * XL):
                self.scroll_to(self.rows.index(row), third - y)
        self._show_highlights()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if event.button() is not Qt.MouseButton.LeftButton:
            return
        if time.monotonic() < self._third_click_until_s:
            self._select_around(point, QTextCursor.SelectionType.BlockUnderCursor)
        elif place := self._place_at(point):
            extend = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self._select(self._selection[0] if extend and self._selection else place, place)
            self._pressed_at, self._pressed_link = point, "" if extend else self._link_at(point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if self._pressed_at is not None:
            self.following = False  # Text must not slide away under a drag.
            self._drag_to(point)
            self._edge_scroll.start()
            return
        link, shapes = self._link_at(point), Qt.CursorShape
        over_text = shapes.IBeamCursor if self._text_at(point) else shapes.ArrowCursor
        self.viewport().setCursor(shapes.PointingHandCursor if link else over_text)
        self.viewport().setToolTip(_tip(link))
        self.hovered.emit(self.row_at(point.y()))

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed_at, self._pressed_at = self._pressed_at, None
        self._edge_scroll.stop()
        point, bar = event.position().toPoint(), self.verticalScrollBar()
        if pressed_at is not None and (point - pressed_at).manhattanLength() <= XS:
            self.following = bar.value() == bar.maximum()
            self._open(self._pressed_link)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() is Qt.MouseButton.LeftButton:
            self._third_click_until_s = time.monotonic() + QApplication.doubleClickInterval() / 1000
            point = event.position().toPoint()
            self._select_around(point, QTextCursor.SelectionType.WordUnderCursor)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self.select_all()
        elif event.key() == Qt.Key.Key_Home:
            self.to_start()
        elif event.key() == Qt.Key.Key_End:
            self.follow()
        elif event.key() in ENTER_KEYS:
            if (text := self._focused_text()) and text.focused_link and not event.isAutoRepeat():
                self._open(text.focused_link.address)
        else:
            super().keyPressEvent(event)

    def focusNextPrevChild(self, forward: bool) -> bool:  # noqa: N802
        """Tab stops at each link in prose, and says where it leads."""
        for widget in self.widgets.values():
            if isinstance(widget, LinkedText):
                widget.offer_focus()
        text = self._focused_text()
        moved = bool(text and text.step(forward=forward)) or super().focusNextPrevChild(forward)
        if (text := self._focused_text()) and (link := text.focused_link):
            y = text.y_of(link.start)
            if not 0 <= text.y() + y < self.height() - XL:
                self.scroll_to(self.rows.index(text.row), self.height() // 3 - y)
            QToolTip.showText(text.mapToGlobal(QPoint(0, y + XS)), _tip(link.address), text)
        return moved

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = popup_menu(self)
        has_selection = self._selection is not None and self._selection[0] != self._selection[1]
        menu.addAction("Copy", self.copy).setEnabled(has_selection)
        if link := self._link_at(event.pos()):
            file = file_at(link)
            name, text = ("Copy path", file.path) if file else ("Copy link", link)
            menu.addAction(name, lambda: QGuiApplication.clipboard().setText(text))
        menu.addAction("Select all", self.select_all)
        if row := self.row_at(event.pos().y()):
            self.menu_opening.emit(menu, row)
        menu.popup(event.globalPos())

    def _focused_text(self) -> LinkedText | None:
        focus = self.window().focusWidget()
        return focus if isinstance(focus, LinkedText) and focus.row in self.widgets else None

    def _select_around(self, point: QPoint, unit: QTextCursor.SelectionType) -> None:
        if widget := self._text_at(point):
            position = widget.position_at(point - widget.pos())
            cursor = cursor_over(widget.document, position, position)
            cursor.select(unit)
            start = max(cursor.selectionStart(), cursor.block().position())
            self._select((widget.row, start), (widget.row, cursor.selectionEnd()))

    def _open(self, link: str) -> None:
        if is_web(link):
            QDesktopServices.openUrl(QUrl(safe_to_open(link)))
        elif file := file_at(link):
            self.file_clicked.emit(file)

    def _scroll_past_edge(self) -> None:
        point = self.viewport().mapFromGlobal(QCursor.pos())
        if past := min(point.y(), 0) + max(point.y() - self.viewport().height(), 0):
            self.verticalScrollBar().setValue(self.verticalScrollBar().value() + past)
            self._drag_to(point)

    def _drag_to(self, point: QPoint) -> None:
        if self._selection and (place := self._place_at(point)):
            self._select(self._selection[0], place)

    def _select(self, start: Place, end: Place) -> None:
        self._selection, self.is_all_selected = (start, end), False
        self._show_highlights()

    def _show_highlights(self) -> None:
        on_screen = range(self.anchor[0], self.anchor[0] + len(self.widgets))
        selected = {row: (start, end) for row, start, end in self._selected_ranges(on_screen)}
        current_row, current = self._current_match or (None, None)
        for row, widget in self.widgets.items():
            if isinstance(widget, TextWidget | FoldHeader):
                widget.mark(SearchHighlight(self._query, current if row is current_row else None))
            if isinstance(widget, TextWidget):
                widget.select(*selected.get(row, (0, 0)))

    def _selected_ranges(self, among: range = range(END)) -> list[Range]:
        rows = self.rows
        if not self._selection or any(row not in rows for row, _ in self._selection):
            return []
        (first, start), (last, end) = sorted((rows.index(row), at) for row, at in self._selection)
        return [
            (rows[index], start if index == first else 0, end if index == last else END)
            for index in range(max(first, among.start), min(last + 1, among.stop))
        ]

    def _place_at(self, point: QPoint) -> Place | None:
        place = None
        for row, widget in self.widgets.items():
            if isinstance(widget, TextWidget) and (place is None or widget.y() <= point.y()):
                place = (row, widget.position_at(point - widget.pos()))
        return place

    def _text_at(self, point: QPoint) -> TextWidget | None:
        texts = (each for each in self.widgets.values() if isinstance(each, TextWidget))
        return next((text for text in texts if text.geometry().contains(point)), None)

    def _link_at(self, point: QPoint) -> str:
        widget = self._text_at(point)
        return widget.link_at(point - widget.pos()) if widget else ""


def _tip(link: str) -> str:
    file = file_at(link)
    return plain_tip(f"Open {file}" if file else link)
