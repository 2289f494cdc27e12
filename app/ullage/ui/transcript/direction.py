"""Which way a paragraph runs, and how code keeps its order inside one that runs right to left."""

import re
import unicodedata

_CODE_OR_ADDRESS = re.compile(r"`[^`]*`|https?://\S+")
_WORD = re.compile(r"[^\W\d_]+")
_ISOLATE, _END_ISOLATE = "\N{LEFT-TO-RIGHT ISOLATE}", "\N{POP DIRECTIONAL ISOLATE}"


def is_right_to_left(markdown: str) -> bool:
    """Go by the words outside code, since talk of code often starts with a name in Latin letters.

    Such talk is full of English terms too, so a third of the words is enough.
    """
    if markdown.isascii():
        return False
    words = _WORD.findall(_CODE_OR_ADDRESS.sub(" ", markdown))
    mirrored = sum(unicodedata.bidirectional(word[0]) in ("R", "AL") for word in words)
    return 3 * mirrored >= len(words) > 0


def with_code_isolated(html: str) -> str:
    """Without this, `run()` would read `()run`."""
    return html.replace("<code>", f"{_ISOLATE}<code>").replace("</code>", f"</code>{_END_ISOLATE}")


def unisolated(text: str) -> str:
    return text.replace(_ISOLATE, "").replace(_END_ISOLATE, "")
