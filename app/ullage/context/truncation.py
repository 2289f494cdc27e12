"""Cuts text to fit a number of tokens."""

from ullage.context.calibration import Calibration

_ANY_BYTES = 2**31


def head(text: str, calibration: Calibration, max_tokens: int, max_bytes: int = _ANY_BYTES) -> str:
    """The start of `text`, within both limits and never empty, ending with a line where it can."""
    # No tokenizer packs much more into a token, and this keeps the work in step with the result.
    max_bytes = max(4, min(max_bytes, max_tokens * 16))
    part = text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")
    while len(part) > 1 and (tokens := calibration.text_tokens(part)) > max_tokens:
        part = part[: max(1, len(part) * max_tokens // (tokens + 1))]
    line_end = part.rfind("\n", len(part) * 3 // 4) + 1
    return part[:line_end] if line_end and len(part) < len(text) else part


def head_and_tail(
    text: str, gap: str, calibration: Calibration, max_tokens: int, max_bytes: int = _ANY_BYTES
) -> str:
    """`text` itself if it is within the limits, and otherwise its two ends with `gap` between."""
    if calibration.text_tokens(text) <= max_tokens and len(text.encode()) <= max_bytes:
        return text
    half = max(1, (max_tokens - calibration.text_tokens(gap)) // 2), (max_bytes - len(gap)) // 2
    return head(text, calibration, *half) + gap + head(text[::-1], calibration, *half)[::-1]
