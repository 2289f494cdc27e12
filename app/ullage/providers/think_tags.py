"""Separates reasoning that a server leaves in a reply's text, between tags such as `<think>`."""

import re
from collections.abc import Iterator

_CLOSING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
_LONE_CLOSING_TAG = re.compile(r"(?:^|(?<=[.!?]))</think>[ \t]*(?:\r?\n|\Z)", re.MULTILINE)


class ThinkTagSplitter:
    """Only a tag that opens the reply counts. Anywhere else, the model is writing about tags."""

    def __init__(self) -> None:
        self._held = ""
        self._closing_tag: str | None = None
        self._has_reasoned = False
        self._is_answering = False

    def feed(self, piece: str) -> Iterator[tuple[bool, str]]:
        """Yield `(is_reasoning, text)` for each part whose kind is now certain."""
        self._held += piece
        while self._held:
            if self._is_answering:
                yield False, self._release(len(self._held))
            elif self._closing_tag is None:
                if not self._read_start():
                    return
            elif (end := self._held.find(self._closing_tag)) >= 0:
                yield True, self._release(end)
                self._release(len(self._closing_tag))
                self._closing_tag = None
            else:
                partial = self._held.rfind(self._closing_tag[0], -len(self._closing_tag))
                yield True, self._release(len(self._held) if partial < 0 else partial)
                return

    def flush(self) -> Iterator[tuple[bool, str]]:
        if self._held.strip():
            yield self._closing_tag is not None, self._release(len(self._held))

    def _read_start(self) -> bool:
        """Decide whether reasoning or the answer comes next. False if it is too soon to tell."""
        start = self._held.lstrip()
        if tag := next((tag for tag in _CLOSING_TAGS if start.startswith(tag)), None):
            self._held, self._closing_tag = start[len(tag) :], _CLOSING_TAGS[tag]
            self._has_reasoned = True
        elif any(tag.startswith(start) for tag in _CLOSING_TAGS):
            return False
        else:
            self._held, self._is_answering = start if self._has_reasoned else self._held, True
        return True

    def _release(self, chars: int) -> str:
        released, self._held = self._held[:chars], self._held[chars:]
        return released


def split_unopened(text: str) -> tuple[str, str]:
    """The reasoning and the answer, where a chat template put the opening tag in the prompt."""
    if "</think>" not in text or (tag := _LONE_CLOSING_TAG.search(text)) is None:
        return "", text
    before = text[: tag.start()]
    is_quoted = "<think>" in before or before.count("```") % 2 or before.rstrip().endswith(":")
    return ("", text) if is_quoted else (before, text[tag.end() :].lstrip())
