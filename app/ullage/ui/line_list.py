"""A list of painted lines, which stays quick with thousands. The sidebar and the pickers use it."""

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeyEvent, QPainter
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from ullage.ui.theme.icons import ICON_PX, paint_icon
from ullage.ui.theme.tokens import RADIUS, SMALL_PX, S, colors, font, keep_styled, scaled
from ullage.ui.widgets import ENTER_KEYS, plain_tip, write_line
from ullage_daemon.protocol.records import record

LINE_HEIGHT = 32
ICON_SLOT_WIDTH = 2 * S + ICON_PX
FOLDER_CHARS = 44
_DETAIL_HEIGHT = 18
_Index = QModelIndex | QPersistentModelIndex


@record(kw_only=True)
class ListLine:
    key: str
    text: str
    icon: str = ""
    icon_color: str = "muted"
    detail: str = ""
    """The detail is a second, muted line."""
    detail_match: tuple[int, int] = (0, 0)
    """These are the start and the end of the highlighted part of `detail`."""
    note: str = ""
    """The note is a word at the end of the line."""
    note_color: str = "muted"
    button: str = ""
    """This icon replaces the note while the pointer is over the line."""
    tip: str = ""
    is_heading: bool = False
    is_current: bool = False
    is_strong: bool = False
    is_quiet: bool = False

    @property
    def height(self) -> int:
        return scaled(LINE_HEIGHT + _DETAIL_HEIGHT * bool(self.detail)) + S * self.is_heading


def path_line(path: str, key: str) -> ListLine:
    """Make the line of a file, or of a folder if the path ends in a slash."""
    folder, _, name = path.rstrip("/").rpartition("/")
    note = folder if len(folder) <= FOLDER_CHARS else f"…{folder[-FOLDER_CHARS:]}"
    icon = "folder" if path.endswith("/") else "file"
    return ListLine(key=key, text=name, icon=icon, note=note, tip=path)


class LineList(QListWidget):
    chosen = Signal(object)
    """Carries the `ListLine` that was clicked, or that Enter was pressed on."""

    def __init__(self, name: str, *, is_picker: bool = False) -> None:
        """A picker's current line follows the pointer, and is highlighted even without focus."""
        super().__init__()
        self._is_picker = is_picker
        self.lines: Sequence[ListLine] = []
        self.setAccessibleName(name)
        self.setItemDelegate(_LinePainter(self))
        self.setMouseTracking(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.clicked.connect(lambda index: self.chosen.emit(self.lines[index.row()]))
        if is_picker:
            self.entered.connect(self.setCurrentIndex)
        keep_styled(self, self._measure)

    def set_lines(self, lines: Sequence[ListLine]) -> None:
        """Touch only the items that differ, so that the scroll position and the focus stay."""
        old, self.lines = self.lines, lines
        while self.count() > len(lines):
            self.takeItem(self.count() - 1)
        for index, line in enumerate(lines):
            if index >= len(old):
                self.addItem(QListWidgetItem())
            elif old[index] is line or old[index] == line:
                continue
            item = self.item(index)
            item.setText(" ".join(filter(None, [line.text, line.note, line.detail])))
            item.setToolTip(plain_tip(line.tip))
            item.setSizeHint(QSize(0, line.height))
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ENTER_KEYS:
            super().keyPressEvent(event)
        elif self.currentRow() >= 0:
            self.chosen.emit(self.lines[self.currentRow()])

    def is_highlighted(self, row: int) -> bool:
        """Whether the line is drawn as the one that the keyboard is on."""
        return row == self.currentRow() and (self._is_picker or self.hasFocus())

    def _measure(self) -> None:
        for index, line in enumerate(self.lines):
            self.item(index).setSizeHint(QSize(0, line.height))


class _LinePainter(QStyledItemDelegate):
    def __init__(self, lines: LineList) -> None:
        super().__init__(lines)
        self._list = lines

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        line, theme = self._list.lines[index.row()], colors()
        box = option.rect.adjusted(0, 1 + S * line.is_heading, 0, -1)
        is_hovered = bool(option.state & QStyle.StateFlag.State_MouseOver)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if is_hovered or line.is_current or self._list.is_highlighted(index.row()):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.pressed if line.is_current else theme.hover))
            painter.drawRoundedRect(box, RADIUS, RADIUS)
        free = QRect(box.topLeft(), QSize(box.width(), scaled(LINE_HEIGHT) - 2))
        icon_box = QRectF(S, 0, ICON_PX, ICON_PX).translated(free.topLeft())
        icon_box.translate(0, (free.height() - ICON_PX) // 2)
        if line.icon:
            color = theme.accent if line.icon == "check" else getattr(theme, line.icon_color)
            paint_icon(painter, line.icon, color, icon_box)
        free.adjust(ICON_SLOT_WIDTH, 0, -S, 0)
        painter.setFont(font(SMALL_PX))
        _paint_detail(painter, free.translated(0, scaled(_DETAIL_HEIGHT)), line)
        if line.button and is_hovered:
            paint_icon(painter, line.button, theme.text, icon_box.translated(free.width() + S, 0))
            free.adjust(0, 0, -ICON_PX - S, 0)
        else:
            write_line(painter, free, line.note, getattr(theme, line.note_color), at_end=True)
        weight = QFont.Weight.Medium if line.is_heading else QFont.Weight.Normal
        painter.setFont(font(weight=QFont.Weight.DemiBold if line.is_strong else weight))
        is_muted = line.is_heading or line.is_quiet
        write_line(painter, free, line.text, theme.muted if is_muted else theme.text)
        painter.restore()


def _paint_detail(painter: QPainter, free: QRect, line: ListLine) -> None:
    (start, end), theme = line.detail_match, colors()
    parts = line.detail[:start], line.detail[start:end], line.detail[end:]
    for part, color in zip(parts, (theme.muted, theme.accent, theme.muted), strict=True):
        write_line(painter, free, part, color)
        free.adjust(-S, 0, 0, 0)  # It is one run of text, so no gap is left.
