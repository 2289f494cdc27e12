"""Reads a message as the answer to a request for approval."""

import re
import unicodedata

from ullage.domain.live import Verdict

_WORDS = {
    Verdict.ONCE: (
        "y, yes, yes please, yeah, yep, ok, okay, sure, go, go ahead, go on, do it, proceed, "
        "allow, allow once, approve, approved, "
        "ja, oui, si, sí, sim, да, はい, 是, 好, 好的, 可以, 네"
    ),
    Verdict.ALWAYS: "always, yes always, allow always, always allow",
    Verdict.NO: (
        "n, no, nope, no thanks, deny, refuse, nein, non, não, нет, いいえ, 不, 不要, 아니요"
    ),
}
_VERDICTS = {word: verdict for verdict, words in _WORDS.items() for word in words.split(", ")}
_MAX_CHARS = 40


def verdict_in(text: str) -> Verdict | None:
    """Return the verdict if the text is nothing else. "Yes, but…" and "ok?" allow nothing."""
    if len(text) > _MAX_CHARS:
        return None
    plain = unicodedata.normalize("NFKC", text).casefold().replace(",", " ")
    return _VERDICTS.get(" ".join(plain.split()).rstrip(".!。 "))


def starts_with_no(text: str) -> bool:
    """Whether the first clause is a refusal, as in "No, use tabs", and not in "No tabs"."""
    start = unicodedata.normalize("NFKC", text[: _MAX_CHARS + 1])
    return verdict_in(re.split(r"[,.:;!。、\n—]| - ", start, maxsplit=1)[0]) is Verdict.NO
