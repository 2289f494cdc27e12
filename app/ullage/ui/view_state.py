"""How the window was left: the file that stores it, the cached theme, and the window's layout.

All of this is read before the first paint.
"""

from contextlib import suppress

from PySide6.QtCore import QByteArray, QSettings, QSize
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

from ullage.settings.home import Home
from ullage.ui.theme.tokens import FONT_SIZES_PX, keep_styled, look, scaled

_MIN_SIZE, _DEFAULT_SIZE = QSize(700, 520), QSize(1180, 800)
# In a narrower window than this, the sidebar is shown only while the user picks something in it.
_WITH_SIDEBAR_PX = 860
# The desktop adds its own frame around the window, of a size not yet known.
_FRAME = QSize(16, 48)
_SIDEBAR_MIN_PX, _SIDEBAR_DEFAULT_PX, _SIDEBAR_MAX_PX = 224, 256, 480


def view_state() -> QSettings:
    """Open window.ini. Nothing in it matters enough to report a failure to read or write it."""
    return QSettings(str(Home.find().data_dir / "window.ini"), QSettings.Format.IniFormat)


def restore_look() -> None:
    """Apply the cached theme, because config.toml is too slow to read before the first paint."""
    state = view_state()
    look.theme = str(state.value("look/theme", look.theme))
    with suppress(ValueError):
        if (size_px := int(str(state.value("look/font_px")))) in FONT_SIZES_PX:
            look.font_px = size_px


def save_look() -> None:
    state = view_state()
    state.setValue("look/theme", look.theme)
    state.setValue("look/font_px", look.font_px)


class WindowFrame(QSplitter):
    """The sidebar, which can be dragged wider or hidden, beside the pages."""

    def __init__(self, sidebar: QWidget, pages: QWidget, *, is_saved: bool) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=0)
        self._sidebar, self._is_saved = sidebar, is_saved
        self._is_narrow = False
        self._wants_sidebar = True
        """This is the user's choice for a window that has room for the sidebar."""
        keep_styled(sidebar, lambda: sidebar.setMinimumWidth(scaled(_SIDEBAR_MIN_PX)))
        sidebar.setMaximumWidth(_SIDEBAR_MAX_PX)
        self.addWidget(sidebar)
        self.addWidget(pages)
        self.setStretchFactor(1, 1)
        self.setSizes([_SIDEBAR_DEFAULT_PX, 1])

    def toggle_sidebar(self) -> None:
        self._sidebar.setVisible(self._sidebar.isHidden())
        if not self._is_narrow:
            self._wants_sidebar = not self._sidebar.isHidden()
            self.save()

    def make_room(self) -> None:
        """Hide the sidebar if the window is too narrow to keep it beside the pages."""
        if self._is_narrow:
            self._sidebar.hide()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if (is_narrow := self.width() < _WITH_SIDEBAR_PX) != self._is_narrow:
            self._is_narrow = is_narrow
            self._sidebar.setVisible(self._wants_sidebar and not is_narrow)
        super().resizeEvent(event)

    def restore(self) -> None:
        """Restore the layout. Qt moves the window back from a screen that has gone or shrunk."""
        state, window = view_state(), self.window()
        keep_styled(self, self._limit_window)
        geometry, sizes = state.value("layout/window"), state.value("layout/sidebar")
        if not (isinstance(geometry, QByteArray) and window.restoreGeometry(geometry)):
            window.resize(_available_size(window).boundedTo(_DEFAULT_SIZE))
        if isinstance(sizes, QByteArray):
            self.restoreState(sizes)
        if not self._is_saved or state.value("layout/sidebar_is_hidden", type=bool):
            self._wants_sidebar = False
            self._sidebar.hide()

    def _limit_window(self) -> None:
        window = self.window()
        minimum = QSize(scaled(_MIN_SIZE.width()), _MIN_SIZE.height())
        window.setMinimumSize(minimum.boundedTo(_available_size(window).expandedTo(_MIN_SIZE)))

    def save(self) -> None:
        if not self._is_saved:
            return
        state = view_state()
        state.setValue("layout/window", self.window().saveGeometry())
        state.setValue("layout/sidebar", self.saveState())
        state.setValue("layout/sidebar_is_hidden", not self._wants_sidebar)


def _available_size(window: QWidget) -> QSize:
    return window.screen().availableSize() - _FRAME
