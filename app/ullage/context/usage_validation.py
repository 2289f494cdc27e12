"""How far to believe the counts that a server reports: to show, to build on, to learn from.

Whether a report that is believed is also whole is for `Usage.is_estimated` to say.
"""

from ullage.domain.events import Usage
from ullage.domain.tokens import TokenCounts

# These are above what the largest models take, and write in one reply.
_MOST_INPUT_TOKENS = 2_500_000
_MOST_OUTPUT_TOKENS = 500_000


def can_show(counts: TokenCounts, window_tokens: int) -> bool:
    """Whether counts are plausible, and not zero. Bounds are loose: the window may be too low."""
    most_input = max(_MOST_INPUT_TOKENS, 2 * window_tokens)
    return 0 < counts.input <= most_input and counts.output <= _MOST_OUTPUT_TOKENS


def can_build_on(usage: Usage, estimated_input: int) -> bool:
    """Whether to base estimates on a report. One that is far too low would cause an overflow."""
    return usage.counts.input * 2 >= estimated_input


def can_learn_from(usage: Usage, before: Usage | None, *, truncated: bool) -> bool:
    """Whether to calibrate on a report: not if the prompt was cut, or the figure never changes."""
    stuck = before is not None and before.counts.input == usage.counts.input
    return usage.reported is not None and not truncated and not stuck
