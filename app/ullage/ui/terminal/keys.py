"""What a terminal sends to its program for a key, a paste or the mouse, as xterm does."""

import re
import sys
from collections.abc import Collection

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from ullage.ui.terminal.emulator import TerminalMode

_Key, _Modifier = Qt.Key, Qt.KeyboardModifier
# Qt calls the Command key of macOS Control, and its Control key Meta.
CONTROL = _Modifier.MetaModifier if sys.platform == "darwin" else _Modifier.ControlModifier
_PLAIN: dict[int, str] = {
    _Key.Key_Return: "\r",
    _Key.Key_Enter: "\r",
    _Key.Key_Escape: "\x1b",
    _Key.Key_Backspace: "\x7f",
    _Key.Key_Tab: "\t",
    _Key.Key_Backtab: "\x1b[Z",
}
_CURSOR: dict[int, str] = {
    _Key.Key_Up: "A",
    _Key.Key_Down: "B",
    _Key.Key_Right: "C",
    _Key.Key_Left: "D",
    _Key.Key_Home: "H",
    _Key.Key_End: "F",
}
_FIRST_FUNCTIONS = {_Key.Key_F1 + index: letter for index, letter in enumerate("PQRS")}
_NUMBERED: dict[int, int] = {
    _Key.Key_Insert: 2,
    _Key.Key_Delete: 3,
    _Key.Key_PageUp: 5,
    _Key.Key_PageDown: 6,
    **{_Key.Key_F5 + index: code for index, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24))},
}
_WITH_CONTROL: dict[int, str] = {
    **{code: chr(code - 64) for code in range(ord("@"), ord("_") + 1)},
    _Key.Key_Space: "\0",
    _Key.Key_Slash: "\x1f",
    _Key.Key_Backspace: "\x17",
}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def key_bytes(event: QKeyEvent, modes: Collection[int]) -> bytes:
    key, held = event.key(), event.modifiers()
    shift, alt, control = (
        bool(held & each) for each in (_Modifier.ShiftModifier, _Modifier.AltModifier, CONTROL)
    )
    code = 1 + shift + 2 * alt + 4 * control
    if letter := _CURSOR.get(key) or _FIRST_FUNCTIONS.get(key):
        is_short = key in _FIRST_FUNCTIONS or TerminalMode.APPLICATION_KEYS in modes
        start = f"[1;{code}" if code > 1 else "O" if is_short else "["
        return f"\x1b{start}{letter}".encode()
    if number := _NUMBERED.get(key):
        return (f"\x1b[{number};{code}~" if code > 1 else f"\x1b[{number}~").encode()
    # Option on macOS, and AltGr on Windows, type characters of their own.
    if (
        alt
        and (control or sys.platform == "darwin")
        and event.text().isprintable()
        and event.text()
    ):
        return event.text().encode(errors="replace")
    text = (control and _WITH_CONTROL.get(key)) or _PLAIN.get(key) or event.text()
    return (f"\x1b{text}" if alt and text else text).encode(errors="replace")


def paste_bytes(text: str, modes: Collection[int]) -> bytes:
    """Drop control characters, with which pasted text could end the paste and run a command."""
    text = _CONTROL_CHARACTERS.sub("", text).replace("\r\n", "\r").replace("\n", "\r")
    if TerminalMode.BRACKETED_PASTE in modes:
        text = f"\x1b[200~{text}\x1b[201~"
    return text.encode(errors="replace")


def mouse_bytes(button: int, x: int, y: int, modes: Collection[int], *, is_up: bool) -> bytes:
    """`button` is xterm's number: 0 to 2 or 3 for none, plus 32 in a move, or 64 and 65 (wheel)."""
    if TerminalMode.MOUSE_DECIMAL in modes:
        return f"\x1b[<{button};{x + 1};{y + 1}{'m' if is_up else 'M'}".encode()
    return b"\x1b[M" + bytes([32 + (3 if is_up else button), min(33 + x, 255), min(33 + y, 255)])
