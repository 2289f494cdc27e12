"""How far to believe the counts that a server reports: to show, to build on, to learn from.

Whether a report that is believed is also whole is for `Usage.is_estimated` to say.
"""

from ullage.domain.events import Usage
from ullage.domain.tokens import TokenCounts

# Above what the largest models take, and write in one reply.
_MOST_INPUT_TOKENS = 2_500_000
_MOST_OUTPUT_TOKENS = 500_000


def can_show(counts: TokenCounts, window_tokens: int) -> bool:
    """Zero means not counted. The bounds are loose, since the window may be set far too low."""
    most_input = max(_MOST_INPUT_TOKENS, 2 * window_tokens)
    return 0 < counts.input <= most_input and counts.output <= _MOST_OUTPUT_TOKENS


def can_build_on(usage: Usage, estimated_input: int) -> bool:
    """A server that truncates, or makes its figure up, must not lull us into an overflow."""
    return usage.counts.input * 2 >= estimated_input


def can_learn_from(usage: Usage, before: Usage | None, *, truncated: bool) -> bool:
    """A server that cuts the prompt, or gives one figure for every prompt, would teach nonsense."""
    stuck = before is not None and before.counts.input == usage.counts.input
    return usage.reported is not None and not truncated and not stuck
