"""The list of changed files, which paints only the lines that are in view."""

from collections.abc import Sequence

from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    QSignalBlocker,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QPainter
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ullage.ui.changes.wording import file_title, line_counts
from ullage.ui.theme.icons import ICON_PX, paint_icon
from ullage.ui.theme.tokens import RADIUS, SMALL_PX, S, colors, font, keep_styled, scaled
from ullage.ui.widgets import plain_tip, write_line
from ullage.ui.wording import signed_counts
from ullage_daemon.protocol.review import ChangedFile

_LINE_HEIGHT = 28
_Index = QModelIndex | QPersistentModelIndex


class ChangedFileList(QListView):
    """A list with one current file or, if it is given `ticked`, with a tick box for each."""

    chosen = Signal(object)
    """Carries the `ChangedFile` that is now the current one, or that was ticked or unticked."""

    def __init__(self, name: str, ticked: set[str] | None = None) -> None:
        super().__init__(uniformItemSizes=True)
        self.setMouseTracking(True)
        self.ticked = ticked
        self._files = _Files(self)
        self.setModel(self._files)
        self.setItemDelegate(_FilePainter(self))
        self.setAccessibleName(name)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setLayoutMode(QListView.LayoutMode.Batched)
        keep_styled(self, self.doItemsLayout)
        if ticked is None:
            self.selectionModel().currentChanged.connect(self._announce)
        else:
            self.clicked.connect(self._tick)

    @property
    def files(self) -> Sequence[ChangedFile]:
        return self._files.files

    @property
    def current(self) -> ChangedFile | None:
        return self.files[at] if (at := self.currentIndex().row()) >= 0 else None

    def set_files(self, files: Sequence[ChangedFile]) -> None:
        """Stay on the same file or, if it has gone, on the one that took its place."""
        path, at = self.current and self.current.path, max(0, self.currentIndex().row())
        at = next((index for index, file in enumerate(files) if file.path == path), at)
        with QSignalBlocker(self):
            self._files.replace(files)
            if self.ticked is None and (at := min(at, len(files) - 1)) != self.currentIndex().row():
                self.setCurrentIndex(self._files.index(at))

    def follow(self, index: int) -> None:
        """Mark the file that the diff has been scrolled to."""
        if index != self.currentIndex().row():
            with QSignalBlocker(self):
                self.setCurrentIndex(self._files.index(index))

    def height_for(self, most_lines: int) -> int:
        return min(most_lines, len(self.files)) * scaled(_LINE_HEIGHT) + 2 * self.frameWidth()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and self.ticked is not None and self.current:
            self._tick(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def _tick(self, index: QModelIndex) -> None:
        assert self.ticked is not None
        self.ticked ^= {self.files[index.row()].path}
        self.viewport().update()
        self._announce()

    def _announce(self) -> None:
        self.chosen.emit(self.current)


class _Files(QAbstractListModel):
    def __init__(self, view: ChangedFileList) -> None:
        super().__init__(view)
        self._view = view
        self.files: Sequence[ChangedFile] = []

    def replace(self, files: Sequence[ChangedFile]) -> None:
        """Replace the files without a model reset, which would lose the scroll position."""
        was, now = len(self.files), len(files)
        if now > was:
            self.beginInsertRows(QModelIndex(), was, now - 1)
        elif now < was:
            self.beginRemoveRows(QModelIndex(), now, was - 1)
        self.files = files
        if now != was:
            (self.endInsertRows if now > was else self.endRemoveRows)()
        self._view.viewport().update()

    def rowCount(self, parent: _Index = QModelIndex()) -> int:  # noqa: B008, N802
        return len(self.files)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        file, ticked = self.files[index.row()], self._view.ticked
        if role == Qt.ItemDataRole.DisplayRole:
            choice = "" if ticked is None else "ticked" if file.path in ticked else "left out"
            return f"{file_title(file)} {file.status} {line_counts(file)} {choice}".strip()
        return plain_tip(file_title(file)) if role == Qt.ItemDataRole.ToolTipRole else None


class _FilePainter(QStyledItemDelegate):
    def __init__(self, view: ChangedFileList) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        return QSize(0, scaled(_LINE_HEIGHT))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        view, theme, box = self._view, colors(), option.rect.adjusted(0, 1, 0, -1)
        file, is_current = view.files[index.row()], index.row() == view.currentIndex().row()
        is_marked = is_current and (view.ticked is None or view.hasFocus())
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if is_marked or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.pressed if is_marked else theme.hover))
            painter.drawRoundedRect(box, RADIUS, RADIUS)
        tick = "box-ticked" if view.ticked and file.path in view.ticked else "box"
        icon = "file" if view.ticked is None else tick
        top = box.top() + (box.height() - ICON_PX) // 2
        paint_icon(painter, icon, theme.muted, QRectF(box.left() + S, top, ICON_PX, ICON_PX))
        free = box.adjusted(2 * S + ICON_PX, 0, -S, 0)
        painter.setFont(font(SMALL_PX))
        for text, color in reversed(signed_counts(file.added, file.removed)):
            write_line(painter, free, text, getattr(theme, color), at_end=True)
        if file.status != "modified":
            write_line(painter, free, file.status, theme.muted, at_end=True)
        folder, _, name = file.path.rpartition("/")
        painter.setFont(font())
        write_line(painter, free, name, theme.text)
        painter.setFont(font(SMALL_PX))
        write_line(painter, free, folder, theme.muted)
        painter.restore()
