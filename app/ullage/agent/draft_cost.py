"""What a message would take of the window, before it is sent."""

from typing import NamedTuple

from ullage.agent.inspector import Inspector
from ullage.context.measure import Measure


class DraftCost(NamedTuple):
    tokens: int
    fits: bool
    """Beside the fixed prompt and a reply. History does not count, since it can be summarised."""


def draft_cost(inspector: Inspector, measure: Measure) -> DraftCost:
    metered = inspector.metered
    tokens = metered.calibration.tokens(measure)
    fixed_tokens = metered.calibration.tokens(inspector.context.preamble)
    return DraftCost(tokens, metered.room.fits(fixed_tokens + tokens))
