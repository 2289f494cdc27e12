"""The project's folders as a tree. A folder is listed only when it is opened."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from ullage.agent.api import ProjectFiles
from ullage.domain.errors import UllageError
from ullage.ui.tasks import TaskRunner
from ullage.ui.theme.icons import ICON_PX, paint_icon
from ullage.ui.theme.tokens import colors
from ullage.ui.widgets import ENTER_KEYS

# A folder shows this many entries at first, and this many more at each request.
_PAGE = 500
_PATH = Qt.ItemDataRole.UserRole


@dataclass
class _ListedFolder:
    item: QTreeWidgetItem
    limit: int = _PAGE
    version: str = ""


class FileTree(QTreeWidget):
    """Paths are from the project's root. A folder's ends in `/`, and the root's is empty."""

    chosen = Signal(str)

    def __init__(self, tasks: TaskRunner) -> None:
        super().__init__()
        self._tasks = tasks
        self._files: ProjectFiles | None = None
        self._folders: dict[str, _ListedFolder] = {}
        self._listing = asyncio.Lock()
        self.setObjectName("file_tree")
        self.setAccessibleName("Project files")
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(ICON_PX)
        self.setExpandsOnDoubleClick(False)
        self.itemClicked.connect(self._choose)
        self.itemExpanded.connect(lambda item: tasks.spawn(self._list(item.data(0, _PATH), item)))

    def set_project(self, files: ProjectFiles) -> None:
        self.clear()
        # PySide keeps its wrapper of Qt's own root item after the tree has gone, and then mistakes
        # whatever is next made at that address for it. It tracks an item that Python made.
        root = QTreeWidgetItem(self)
        root.setData(0, _PATH, "")
        self.setRootIndex(self.indexFromItem(root))
        self._files, self._folders = files, {"": _ListedFolder(root)}

    async def refresh(self) -> None:
        """List again each open folder that has changed."""
        await self._list("")
        for path in list(self._folders):
            if (folder := self._folders.get(path)) and folder.item.isExpanded():
                with suppress(UllageError):  # It has just gone, as its parent's listing will show.
                    await self._list(path)

    async def reveal(self, path: str) -> None:
        """Open the folders that lead to `path`, and select it if it is listed."""
        parent, item = "", None
        for name in path.rstrip("/").split("/"):
            await self._list(parent, item)
            folder = self._folders.get(parent)
            wanted = parent + name, f"{parent}{name}/"
            children = _children(folder.item) if folder else ()
            if not (item := next((c for c in children if c.data(0, _PATH) in wanted), None)):
                return
            parent = item.data(0, _PATH)
            item.setExpanded(parent.endswith("/"))
            self.setCurrentItem(item)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ENTER_KEYS:
            super().keyPressEvent(event)
        elif item := self.currentItem():
            self._choose(item)

    def drawBranches(  # noqa: N802
        self, painter: QPainter, rect: QRect, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        painter.fillRect(rect, colors().canvas)  # Qt would shade it apart from the selected name.
        if (index.data(_PATH) or "").endswith("/"):
            name = "chevron-down" if self.isExpanded(index) else "chevron-right"
            box = QRectF(rect.right() - ICON_PX + 2, rect.center().y() - 6, 14, 14)
            paint_icon(painter, name, colors().muted, box)

    def _choose(self, item: QTreeWidgetItem) -> None:
        if (path := item.data(0, _PATH)) is None:
            folder = self._folders[parent := self.indexFromItem(item).parent().data(_PATH)]
            folder.limit, folder.version = folder.limit + _PAGE, ""
            self._tasks.spawn(self._list(parent))
        elif path.endswith("/"):
            item.setExpanded(not item.isExpanded())
        else:
            self.chosen.emit(path)

    async def _list(self, path: str, item: QTreeWidgetItem | None = None) -> None:
        if item:
            self._folders.setdefault(path, _ListedFolder(item))
        async with self._listing:
            if not (self._files and (folder := self._folders.get(path))):
                return
            listing = await self._files.list_folder(f"./{path}", folder.limit, folder.version)
            if listing and self._folders.get(path) is folder:
                folder.version = listing.version
                self._fill(folder.item, path, listing.names, listing.total - len(listing.names))

    def _fill(self, parent: QTreeWidgetItem, path: str, names: list[str], more: int) -> None:
        """Touch only the entries that differ, so that open folders and the selection stay."""
        wanted, kept = {path + name for name in names}, set()
        for item in list(_children(parent)):
            if (each := item.data(0, _PATH)) in wanted:
                kept.add(each)
                continue
            parent.removeChild(item)
            if each and each.endswith("/"):
                self._folders = {p: f for p, f in self._folders.items() if not p.startswith(each)}
        for index, name in enumerate(names):
            if path + name not in kept:
                item = QTreeWidgetItem([name.rstrip("/")])
                item.setData(0, _PATH, path + name)
                if name.endswith("/"):
                    item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
                parent.insertChild(index, item)
        if more:
            parent.addChild(QTreeWidgetItem([f"Show more ({more:,} left)…"]))


def _children(parent: QTreeWidgetItem) -> Iterator[QTreeWidgetItem]:
    return filter(None, map(parent.child, range(parent.childCount())))
