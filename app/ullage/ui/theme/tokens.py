"""The colours, spacing and type that every part of the window is drawn with."""

import json
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QFont, QGuiApplication

from ullage_resources import read_text

# Spacing, in pixels, on a scale of four.
XS, S, M, L, XL = 4, 8, 12, 16, 24
RADIUS, CARD_RADIUS = 8, 12
# Type, at the usual font size. `font` and `scaled` turn these into the size in force.
SMALL_PX, BODY_PX, PROSE_PX, HEADING_PX, TITLE_PX = 12, 13, 14, 16, 24
FONT_SIZES_PX = range(10, 21)
COLUMN_WIDTH = 760


class Colors(NamedTuple):
    """One theme's colours, each as `#rrggbb`. A `_soft` colour is a background for its namesake."""

    canvas: str
    sidebar: str
    surface: str
    sunken: str
    hover: str
    pressed: str
    border: str
    border_strong: str
    text: str
    muted: str
    faint: str
    accent: str
    accent_hover: str
    accent_soft: str
    on_accent: str
    selection: str
    warning: str
    warning_soft: str
    danger: str
    danger_soft: str
    added: str
    added_soft: str
    keyword: str
    string: str
    number: str
    function: str
    series: list[str]
    """These colour the parts of a chart. None of them is amber or red."""


class Theme(QObject):
    """The theme and font size that the user has chosen. `style.apply_theme` changes them."""

    changed = Signal()
    """The colours or the font size have changed."""

    theme = "system"
    font_px = BODY_PX


look = Theme()


class _ThemeListener(QObject):
    def __init__(self, owner: QObject, restyle: Callable[[], object]) -> None:
        super().__init__(owner)
        self._restyle = restyle
        look.changed.connect(self._follow)

    def _follow(self) -> None:
        self._restyle()


def keep_styled(owner: QObject, restyle: Callable[[], object]) -> None:
    """Call `restyle` now, and after each change of theme or font size while `owner` lives."""
    _ThemeListener(owner, restyle)
    restyle()


def scaled(usual_px: int) -> int:
    """Scale a length that holds text to the current font size."""
    return round(usual_px * look.font_px / BODY_PX)


@cache
def theme_colors(name: str) -> Colors:
    return Colors(**json.loads(read_text(f"themes/{name}.json")))


def colors() -> Colors:
    """The colours of the theme in force. Ask at each paint, since it can change at any time."""
    is_dark = QGuiApplication.palette().window().color().lightness() < 128
    return theme_colors("dark" if is_dark else "light")


def level_color(fraction: float, warning_fraction: float = 0.8) -> str:
    """Return the name of the colour for a limit of which `fraction` is used."""
    return "danger" if fraction >= 0.95 else "warning" if fraction >= warning_fraction else "accent"


def font(size_px: int = BODY_PX, weight: QFont.Weight = QFont.Weight.Normal) -> QFont:
    result = QGuiApplication.font()
    result.setPixelSize(scaled(size_px))
    result.setWeight(weight)
    return result


def mono_font(size_px: int = BODY_PX) -> QFont:
    result = QFont(["SF Mono", "Menlo", "Cascadia Mono", "Consolas", "DejaVu Sans Mono"])
    result.setStyleHint(QFont.StyleHint.Monospace)
    result.setPixelSize(scaled(size_px))
    return result
