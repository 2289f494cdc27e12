"""Turns a reply into sentences to speak while it streams, without its code and tables."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

_FENCE = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)])\s+)?(`{3,}(?=[^`]*$)|~{3,})(.*)")
_MARKER = re.compile(r"(?:[\s>]|#{1,6}\s|[-*+]\s|\d{1,9}[.)]\s|\[[ xX]\]\s)*")
_INDENTED = re.compile(r"(?: {4}|\t)(?!\s*(?:[-*+]|\d+[.)])\s)")
# A table's row starts so, as does a call that a model writes as text.
_NOT_PROSE = re.compile(r'[|<{}"\]]\s*$|[|<{]|\[\{|"\w+":')
_CODE_SPAN = re.compile(r"`+[^`]*(?:`+|$)")
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?]+[\"')*_]*(?=\s+\S)|[\u3002\uff01\uff1f](?=.)"
)
_NAME = re.compile(r"[\w./:@-]{1,40}(?:\(\))?")
_ADDRESS = re.compile(r"https?://\S+")
# A longer run without a sentence's end is spoken in parts, so that speech never waits for long.
_MAX_CHARS = 400

_MARKDOWN = MarkdownIt()


class ProseSplitter:
    def __init__(self) -> None:
        self._pending = ""
        """This is the part of the current line that has not been spoken."""
        self._is_line_begun = self._is_line_skipped = False
        self._fence = ""

    def feed(self, text: str) -> Iterator[str]:
        for piece in re.findall(rf"\n|[^\n]{{1,{_MAX_CHARS}}}", text):
            if piece == "\n":
                yield from self.end_line()
            elif not self._is_line_skipped:
                self._pending += piece
                yield from self._take_sentences()

    def end_line(self) -> Iterator[str]:
        fence = None if self._is_line_begun else _FENCE.match(self._pending)
        if fence and not self._fence:
            self._fence = fence[1]
        elif fence and fence[1].startswith(self._fence) and not fence[2].strip():
            self._fence = ""
        elif not self._is_line_skipped and self._is_prose():
            yield from self._take(len(self._pending))
        self._pending, self._is_line_begun, self._is_line_skipped = "", False, False

    def _take_sentences(self) -> Iterator[str]:
        while not self._is_line_skipped and (end := self._sentence_end()):
            if self._is_prose():
                yield from self._take(end)
            else:
                self._is_line_skipped = True

    def _sentence_end(self) -> int:
        if found := _SENTENCE_END.search(self._without_code(), self._start()):
            return found.end()
        if len(self._pending) > _MAX_CHARS:
            return self._pending.rfind(" ", 1) + 1 or len(self._pending)
        return 0

    def _is_prose(self) -> bool:
        line = self._pending
        return self._is_line_begun or not (
            self._fence
            or _FENCE.match(line)
            or _INDENTED.match(line)
            or _NOT_PROSE.match(line, self._start())
            or " | " in self._without_code()
        )

    def _start(self) -> int:
        """Where the words begin, after the marks of a heading, a list or a quotation."""
        marker = None if self._is_line_begun else _MARKER.match(self._pending)
        return marker.end() if marker else 0

    def _without_code(self) -> str:
        return _CODE_SPAN.sub(lambda span: "x" * len(span[0]), self._pending)

    def _take(self, end: int) -> Iterator[str]:
        spoken = _as_spoken(self._pending[self._start() : end])
        self._pending, self._is_line_begun = self._pending[end:], True
        if any(character.isalnum() for character in spoken):
            yield spoken


def _as_spoken(markdown: str) -> str:
    """Drop the markup. Inline code is said only if it is a name, which a sentence needs."""
    parts = []
    for token in _MARKDOWN.parseInline(markdown)[0].children or ():
        if token.type == "text":
            parts.append(_ADDRESS.sub("a link", token.content).replace("*", ""))
        elif token.type == "code_inline":
            parts.append(token.content if _NAME.fullmatch(token.content) else "some code")
    return " ".join("".join(parts).replace("_", " ").split())
