"""Keeps an attached text within its budget."""

from ullage.domain.messages import Attachment

# About an hour of speech, or a thousand lines of code. Every later request pays for it again.
BUDGET_TOKENS = 12_000
CHARS_PER_TOKEN = 4

_BUDGET_CHARS = BUDGET_TOKENS * CHARS_PER_TOKEN
# A cut falls between lines, unless that would waste more of the budget than this.
_SLACK_CHARS = 1_000


def keeping_start(name: str, text: str) -> Attachment:
    if len(text) <= _BUDGET_CHARS:
        return Attachment(name=name, text=text)
    line_end = text.rfind("\n", _BUDGET_CHARS - _SLACK_CHARS, _BUDGET_CHARS + 1)
    return Attachment(name=name, text=text, sent_to=line_end if line_end > 0 else _BUDGET_CHARS)


def keeping_end(name: str, text: str, max_chars: int = _BUDGET_CHARS) -> Attachment:
    if (over := len(text) - max_chars) <= 0:
        return Attachment(name=name, text=text)
    line_start = text.find("\n", over - 1, over + _SLACK_CHARS) + 1
    return Attachment(name=name, text=text, sent_from=line_start or over)


def pasted(text: str, window_tokens: int | None) -> Attachment:
    """Whole, like what is typed, unless it is more than the window could ever hold."""
    name, text = "Pasted text", text.encode(errors="replace").decode()
    if window_tokens and len(text) > window_tokens * CHARS_PER_TOKEN:
        return keeping_start(name, text)
    return Attachment(name=name, text=text)
