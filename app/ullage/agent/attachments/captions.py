"""The speech in a WebVTT or SubRip file, without its numbers, times and markup."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

SUFFIXES = (".vtt", ".srt")

_TIME = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,3})?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})")
_NON_CUE_BLOCK = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
# Only the tags that the formats have, since SubRip does not escape a spoken `List<String>`.
_MARKUP = re.compile(
    rf"</?(?:[biucv]|ruby|rt)(?:\.[^\s<>]*)?>|</?(?:font|lang)(?:\s[^<>]*)?>|<{_TIME}>"
    r"|\{\\[^{}]*\}",
    re.IGNORECASE,
)
_WORD_TIME = re.compile(rf"<{_TIME}>")
_ENTITY = re.compile(r"&#?\w{1,8};")

# Rolling captions show a line again in a cue that follows with no pause.
_ROLL_S = 0.05
# In YouTube's captions every other cue repeats a line. In others, a cue may do so by chance.
_ROLLING_SHARE = 0.25


class _Cue(NamedTuple):
    start_s: float
    end_s: float
    lines: list[str]


def speech(captions: str) -> str:
    """Return the spoken text, line for line. A speaker is named when the voice changes."""
    spoken, voice = [], ""
    for line in _without_repeats(list(_cues(captions.split("\n")))):
        before, *parts = map(_plain, _VOICE.split(line))
        if before:
            spoken.append(before)
        for name, words in zip(parts[::2], parts[1::2], strict=True):
            if words or name != voice:
                spoken.append(words if name == voice else f"{name}: {words}".rstrip())
            voice = name
    return "\n".join(spoken)


def _cues(lines: list[str]) -> Iterator[_Cue]:
    timings = [(at, found) for at, line in enumerate(lines) if (found := _TIMING.match(line))]
    ends = [*(at for at, _ in timings), len(lines)][1:]
    for (at, timing), end in zip(timings, ends, strict=True):
        body = lines[at + 1 : end]
        # The line before the next timing is that cue's number or name.
        is_apart = len(body) > 1 and not body[-2].strip()
        if end < len(lines) and body and (is_apart or body[-1].strip().isdigit()):
            body.pop()
        yield _Cue(_seconds(timing[1]), _seconds(timing[2]), list(_cue_lines(body)))


def _cue_lines(body: list[str]) -> Iterator[str]:
    for previous, line in pairwise(["-->", *body]):
        if not previous.strip() and _NON_CUE_BLOCK.match(line):
            return
        if _plain(line):
            yield line


def _without_repeats(cues: list[_Cue]) -> Iterator[str]:
    """Drop the lines that rolling captions repeat. In other captions, a repeat was spoken."""
    shown = [[_plain(line) for line in cue.lines] for cue in cues]
    carried = sum(len(now) > 1 and before[-1:] == now[:1] for before, now in pairwise(shown))
    times_words = any(_WORD_TIME.search(line) for cue in cues for line in cue.lines)
    rolls = times_words or carried > len(cues) * _ROLLING_SHARE
    for at, cue in enumerate(cues):
        repeated = 0
        if rolls and at and cue.start_s - cues[at - 1].end_s <= _ROLL_S:
            # Rolling captions have three rows at most, and the last of several is new.
            sizes = (2, 1) if len(cue.lines) > 2 else (1,)
            repeated = next((n for n in sizes if shown[at - 1][-n:] == shown[at][:n]), 0)
        yield from cue.lines[repeated:]


def _plain(text: str) -> str:
    bare = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", text))
    return " ".join(bare.split())


def _seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))
