"""How the window was left: the file that stores it, the cached theme, and the window's layout.

All of this is read before the first paint.
"""

from contextlib import suppress

from PySide6.QtCore import QByteArray, QSettings, QSize
from PySide6.QtWidgets import QSplitter, QWidget

from ullage.settings.home import Home
from ullage.ui.theme.tokens import FONT_SIZES_PX, keep_styled, look, scaled

_LEAST_SIZE, _USUAL_SIZE = QSize(860, 520), QSize(1180, 800)
# The desktop adds its own frame around the window, of a size not yet known.
_FRAME = QSize(16, 48)
_SIDEBAR_LEAST_PX, _SIDEBAR_USUAL_PX, _SIDEBAR_MOST_PX = 224, 256, 480


def view_state() -> QSettings:
    """Nothing in it matters enough to report a failure to read or write it."""
    return QSettings(str(Home.find().data_dir / "window.ini"), QSettings.Format.IniFormat)


def recall_look() -> None:
    """config.toml has the last word, but is too slow to read before the first paint."""
    state = view_state()
    look.theme = str(state.value("look/theme", look.theme))
    with suppress(ValueError):
        if (size_px := int(str(state.value("look/font_px")))) in FONT_SIZES_PX:
            look.font_px = size_px


def remember_look() -> None:
    state = view_state()
    state.setValue("look/theme", look.theme)
    state.setValue("look/font_px", look.font_px)


class WindowFrame(QSplitter):
    """The sidebar, which can be dragged wider or hidden, beside the pages."""

    def __init__(self, sidebar: QWidget, pages: QWidget) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=0)
        self._sidebar = sidebar
        keep_styled(sidebar, lambda: sidebar.setMinimumWidth(scaled(_SIDEBAR_LEAST_PX)))
        sidebar.setMaximumWidth(_SIDEBAR_MOST_PX)
        self.addWidget(sidebar)
        self.addWidget(pages)
        self.setStretchFactor(1, 1)
        self.setSizes([_SIDEBAR_USUAL_PX, 1])

    def toggle_sidebar(self) -> None:
        self._sidebar.setVisible(self._sidebar.isHidden())
        self.remember()

    def recall(self) -> None:
        """Qt moves a window back from a screen that has gone, or has shrunk."""
        state, window = view_state(), self.window()
        keep_styled(self, self._limit_window)
        geometry, sizes = state.value("layout/window"), state.value("layout/sidebar")
        if not (isinstance(geometry, QByteArray) and window.restoreGeometry(geometry)):
            window.resize(_room_for(window).boundedTo(_USUAL_SIZE))
        if isinstance(sizes, QByteArray):
            self.restoreState(sizes)
        if state.value("layout/sidebar_is_hidden", type=bool):
            self._sidebar.hide()

    def _limit_window(self) -> None:
        window = self.window()
        least = QSize(scaled(_LEAST_SIZE.width()), _LEAST_SIZE.height())
        window.setMinimumSize(least.boundedTo(_room_for(window).expandedTo(_LEAST_SIZE)))

    def remember(self) -> None:
        state = view_state()
        state.setValue("layout/window", self.window().saveGeometry())
        state.setValue("layout/sidebar", self.saveState())
        state.setValue("layout/sidebar_is_hidden", self._sidebar.isHidden())


def _room_for(window: QWidget) -> QSize:
    return window.screen().availableSize() - _FRAME
