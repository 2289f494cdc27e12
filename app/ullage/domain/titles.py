"""What a conversation is called. No model is asked: the first message says enough."""

import re
from collections.abc import Container
from itertools import count

from ullage.domain.text import one_line

MAX_TITLE_CHARS = 200
_AUTOMATIC_CHARS = 60

# A request that has not come to its point by here is not going to.
_READ_CHARS = 4000

# "Look." says too little, so such a sentence takes the next one with it.
_SHORTEST_SENTENCE_CHARS = 8

_FENCE = r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)"
_NOISE = (
    (r"(?m)^[ \t]*(?:(?:#{1,6}|[-*+>]|\d+[.)]|\[[ x]\])[ \t]+)+", ""),
    (r"(?m)^[-=*_` ~]+$", ""),
    (r"!?\[([^\[\]\n]*)\]\([^()\s]*\)", r"\1"),
    (r"(?<!\S)https?://(?:www\.)?", ""),
    (r"(?<!\S)@(?:[^\s/]*/)*(?=[^\s/])", ""),
    (r"(?<![\w*])(\*{1,3}|~~)(?=[^\s*./])(.+?)(?<=\S)\1(?![\w*])", r"\2"),
    (r"`+([^`\n]+)`+", r"\1"),
    (r"(?i)\A\s*(?:(?:hi|hello|hey)(?: there)?[,.!]\s+)?(?:please,? )?(?=\w)", ""),
)
_SENTENCE_END = r"(?<!\b[a-z]\.[a-z])\.(?= )|(?<=[?!])(?= )|[。\n]|(?<=[？！])"  # noqa: RUF001
_FORK = r" \(fork(?: \d+)?\)$"


def title_of(message: str) -> str:
    """Return a message's first sentence, without markup. The title is never empty."""
    start = message.lstrip()[:_READ_CHARS].replace("\r\n", "\n")
    prose = re.sub(_FENCE, "", start)
    if not prose.strip():
        prose = re.sub(r"(?m)^ *(```|~~~).*", "", start)
    for pattern, replacement in _NOISE:
        prose = re.sub(pattern, replacement, prose)
    prose = prose.strip()
    end = re.compile(_SENTENCE_END).search(prose, _SHORTEST_SENTENCE_CHARS)
    sentence = one_line(prose[: end.start() if end else None]).rstrip(".:,; 。") or one_line(start)
    return _shortened(_capitalised(sentence)) or "Untitled"


def fork_title(title: str, taken: Container[str]) -> str:
    stem = re.sub(_FORK, "", title)
    names = (f"{stem} (fork{f' {number}' * (number > 1)})" for number in count(1))
    return next(name for name in names if name not in taken)


def _capitalised(sentence: str) -> str:
    """Capitalise the first word, unless it is a name such as `main.py` or `iOS`."""
    first = sentence.partition(" ")[0]
    is_word = len(first) > 1 and first.isalpha() and first.islower()
    return sentence[0].upper() + sentence[1:] if is_word else sentence


def _shortened(sentence: str) -> str:
    if len(sentence) <= _AUTOMATIC_CHARS:
        return sentence
    space = sentence.rfind(" ", _AUTOMATIC_CHARS // 2, _AUTOMATIC_CHARS)
    return sentence[: space if space > 0 else _AUTOMATIC_CHARS - 1].rstrip(",;:") + "…"
