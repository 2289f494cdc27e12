"""Turns what a program prints into plain text, with only the last frame of what it redraws."""

import codecs
import re

ROWS, COLUMNS = 50, 160
"""The size that a command on a terminal is told of. Lines are never wrapped."""

# A program can go back this far to redraw. That is more than any display of progress covers.
_MAX_LINES = 200
_MAX_CHARS = 32_768
_ESCAPE_MAX_CHARS = 512
_BINARY_MIN_BYTES = 4096

# The byte C2 starts the control characters U+0080 to U+009F.
_CONTROL_BYTES = bytes({*range(0x20), 0x7F, 0xC2} - set(b"\t\n"))
_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_CODE = re.compile(
    r"(\x1b\[[0-?]*[ -/]*[@-~]"  # These move the cursor, erase and set modes.
    r"|\x1b[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # These carry titles, links and other strings.
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f])"
)
_UNFINISHED_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]P_^][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")
_WITH_NUMBERS = re.compile(r"\x1b\[(\d{0,6})(?:;(\d{0,6}))?([A-Za-z])")
_WORD = re.compile(r"[^\W\d_]+")


class Screen:
    """Holds the latest lines, which may still be redrawn, and hands back those that scroll off.

    It differs from a terminal where a terminal would hide or garble something worth reading:
    text that starts at the left edge replaces its whole line, a message that is printed over a
    progress line keeps that line above it, and clearing spares what came before the first clear.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished_code = ""
        self._lines = [""]
        self._row = self._column = 0
        self._saved_cursor = (0, 0)
        self._home_row: int | None = None
        """Where the top of the screen was put when a program first addressed it."""
        self._scrolled_off: list[str] = []
        self._frames = ("", "")
        """The two latest texts that the cursor's line held before its present one."""
        self._was_overwritten = False
        self._answers = ""

    def feed(self, data: bytes) -> str:
        """Take in more output, and return the text that can no longer change."""
        text = self._decoder.decode(data)
        if len(data) >= _BINARY_MIN_BYTES and "\0" in text and "\ufffd" in text:
            # What looks like a code in binary data is none, and must not erase earlier output.
            self._write(text.encode().translate(None, _CONTROL_BYTES).decode(errors="replace"))
        elif not self._unfinished_code and _is_plain(data, text):
            self._write(text)
        else:
            self._interpret(self._unfinished_code + text)
        self._scroll()
        settled, self._scrolled_off = "".join(self._scrolled_off), []
        return settled

    def close(self) -> str:
        """Return all the text that is left."""
        self._write(self._decoder.decode(b"", final=True))
        self._leave_line()
        rest, self._lines, self._row = self.text(), [""], 0
        return rest

    def text(self) -> str:
        lines = self._lines.copy()
        while len(lines) > self._row + 1 and not lines[-1].strip():
            lines.pop()
        if self._row < len(lines):
            line = lines[self._row]
            lines[self._row] = line[: self._column] + line[self._column :].rstrip(" ")
        return "\n".join(lines)

    def take_answers(self) -> str:
        """What a terminal would send back. Some prompts hang until told where the cursor is."""
        answers, self._answers = self._answers, ""
        return answers

    def _interpret(self, text: str) -> None:
        unfinished = _UNFINISHED_CODE.search(text, max(0, len(text) - _ESCAPE_MAX_CHARS))
        self._unfinished_code = unfinished[0] if unfinished else ""
        text = _COLOUR.sub("", text.removesuffix(self._unfinished_code)).replace("\r\n", "\n")
        pieces = iter(_CODE.split(text))
        self._write(next(pieces))
        for code, piece in zip(pieces, pieces, strict=True):
            self._apply_code(code)
            self._write(piece)

    def _write(self, text: str) -> None:
        start = 0
        while (end := text.find("\n", start)) >= 0:
            self._put(text[start:end])
            self._leave_line()
            self._row, self._column, start = self._row + 1, 0, end + 1
            if self._row >= len(self._lines):
                self._append(text[start:])
                return
        self._put(text[start:])

    def _append(self, text: str) -> None:
        """Add lines below all others. A flood passes through here without being split up."""
        lines = text.rsplit("\n", _MAX_LINES)
        self._lines += [""] * (self._row - len(self._lines)) + lines
        self._row, self._column = len(self._lines) - 1, len(lines[-1])
        if len(lines) > _MAX_LINES:
            self._scroll()

    def _put(self, text: str) -> None:
        if not text:
            return
        line, column = self._line(), self._column
        if column:
            line = line[:column].ljust(column) + text + line[column + len(text) :]
        else:
            self._note_frame(line, overwritten=True)
            line = text
        self._lines[self._row], self._column = line, column + len(text)

    def _line(self) -> str:
        self._lines += [""] * (self._row + 1 - len(self._lines))
        return self._lines[self._row]

    def _note_frame(self, line: str, *, overwritten: bool) -> None:
        if line.strip():
            self._frames, self._was_overwritten = (self._frames[1], line), overwritten
        elif line or not overwritten:
            self._was_overwritten = False

    def _leave_line(self) -> None:
        (earlier, last), self._frames = self._frames, ("", "")
        if earlier and self._was_overwritten and self._row == len(self._lines) - 1:
            line = self._line()
            if line.strip() and _first_word(earlier) == _first_word(last) != _first_word(line):
                self._lines.insert(self._row, last)
                self._row += 1

    def _apply_code(self, code: str) -> None:
        if code == "\r":
            self._column = 0
        elif code == "\b":
            self._column = max(0, self._column - 1)
        elif code in ("\x1b7", "\x1b[s"):
            self._saved_cursor = self._row, self._column
        elif code in ("\x1b8", "\x1b[u"):
            self._move_to(*self._saved_cursor)
        elif code == "\x1bM":
            self._move("A", 1, 1)
        elif code == "\x1bc":
            self._erase("J", 2)
        elif code == "\x1b[6n":
            row = self._row - max(self._home_row or 0, len(self._lines) - ROWS)
            self._answers += f"\x1b[{max(row, 0) + 1};{min(self._column + 1, COLUMNS)}R"
        elif found := _WITH_NUMBERS.fullmatch(code):
            first, second, letter = int(found[1] or 0), int(found[2] or 0), found[3]
            if letter in "JKPX@":
                self._erase(letter, first)
            else:
                self._move(letter, first or 1, second or 1)

    def _move(self, letter: str, count: int, column: int) -> None:
        if letter in "AF":
            self._move_to(self._row - count, self._column if letter == "A" else 0)
        elif letter in "BE":
            self._move_to(self._row + count, self._column if letter == "B" else 0)
        elif letter in "CD":
            self._move_to(self._row, self._column + (count if letter == "C" else -count))
        elif letter == "G":
            self._move_to(self._row, count - 1)
        elif letter in "Hf":
            self._move_to(self._top() + min(count, ROWS) - 1, column - 1)

    def _move_to(self, row: int, column: int) -> None:
        row = max(0, min(row, len(self._lines) + ROWS))
        if row != self._row:
            self._frames = ("", "")
        width = max(COLUMNS - 1, len(self._lines[row]) if row < len(self._lines) else 0)
        self._row, self._column = row, max(0, min(column, width))

    def _top(self) -> int:
        if self._home_row is None:
            self._home_row = len(self._lines) - (not self._lines[-1])
        return max(self._home_row, len(self._lines) - ROWS)

    def _erase(self, letter: str, number: int) -> None:
        line, column, count = self._line(), self._column, min(number or 1, COLUMNS)
        if letter == "J" and number == 2:
            self._move_to(self._top(), 0)
            self._lines[self._row :] = [""]
            return
        if letter == "J" and number == 0:
            self._lines[self._row :] = [line[:column]]
        elif letter == "K":
            kept = "" if number else line[:column]
            if number == 1 and (rest := line[column + 1 :]):
                kept = " " * (column + 1) + rest
            self._note_frame("" if kept else line, overwritten=False)
            self._lines[self._row] = kept
        elif letter in "PX@" and column < len(line):
            blanks = "" if letter == "P" else " " * count
            rest = line[column if letter == "@" else column + count :]
            self._lines[self._row] = (line[:column] + blanks + rest).rstrip(" ")

    def _scroll(self) -> None:
        lines = self._lines
        gone = max(0, len(lines) - _MAX_LINES)
        chars = sum(map(len, lines[gone:]))
        while chars > _MAX_CHARS and gone < len(lines) - 1:
            chars -= len(lines[gone])
            gone += 1
        if gone:
            self._scrolled_off += "\n".join(lines[:gone]), "\n"
            del lines[:gone]
            self._row = max(0, self._row - gone)
            self._saved_cursor = self._saved_cursor[0] - gone, self._saved_cursor[1]
            if self._home_row is not None:
                self._home_row = max(0, self._home_row - gone)
        if (excess := chars - _MAX_CHARS) > 0:
            self._scrolled_off.append(lines[0][:excess])
            lines[0], self._column = lines[0][excess:], max(0, self._column - excess)


def _is_plain(data: bytes, text: str) -> bool:
    """Whether there is no control code, found many times faster than by a regular expression."""
    return len(data.translate(None, _CONTROL_BYTES)) == len(data) and not _CODE.match(text)


def _first_word(line: str) -> str:
    """Return a line's first word, which the frames of one progress line have in common."""
    word = _WORD.search(line)
    return word[0] if word else ""
