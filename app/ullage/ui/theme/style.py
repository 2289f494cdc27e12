"""Applies a theme and a font size to the application."""

import sys
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from ullage.ui.theme import tokens
from ullage.ui.theme.tokens import look, scaled
from ullage_resources import ROOT

_SCHEMES = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}


def follow_system(app: QApplication, sheets: str = "*") -> None:
    """Apply `look`, and follow the system's light or dark scheme while the theme is "system"."""
    if sys.platform == "linux":  # Elsewhere people expect the system's own typeface.
        font = app.font()
        font.setFamilies(["Inter", font.family()])
        app.setFont(font)
    apply_styles(app, sheets)
    app.styleHints().colorSchemeChanged.connect(
        lambda: apply_theme(app, "system") if look.theme == "system" else None
    )


def apply_theme(app: QApplication, theme: str, font_px: int | None = None) -> None:
    """Switch to `theme`, which is system, light or dark, and tell the widgets."""
    look.theme, look.font_px = theme, font_px or look.font_px
    apply_styles(app)
    look.changed.emit()


def apply_styles(app: QApplication, sheets: str = "*") -> None:
    """Set the palette, the font and the style sheets whose names match the pattern `sheets`."""
    hints = app.styleHints()
    hints.setColorScheme(_SCHEMES.get(look.theme, Qt.ColorScheme.Unknown))  # For the title bar.
    is_dark = _SCHEMES.get(look.theme, hints.colorScheme()) is Qt.ColorScheme.Dark
    name = "dark" if is_dark else "light"
    colors = tokens.theme_colors(name)
    app.setStyleSheet("")  # Qt takes far longer to replace a sheet than to drop one and add one.
    app.setFont(tokens.font())
    app.setPalette(_palette(colors))
    # The shared widgets' rules come first, so that a feature's own can overrule them.
    paths = sorted(
        (ROOT / "themes").glob(f"{sheets}.qss"),
        key=lambda path: (path.stem != "widgets", path.stem != "controls", path.stem),
    )
    app.setStyleSheet(
        Template("".join(path.read_text(encoding="utf-8") for path in paths)).substitute(
            colors._asdict(),
            name=name,
            icons=(ROOT / "icons").as_posix(),
            radius=tokens.RADIUS,
            card_radius=tokens.CARD_RADIUS,
            small_px=scaled(tokens.SMALL_PX),
            body_px=scaled(tokens.BODY_PX),
            prose_px=scaled(tokens.PROSE_PX),
            heading_px=scaled(tokens.HEADING_PX),
            title_px=scaled(tokens.TITLE_PX),
        )
    )


def _palette(colors: tokens.Colors) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colors.surface), QColor(colors.canvas))
    for color, roles in [
        (colors.text, [role.WindowText, role.Text, role.ButtonText, role.HighlightedText]),
        (colors.surface, [role.Base]),
        (colors.selection, [role.Highlight]),
        (colors.faint, [role.PlaceholderText]),
        (colors.accent, [role.Link, role.Accent]),
    ]:
        for each in roles:
            palette.setColor(each, QColor(color))
    return palette
