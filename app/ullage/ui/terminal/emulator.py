"""Reads a program's output as xterm does, and applies it to a screen.

A sequence that is not known here is skipped whole. None can reach the clipboard or a file, and no
answer repeats text that a program sent.
"""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache
from typing import Any

from ullage.ui.terminal.lines import PLAIN, CellColor, CellStyle
from ullage.ui.terminal.screen import TerminalScreen

_TOKEN = re.compile(
    r"(?P<text>[^\x00-\x1f\x7f-\x9f]+)"
    r"|(?P<newline>\r\n)"
    r"|\x1b\[(?P<parameters>[0-?]*)(?P<csi>[ -/]*[@-~])"
    r"|\x1b(?P<string>[\]PX^_][^\x07\x18\x1b]*)(?:[\x07\x18]|\x1b\\|(?=\x1b.))"
    r"|(?P<unfinished>\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x18\x1b]*\x1b?|[ -/]*)\Z)"
    r"|\x1b(?P<escape>[ -/]*[0-~])"
    r"|(?P<control>.)",
    re.DOTALL,
)
_UNFINISHED_MAX_CHARS = 256
_TAB_COLUMNS = 8
_LINE_DRAWING = str.maketrans("`afgjklmnopqrstuvwxyz{|}~", "◆▒°±┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")
_FLAGS = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "reverse", 8: "hidden", 9: "strike"}
_STYLE_CHANGES: dict[int, dict[str, Any]] = {
    0: PLAIN._asdict(),
    **{code: {name: True} for code, name in _FLAGS.items()},
    **{20 + code: {name: False} for code, name in _FLAGS.items()},
    21: {"underline": True},
    22: {"bold": False, "dim": False},
    **{30 + number + 52 * (number > 7): {"foreground": number} for number in range(16)},
    **{40 + number + 52 * (number > 7): {"background": number} for number in range(16)},
    39: {"foreground": None},
    49: {"background": None},
}
_COLOR_FIELDS = {38: "foreground", 48: "background", 58: ""}


class TerminalMode(IntEnum):
    """The modes that programs turn on and off, by xterm's numbers."""

    APPLICATION_KEYS = 1
    ORIGIN = 6
    WRAP = 7
    CURSOR = 25
    MOUSE_CLICKS = 1000
    MOUSE_DRAGS = 1002
    MOUSE_MOVES = 1003
    FOCUS = 1004
    MOUSE_DECIMAL = 1006
    BRACKETED_PASTE = 2004


_ALTERNATE_SCREEN_MODES = {47, 1047, 1049}


class Emulator:
    def __init__(self, rows: int, columns: int, answer: Callable[[str], None]) -> None:
        """`answer` types the reply to a program's question, such as where the cursor is."""
        self.screen = TerminalScreen(rows, columns)
        self.theme_colors = "#000000", "#ffffff"
        """Programs ask for the text's and the background's colours, to choose their own."""
        self._answer = answer
        self.reset()

    def reset(self) -> None:
        """Undo the settings that a program may have left, and keep what is on the main screen."""
        screen = self.screen
        self.modes: set[int] = {TerminalMode.WRAP, TerminalMode.CURSOR}
        self._unfinished = self._last_character = ""
        self._draws_lines, self._charset = [False, False], 0
        screen.use_alternate(False)
        screen.style, screen.wraps, screen.inserts = PLAIN, True, False
        screen.top, screen.bottom = 0, screen.rows - 1

    def feed(self, output: str) -> None:
        screen, output, self._unfinished = self.screen, self._unfinished + output, ""
        for token in _TOKEN.finditer(output):
            match token.lastgroup:
                case "text":
                    text = token[0]
                    text = (
                        text.translate(_LINE_DRAWING) if self._draws_lines[self._charset] else text
                    )
                    self._last_character = text[-1]
                    screen.write(text)
                case "newline":
                    screen.x = 0
                    screen.line_feed()
                case "csi":
                    self._sequence(token["parameters"][:_UNFINISHED_MAX_CHARS], token["csi"])
                case "string":
                    self._string(token["string"])
                case "unfinished":  # Only the two ends of a long string, such as an image, matter.
                    self._unfinished = token[0][:-1][:_UNFINISHED_MAX_CHARS] + token[0][-1]
                case "escape":
                    self._escape(token["escape"])
                case _:
                    self._control(token[0])

    def _control(self, character: str) -> None:
        screen = self.screen
        match character:
            case "\r":
                screen.x = 0
            case "\n" | "\v" | "\f":
                screen.line_feed()
            case "\b":
                screen.move_by(-1, 0)
            case "\t" if screen.x < screen.columns:
                screen.move_by(_TAB_COLUMNS - screen.x % _TAB_COLUMNS, 0)
            case "\x0e" | "\x0f":
                self._charset = int(character == "\x0e")

    def _escape(self, name: str) -> None:
        screen = self.screen
        match name:
            case "7":
                screen.save_cursor()
            case "8":
                screen.restore_cursor()
            case "D" | "E":
                screen.x *= name == "D"
                screen.line_feed()
            case "M":
                screen.reverse_line_feed()
            case "c":
                self.reset()
                screen.erase_screen(2)
                screen.move_to(0, 0)
            case _ if name[0] in "()":
                self._draws_lines[name[0] == ")"] = name[1] == "0"

    def _string(self, text: str) -> None:
        if text in ("]10;?", "]11;?"):
            color = self.theme_colors[text == "]11;?"]
            channels = "/".join(color[at : at + 2] * 2 for at in (1, 3, 5))
            self._answer(f"\x1b{text[:-1]}rgb:{channels}\x1b\\")

    def _sequence(self, parameters: str, name: str) -> None:
        if parameters[:1] in ("<", "=", ">", "?"):
            name, parameters = parameters[0] + name, parameters[1:]
        if name == "m":
            self.screen.style = _restyled(self.screen.style, parameters)
            return
        numbers = _numbers(parameters, ";")
        if name in ("?h", "?l"):
            for mode in numbers:
                self._set_mode(mode, name == "?h")
        elif name in ("h", "l") and 4 in numbers:
            self.screen.inserts = name == "h"
        elif name == "!p":
            self.reset()
        elif name in ("c", ">c", "n"):
            self._report(name, numbers[0])
        elif not self._move(name, numbers[0] or 1, numbers[1] if numbers[1:] else 0):
            self._edit(name, numbers[0])

    def _move(self, name: str, count: int, second: int) -> bool:  # noqa: C901 - a flat table
        screen = self.screen
        top = screen.top if TerminalMode.ORIGIN in self.modes else 0
        match name:
            case "A" | "F":
                screen.move_by(-screen.columns * (name == "F"), -count)
            case "B" | "E" | "e":
                screen.move_by(-screen.columns * (name == "E"), count)
            case "C" | "D" | "a":
                screen.move_by(-count if name == "D" else count, 0)
            case "G" | "`":
                screen.move_to(count - 1, screen.y)
            case "H" | "f":
                screen.move_to(second - 1, top + count - 1)
            case "Z":
                screen.move_to((-(-screen.x // _TAB_COLUMNS) - count) * _TAB_COLUMNS, screen.y)
            case "d":
                screen.move_to(screen.x, top + count - 1)
            case "r":
                screen.set_region(count - 1, (second or screen.rows) - 1)
            case "s":
                screen.save_cursor()
            case "u":
                screen.restore_cursor()
            case _:
                return False
        return True

    def _edit(self, name: str, number: int) -> None:  # noqa: C901 - a flat table
        screen, count = self.screen, number or 1
        match name:
            case "@":
                screen.insert_cells(count)
            case "J" | "?J":
                screen.erase_screen(number)
            case "K" | "?K":
                screen.erase_line(number)
            case "L":
                screen.insert_lines(screen.y, count)
            case "M":
                screen.delete_lines(screen.y, count)
            case "P":
                screen.delete_cells(count)
            case "S":
                screen.scroll_up(count)
            case "T":
                screen.insert_lines(screen.top, count)
            case "X":
                screen.erase_cells(screen.x, screen.x + count)
            case "b":
                screen.write(self._last_character * min(count, screen.columns))

    def _report(self, name: str, number: int) -> None:
        screen = self.screen
        answers = {
            ("c", 0): "?62;22c",
            (">c", 0): ">1;10;0c",
            ("n", 5): "0n",
            ("n", 6): f"{screen.y + 1};{min(screen.x + 1, screen.columns)}R",
        }
        if answer := answers.get((name, number)):
            self._answer(f"\x1b[{answer}")

    def _set_mode(self, mode: int, is_on: bool) -> None:
        if mode in _ALTERNATE_SCREEN_MODES:
            self.screen.use_alternate(is_on)
        elif is_on:
            self.modes.add(mode)
        else:
            self.modes.discard(mode)
        self.screen.wraps = TerminalMode.WRAP in self.modes


def _numbers(text: str, separator: str) -> list[int]:
    return [min(int(each), 9999) if each.isdigit() else 0 for each in text.split(separator)]


@lru_cache(maxsize=1024)
def _restyled(style: CellStyle, parameters: str) -> CellStyle:
    """A colour's numbers follow its code after semicolons, or are joined to it by colons."""
    groups = [_numbers(each, ":") for each in parameters.split(";")]
    changes: dict[str, Any] = {}
    while groups:
        code, *details = groups.pop(0)
        if code in _COLOR_FIELDS:
            if not details:
                length = 4 if groups[:1] == [[2]] else 2
                details, groups = [each[0] for each in groups[:length]], groups[length:]
            changes[_COLOR_FIELDS[code]] = _color(details)
        else:
            changes |= _STYLE_CHANGES.get(24 if (code, details) == (4, [0]) else code, {})
    changes.pop("", None)
    return style._replace(**changes)


def _color(details: list[int]) -> CellColor:
    match [min(number, 255) for number in details]:
        case [5, number]:
            return number
        case [2, *_, red, green, blue]:
            return red, green, blue
    return None
