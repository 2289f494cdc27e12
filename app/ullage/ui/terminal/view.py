"""The terminal's widget: it draws the screen, takes keys and the mouse, and holds the selection."""

import sys
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFocusEvent,
    QGuiApplication,
    QInputEvent,
    QInputMethodEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from ullage.ui.quoting import QUOTE_KEYS
from ullage.ui.terminal import TERMINAL_KEYS
from ullage.ui.terminal.emulator import Emulator, TerminalMode
from ullage.ui.terminal.keys import CONTROL, key_bytes, mouse_bytes, paste_bytes
from ullage.ui.terminal.painting import GridPainter
from ullage.ui.terminal.screen import CellPosition
from ullage.ui.theme.tokens import XS, M, colors, keep_styled
from ullage.ui.transcript.links import links_in
from ullage.ui.widgets import popup_menu

_Modifier, _Button = Qt.KeyboardModifier, Qt.MouseButton
_CLIPBOARD = "Ctrl+" if sys.platform == "darwin" else "Ctrl+Shift+"
_BUTTONS = {_Button.LeftButton: 0, _Button.MiddleButton: 1, _Button.RightButton: 2}
_NO_BUTTON, _DRAG, _WHEEL_UP, _WHEEL_DOWN = 3, 32, 64, 65
_MOUSE_MODES = {TerminalMode.MOUSE_CLICKS, TerminalMode.MOUSE_DRAGS, TerminalMode.MOUSE_MOVES}
_WHEEL_PER_LINE = 40
_FRAME_MS = 16
# A program redraws all of its screen at each new size, so a drag is followed only as it pauses.
_RESIZE_MS = 40
_MIN_ROWS, _MIN_COLUMNS = 2, 20
_WORD_ENDS = frozenset(" \"'`()[]{}<>,;|│")


class TerminalView(QAbstractScrollArea):
    typed = Signal(object)
    """Carries the bytes of a key, a paste or a click."""
    answered = Signal(object)
    """Carries the bytes of the terminal's own reply to a program."""
    grid_changed = Signal(int, int)
    selection_changed = Signal()
    quote_wanted = Signal()
    link_clicked = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.emulator = Emulator(24, 80, lambda text: self.answered.emit(text.encode()))
        self._screen = self.emulator.screen
        self._selection: tuple[CellPosition, CellPosition] | None = None
        """These are where the selection began, and its end that moves."""
        self._first_number = self._wheel = 0
        self._frame = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._frame.timeout.connect(self.viewport().update)
        self._fit_soon = QTimer(self, singleShot=True, interval=_RESIZE_MS)
        self._fit_soon.timeout.connect(self.fit)
        self._commands: dict[str, Callable[[], object]] = {
            f"{_CLIPBOARD}C": self._copy,
            f"{_CLIPBOARD}V": self._paste,
            "Ctrl+Ins": self._copy,
            "Shift+Ins": self._paste,
            QUOTE_KEYS: self.quote_wanted.emit,
            "Ctrl+Shift+Up": partial(self._select_lines, -1),
            "Ctrl+Shift+Down": partial(self._select_lines, 1),
            "Shift+PgUp": lambda: self._scroll_by(1 - self._screen.rows),
            "Shift+PgDown": lambda: self._scroll_by(self._screen.rows - 1),
        }
        self.setAccessibleName("Terminal")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setViewportMargins(M, XS, 0, XS)
        self.viewport().setMouseTracking(True)
        self.viewport().setCursor(Qt.CursorShape.IBeamCursor)
        keep_styled(self, self._restyle)

    @property
    def selected_text(self) -> str:
        return self._screen.text(*sorted(self._selection)) if self._selection else ""

    @property
    def has_selection(self) -> bool:
        return self._selection is not None and self._selection[0] != self._selection[1]

    @property
    def shown_text(self) -> str:
        return self._screen.text((self._top, 0), (self._top + self._screen.rows, 0)).rstrip()

    def feed(self, output: str) -> None:
        was_alternate = self._screen.is_alternate
        self.emulator.feed(output)
        if self._screen.is_alternate != was_alternate:
            self._select(None)
        self._follow_screen()

    def fit(self) -> None:
        """Give the screen as many rows and columns as there is room for."""
        rows = max(_MIN_ROWS, self.viewport().height() // self._grid.cell_height)
        columns = max(_MIN_COLUMNS, int(self.viewport().width() / self._grid.cell_width))
        if self.isVisible() and (rows, columns) != (self._screen.rows, self._screen.columns):
            self._screen.resize(rows, columns)
            self._select(None)
            self._follow_screen()
            self.grid_changed.emit(rows, columns)

    def paintEvent(self, event: QPaintEvent) -> None:
        screen, grid, top = self._screen, self._grid, self._top
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), grid.background)
            for row in range(screen.rows):
                grid.paint(painter, row, screen.line(top + row), self._selected_in(top + row))
            row, x = screen.top_number + screen.y - top, min(screen.x, screen.columns - 1)
            if TerminalMode.CURSOR in self.emulator.modes and row < screen.rows:
                if self.hasFocus():
                    grid.paint_cursor(painter, row, x, screen.lines[screen.y])
                else:
                    painter.setPen(QColor(colors().faint))
                    painter.drawRect(grid.box(row, x, x + 1).adjusted(0, 0, -1, -1))
        self.setAccessibleDescription(self.shown_text)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_soon.start()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        if not self._frame.isActive():
            self._frame.start()

    def event(self, event: QEvent) -> bool:
        """Take every key from the window's shortcuts, except those that a terminal can't send."""
        if isinstance(event, QKeyEvent) and event.type() is QEvent.Type.ShortcutOverride:
            event.setAccepted(_keys_of(event) in self._commands or not _is_for_window(event))
            return True
        return super().event(event)

    def focusNextPrevChild(self, forward: bool) -> bool:  # noqa: N802
        return False

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._report_focus(b"\x1b[I")

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._report_focus(b"\x1b[O")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if command := self._commands.get(_keys_of(event)):
            command()
        else:
            self._type(key_bytes(event, self.emulator.modes))

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._type(event.commitString().encode(errors="replace"))

    def inputMethodQuery(self, query: Qt.InputMethodQuery) -> object:  # noqa: N802
        if query is Qt.InputMethodQuery.ImCursorRectangle:
            return self._grid.box(self._screen.y, self._screen.x, self._screen.x + 1)
        return super().inputMethodQuery(query)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() is _Button.LeftButton and event.modifiers() & _Modifier.ControlModifier:
            self._open_link(self._position(event.position()))
        elif not self._report_mouse(event, 0) and event.button() is _Button.LeftButton:
            place = self._position(event.position(), nearest_edge=True)
            extends = self.has_selection and event.modifiers() & _Modifier.ShiftModifier
            self._select((self._selection[0] if extends and self._selection else place, place))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._report_mouse(event, _DRAG) and self._selection and event.buttons():
            y = event.position().y()
            self._scroll_by((y > self.viewport().height()) - (y < 0))
            self._select((self._selection[0], self._position(event.position(), nearest_edge=True)))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._report_mouse(event, 0)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self._report_mouse(event, 0):
            number, start = self._position(event.position())
            cells, end = self._screen.line(number).cells, start
            while 0 < start <= len(cells) and cells[start - 1] not in _WORD_ENDS:
                start -= 1
            while end < len(cells) and cells[end] not in _WORD_ENDS:
                end += 1
            self._select(((number, start), (number, end)))

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._wheel += event.angleDelta().y()
        lines = int(self._wheel / _WHEEL_PER_LINE)
        self._wheel -= lines * _WHEEL_PER_LINE
        modes = self.emulator.modes
        if self._wants_mouse(event):
            number, x = self._position(event.position())
            button = _WHEEL_UP if lines > 0 else _WHEEL_DOWN
            step = mouse_bytes(button, x, number - self._top, modes, is_up=False)
            self.typed.emit(step * -(-abs(lines) // 3))
        elif self._screen.is_alternate:  # A pager scrolls by the arrow keys.
            key = Qt.Key.Key_Up if lines > 0 else Qt.Key.Key_Down
            press = QKeyEvent(QEvent.Type.KeyPress, key, _Modifier.NoModifier)
            self.typed.emit(key_bytes(press, modes) * abs(lines))
        else:
            self._scroll_by(-lines)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() is QContextMenuEvent.Reason.Mouse and self._wants_mouse(event):
            return
        menu = popup_menu(self)
        for text, keys in [
            ("Copy", f"{_CLIPBOARD}C"),
            ("Paste", f"{_CLIPBOARD}V"),
            ("Add to message", QUOTE_KEYS),
        ]:
            action = menu.addAction(text, QKeySequence(keys))
            action.triggered.connect(lambda _=False, keys=keys: self._commands[keys]())
            action.setEnabled(text == "Paste" or self.has_selection)
        menu.popup(event.globalPos())

    @property
    def _top(self) -> int:
        return self._first_number + self.verticalScrollBar().value()

    def _restyle(self) -> None:
        self._grid = GridPainter()
        self.emulator.theme_colors = colors().text, colors().canvas
        self._fit_soon.start()

    def _follow_screen(self) -> None:
        """Stay at the end, or else on the lines that are being read."""
        screen, bar = self._screen, self.verticalScrollBar()
        top = screen.top_number if bar.value() == bar.maximum() else self._top
        self._first_number = screen.first_number
        bar.setRange(0, screen.top_number - screen.first_number)
        bar.setPageStep(screen.rows)
        bar.setValue(max(0, top - screen.first_number))
        self.scrollContentsBy(0, 0)

    def _scroll_by(self, lines: int) -> None:
        self.verticalScrollBar().setValue(self.verticalScrollBar().value() + lines)

    def _type(self, keys: bytes) -> None:
        if keys:
            self._select(None)
            self._scroll_by(self.verticalScrollBar().maximum())
            self.typed.emit(keys)

    def _copy(self) -> None:
        if text := self.selected_text:
            QGuiApplication.clipboard().setText(text)

    def _paste(self) -> None:
        self._type(paste_bytes(QGuiApplication.clipboard().text(), self.emulator.modes))

    def _select(self, selection: tuple[CellPosition, CellPosition] | None) -> None:
        if selection != self._selection:
            self._selection = selection
            self.selection_changed.emit()
            self.viewport().update()

    def _select_lines(self, step: int) -> None:
        """Select whole lines from the keyboard, starting above the prompt."""
        screen = self._screen
        start, (number, _) = self._selection or [(screen.top_number + screen.y, 0)] * 2
        number = max(screen.first_number, min(number + step, screen.top_number + screen.rows))
        self._select((start, (number, 0)))
        self._scroll_by(min(0, number - self._top) + max(0, number - self._top - screen.rows))

    def _selected_in(self, number: int) -> range:
        start, end = sorted(self._selection or [(0, 0)] * 2)
        if not start[0] <= number <= end[0]:
            return range(0)
        first = start[1] if number == start[0] else 0
        return range(first, end[1] if number == end[0] else self._screen.columns)

    def _position(self, point: QPointF, *, nearest_edge: bool = False) -> CellPosition:
        row = max(0, min(int(point.y()) // self._grid.cell_height, self._screen.rows - 1))
        x = int(point.x() / self._grid.cell_width + nearest_edge / 2)
        return self._top + row, max(0, min(x, self._screen.columns - (not nearest_edge)))

    def _open_link(self, place: CellPosition) -> None:
        screen, first, last = self._screen, place[0], place[0]
        while screen.line(first - 1).wraps:
            first -= 1
        while screen.line(last).wraps:
            last += 1
        at = len(screen.text((first, 0), (place[0], place[1] + 1))) - 1
        for start, end, address in links_in(screen.text((first, 0), (last + 1, 0)), is_code=True):
            if start <= at < end and place[1] < len(screen.line(place[0]).cells):
                self.link_clicked.emit(address)

    def _wants_mouse(self, event: QInputEvent) -> bool:
        """Holding Shift keeps the mouse for selecting, as in other terminals."""
        is_asked = not _MOUSE_MODES.isdisjoint(self.emulator.modes)
        return is_asked and not event.modifiers() & _Modifier.ShiftModifier

    def _report_mouse(self, event: QMouseEvent, drag: int) -> bool:
        if not self._wants_mouse(event):
            return False
        modes, (number, x) = self.emulator.modes, self._position(event.position())
        button = _BUTTONS.get(event.buttons() if drag else event.button())
        if drag and not event.buttons() and TerminalMode.MOUSE_MOVES in modes:
            button = _NO_BUTTON
        if button is not None and not (
            drag and _MOUSE_MODES & modes == {TerminalMode.MOUSE_CLICKS}
        ):
            is_up = event.type() is QEvent.Type.MouseButtonRelease
            self.typed.emit(mouse_bytes(button + drag, x, number - self._top, modes, is_up=is_up))
        return True

    def _report_focus(self, report: bytes) -> None:
        self.viewport().update()
        if TerminalMode.FOCUS in self.emulator.modes:
            self.answered.emit(report)


def _keys_of(event: QKeyEvent) -> str:
    return QKeySequence(event.keyCombination()).toString()


def _is_for_window(event: QKeyEvent) -> bool:
    held = event.modifiers()
    if _keys_of(event) in (TERMINAL_KEYS, "Ctrl+=", "Ctrl++", "Ctrl+-", "Ctrl+0", "Ctrl+,"):
        return True
    is_command_key = CONTROL is not _Modifier.ControlModifier
    return bool(held & _Modifier.ControlModifier) and (
        is_command_key or bool(held & _Modifier.ShiftModifier)
    )
