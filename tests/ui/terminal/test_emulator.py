"""What a program's output leaves on the screen, and what keys and pastes send to it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent

from ullage.ui.terminal.emulator import Emulator, TerminalMode
from ullage.ui.terminal.keys import CONTROL, key_bytes, mouse_bytes, paste_bytes
from ullage.ui.terminal.lines import CellStyle
from ullage.ui.terminal.screen import SCROLLBACK_LINES

SEEDED = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def fed(*pieces, rows=3, columns=6):
    answers = []
    emulator = Emulator(rows, columns, answers.append)
    for piece in pieces:
        emulator.feed(piece.replace("^", "\x1b"))
    return emulator.screen, answers


def shown(screen):
    return "|".join("".join(line.cells).rstrip() for line in screen.lines)


def everything(screen):
    return screen.text((screen.first_number, 0), (screen.top_number + screen.rows, 0)).rstrip("\n")


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("abcdef\r\ng", "abcdef|g|"),
        ("abcdefg", "abcdef|g|"),
        ("^[?7labcdefgh", "abcdeh||"),
        ("abcde文", "abcde|文|"),
        ("文字\rx", "x 字||"),
        ("e\u0301✓\ufe0fx", "e\u0301✓\ufe0fx||"),
        ("abcd^[2G^[2P", "ad||"),
        ("abcd^[2G^[@x", "axbcd||"),
        ("abcd^[2G^[2X", "a  d||"),
        ("abcd^[3G^[1K", "   d||"),
        ("a\r\nb\r\nc^[2;1H^[J", "a||"),
        ("a\r\nb\r\nc^[1;2r^[2;1H\nx", "b|x|c"),
        ("a\r\nb\r\nc^[H^Mx", "x|a|b"),
        ("a\r\nb\r\nc^[H^[M", "b|c|"),
        ("a^[?1049hvim^[?1049lb", "ab||"),
        ("^(0lqk^(Bq", "┌─┐q||"),
        ("a^[3b", "aaaa||"),
        ("^[?4m^[>4;2m^[4:3m^[2 q^]0;title\a^P+q544e^\\^]52;c;eA==^\\ok", "ok||"),
    ],
)
def test_output_leaves_the_screen_that_xterm_would(output, expected):
    assert shown(fed(output)[0]) == expected


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("1;31;104", CellStyle(1, 12, bold=True)),
        ("38;5;200;48;2;1;2;3;3", CellStyle(200, (1, 2, 3), italic=True)),
        ("38:2::9:8:7;4:3", CellStyle((9, 8, 7), underline=True)),
        ("1;4;58;5;1;22;4:0", CellStyle()),
        ("7;;32", CellStyle(2)),
    ],
)
def test_colours_and_styles(codes, expected):
    assert fed(f"^[{codes}mx")[0].lines[0].styles == [expected]


def test_questions_are_answered_but_never_with_a_programs_own_text():
    _, answers = fed("ab^[6n^]11;?\a^]2;rm -rf x\a^[21t^]52;c;?\a")
    assert answers == ["\x1b[1;3R", "\x1b]11;rgb:ffff/ffff/ffff\x1b\\"]


def test_the_scrollback_keeps_the_latest_lines():
    screen, _ = fed("".join(f"{number}\r\n" for number in range(6000)))
    assert everything(screen).split() == [str(n) for n in range(5998 - SCROLLBACK_LINES, 6000)]


PIECES = st.sampled_from(
    [*"ab文\u0301\r\n\t\b^;?]\a\\", "^[", "^M", "^7", "^8", "^[?1049h", "^[?1049l", "^[?7l", "^[4h"]
) | st.builds("^[{};{}{}".format, *[st.integers(0, 9)] * 2, st.sampled_from("@ABCDHJKLMPSTXZbdmr"))


@SEEDED
@given(st.lists(PIECES, max_size=60).map("".join), st.integers(2, 5), st.integers(2, 9))
def test_it_makes_no_difference_where_output_is_divided(output, rows, columns):
    whole, divided = fed(output)[0], fed(*output)[0]
    assert (everything(whole), whole.x, whole.y) == (everything(divided), divided.x, divided.y)
    whole.resize(rows, columns)
    whole.write("文a")
    assert len(whole.lines) == rows > whole.y
    assert all(len(line.cells) == len(line.styles) for line in whole.lines)


@SEEDED
@given(
    st.lists(st.text("ab文", min_size=1, max_size=20), max_size=8),
    st.lists(st.tuples(st.integers(2, 6), st.integers(2, 12)), max_size=4),
)
def test_resizing_loses_no_text(lines, sizes):
    screen, _ = fed("".join(f"{line}\r\n" for line in lines), "$")
    for size in sizes:
        screen.resize(*size)
    assert everything(screen) == "\n".join([*lines, "$"])
    assert screen.lines[screen.y].cells == ["$"]


_NONE, _ALT = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.AltModifier


@pytest.mark.parametrize(
    ("key", "held", "modes", "expected"),
    [
        (Qt.Key.Key_Up, _NONE, (), b"\x1b[A"),
        (Qt.Key.Key_Up, _NONE, [TerminalMode.APPLICATION_KEYS], b"\x1bOA"),
        (Qt.Key.Key_Left, CONTROL, (), b"\x1b[1;5D"),
        (Qt.Key.Key_F10, _NONE, (), b"\x1b[21~"),
        (Qt.Key.Key_BracketLeft, CONTROL, (), b"\x1b"),
        (Qt.Key.Key_Backspace, _ALT, (), b"\x1b\x7f"),
        (Qt.Key.Key_Alt, _ALT, (), b""),
    ],
)
def test_keys(key, held, modes, expected):
    assert key_bytes(QKeyEvent(QEvent.Type.KeyPress, key, held), modes) == expected


def test_a_paste_cannot_end_its_own_brackets():
    sent = paste_bytes("a\x1b[201~\nb\x03", [TerminalMode.BRACKETED_PASTE])
    assert sent == b"\x1b[200~a[201~\rb\x1b[201~"


def test_the_mouse_is_reported_in_the_form_that_was_asked_for():
    assert mouse_bytes(0, 299, 1, [TerminalMode.MOUSE_DECIMAL], is_up=True) == b"\x1b[<0;300;2m"
    assert mouse_bytes(0, 0, 1, (), is_up=False) == b'\x1b[M !"'
