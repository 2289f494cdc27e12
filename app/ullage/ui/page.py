"""The base class of pages that replace the conversation, and the parts that lay them out."""

import asyncio
from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtGui import QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QFrame, QGridLayout, QScrollArea, QWidget

from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.banners import Banner
from ullage.ui.theme.tokens import XL, XS, L, M, keep_styled, scaled
from ullage.ui.widgets import Button, Card, Label, Part, centred, column, holder, icon_button, row

_WIDTH = 960
# A turn changes the figures many times a second, and no one reads that fast.
_RELOAD_INTERVAL_S = 0.15


class PageButton(Button):
    """A button in a page's bar."""

    def __init__(self, name: str, icon: str, act: Callable[[], object]) -> None:
        super().__init__(name, "quiet", icon=icon, on_click=lambda: act())
        self._is_icon_only = False

    def rename(self, name: str) -> None:
        self.present("" if self._is_icon_only else name, self._icon)
        self.setAccessibleName(name)
        self.setToolTip(name if self._is_icon_only else "")

    def set_icon_only(self, is_icon_only: bool) -> None:
        """Show only the button's icon, or its name too."""
        self._is_icon_only = is_icon_only
        self.rename(self.accessibleName())


class Page(QWidget):
    """A subclass fills `body`, and says in `load` how to bring it up to date."""

    def __init__(self, state: AppState, title: str, *tools: Part) -> None:
        super().__init__()
        self.state = state
        self._is_stale, self._is_closed = asyncio.Event(), False
        close = icon_button("close", "Close", lambda: state.page_wanted.emit(""), "Close (Esc)")
        QShortcut(QKeySequence("Esc"), close, close.click)
        self._bar = bar = QFrame()
        bar.setObjectName("title_bar")
        bar.setLayout(row(Label(title, "strong"), None, *tools, close, spacing=XS))
        bar.setContentsMargins(XL, 0, M, 0)
        bar.setFixedHeight(48)
        bar.setMinimumWidth(1)

        self.body = column(spacing=L)
        stack = column(self.body, spacing=0)
        stack.addStretch(1)
        middle = holder(stack)
        middle.setMaximumWidth(_WIDTH)
        area = QScrollArea(widgetResizable=True)
        area.setAccessibleName(title)
        area.setWidget(holder(centred(middle, margin=XL)))
        self._error_banner = Banner()
        self._error_banner.setObjectName("on_page")
        self.setLayout(column(bar, self._error_banner, area, spacing=0))
        self.setFocusProxy(area)
        state.watch(self.refresh, state.status_changed, state.occupancy_changed, state.configured)
        state.spent.connect(self.refresh)
        state.tasks.failed.connect(self._error_banner.report)

    async def load(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        self._is_stale.set()

    async def keep_updated(self) -> None:
        """Reload the page whenever it is stale, until it is detached."""
        while not self._is_closed:
            self._is_stale.clear()
            try:
                await self.load()
            except UllageError as error:
                self.state.tasks.failed.emit(error)
            await asyncio.sleep(_RELOAD_INTERVAL_S)
            await self._is_stale.wait()
        self.deleteLater()

    def detach(self) -> None:
        """Close the page. It is deleted later, since a running load still uses its widgets."""
        self._is_closed = True
        self.refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Reduce the bar's buttons to icons, from the last, until the bar fits."""
        tools = self._bar.findChildren(PageButton)
        for tool in tools:
            tool.set_icon_only(False)
        while tools and self._bar.sizeHint().width() > self.width():
            tools.pop().set_icon_only(True)


def section(title: str, *parts: Part, beside: Part = None) -> Card:
    heading = row(Label(title, "strong"), None, *filter(None, [beside]))
    card = Card(heading, *parts)
    card.body.setSpacing(M)
    return card


class Columns(QWidget):
    """Equal columns, of which there are fewer where the window is narrow or the text large."""

    def __init__(self, *cells: QWidget, least_px: int, most: int, spacing: int) -> None:
        """`least_px` is the width that a cell needs at the usual font size."""
        super().__init__()
        self._cells, self._least_px = cells, least_px
        self._counts = [count for count in range(most, 0, -1) if len(cells) % count == 0]
        self._count = 0
        self.grid = QGridLayout(self)
        self.grid.setContentsMargins(0, 0, 0, 0)
        self.grid.setSpacing(spacing)
        keep_styled(self, self._arrange)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        gap_px = self.grid.horizontalSpacing()
        fitting = (self.width() + gap_px) // (scaled(self._least_px) + gap_px)
        count = next((count for count in self._counts if count <= fitting), 1)
        if count != self._count:
            self._count = count
            for index, cell in enumerate(self._cells):
                self.grid.removeWidget(cell)
                self.grid.addWidget(cell, *divmod(index, count))
                self.grid.setColumnStretch(index, index < count)
