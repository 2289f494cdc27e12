"""Chooses the limit on a reply's length, and lowers it after a refusal."""

from ullage.providers.interface import ErrorCode, ProviderError

# This is enough for a large file. Asking for more counts against some rate limits and balances.
USUAL_TOKENS = 32_000
# This is the lowest limit that the Responses API accepts.
_MIN_TOKENS = 16
# With less room than this, a reply is not worth asking for, and the prompt must shrink instead.
_MIN_USEFUL_TOKENS = 256
_ANY_MODEL_TOKENS = 4096


def fitted(wanted: int, window_tokens: int, estimated_input: int) -> int:
    """The wanted limit, cut to the room left."""
    room = window_tokens - estimated_input
    # The estimate may be a tenth too low; but where room is short, half of it is still offered.
    return max(min(wanted, max(room - estimated_input // 10, room // 2)), _MIN_TOKENS)


def lowered(sent: int | None, error: ProviderError, estimated_input: int) -> int | None:
    """A limit to try after a refusal, or None if the limit was not what stood in the way."""
    if not error.output_refused:
        return None
    if error.code is not ErrorCode.CONTEXT_TOO_LARGE:
        if error.output_cap_tokens and (not sent or error.output_cap_tokens < sent):
            return error.output_cap_tokens
        return max(sent // 2, _ANY_MODEL_TOKENS) if sent and sent > _ANY_MODEL_TOKENS else None
    if error.window_tokens is None:
        return _ANY_MODEL_TOKENS if sent and sent > _ANY_MODEL_TOKENS else None
    room = error.window_tokens - (error.prompt_tokens or estimated_input)
    if sent and room >= sent:  # The server's count of the prompt is only a lower bound.
        room = sent // 2
    return min(room, USUAL_TOKENS) if room >= _MIN_USEFUL_TOKENS else None
