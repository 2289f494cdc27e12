"""Finds and removes what Whisper writes that nobody said. It is pure."""

import re

# Whisper describes what is not speech, as in "[BLANK_AUDIO]" and "(coughs)".
_NO_WORDS = re.compile(r"(?:\[[^\]]*\]|\([^)]*\)|\*[^*]*\*|[^\w\[(*])*")
_JOINED_WORDS = re.compile(r"\w*_\w*")
_SHORTEST_LOOP_CHARS = 3
_LONG_REPEAT = re.compile(r"(.{20}).*\1")


def tidy(text: str, vocabulary: str) -> str:
    """Return the words on one line, or nothing if the text only describes a noise.

    Priming with names like `tax_rules` makes Whisper join other words too, so these are parted.
    """
    names = set(_JOINED_WORDS.findall(vocabulary.lower()))
    text = _JOINED_WORDS.sub(
        lambda word: word[0] if word[0].lower() in names else word[0].replace("_", " "), text
    )
    return "" if _NO_WORDS.fullmatch(text) else " ".join(text.split())


def without_loop(text: str) -> str:
    """If the text ends by repeating a phrase, cut it after the first time."""
    text = f" {text}"
    for period in range(_SHORTEST_LOOP_CHARS, len(text) // 2 + 1):
        if text[-period:] == text[-2 * period : -period]:
            end = len(text) - period
            while end > period and text[end - 1] == text[end - 1 - period]:
                end -= 1
            return text[:end].strip()
    return text.strip()


def may_be_loop(text: str) -> bool:
    """Whether the text repeats itself, as Whisper does when it misses the end of the speech."""
    return without_loop(text) != text or bool(_LONG_REPEAT.search(text.lower()))
