"""How large the next request is: the last reported size, plus an estimate of what has changed."""

from dataclasses import replace

from ullage.context.calibration import Calibration, bulk
from ullage.context.state import Context
from ullage.context.token_features import TokenFeatures
from ullage.context.usage_validation import can_build_on
from ullage.domain.window import Occupancy, Window
from ullage_daemon.protocol.records import record


@record
class Estimate:
    known_tokens: int
    unknown: TokenFeatures
    tokens: int

    @classmethod
    def of(
        cls, unknown: TokenFeatures, calibration: Calibration, known_tokens: int = 0
    ) -> "Estimate":
        return cls(known_tokens, unknown, max(1, known_tokens + calibration.tokens(unknown)))

    def most_tokens(self, calibration: Calibration) -> int:
        """Return an upper bound for a hard limit: three standard deviations over the estimate."""
        return self.tokens + round(3 * calibration.stddev_tokens(self.unknown))

    def confirmed(self, calibration: Calibration, reported_input: int) -> Calibration:
        """The calibration, once the server has said how large this request was."""
        return calibration.learn(self.unknown, reported_input - self.known_tokens)


def next_request(context: Context, model: str, calibration: Calibration) -> Estimate:
    known_tokens, unknown = 0, context.measure
    if (anchor := context.anchor) and anchor.usage.model == model:
        change = context.measure.minus(anchor.prompt)
        credible = can_build_on(anchor.usage, calibration.tokens(anchor.prompt))
        # The error grows with the amount estimated, so after a large fold the whole is estimated.
        if credible and bulk(change) < bulk(context.measure):
            known_tokens, unknown = anchor.usage.counts.input, change
    return Estimate.of(unknown, calibration, known_tokens)


def occupancy(context: Context, model: str, calibration: Calibration, window: Window) -> Occupancy:
    """The server's own total for as long as it still describes the context; else an estimate."""
    anchor = context.anchor
    if anchor and anchor.usage.model == model and context.changed_seq <= anchor.reply_seq:
        return replace(anchor.usage.occupancy, window=window)
    return Occupancy(next_request(context, model, calibration).tokens, window, estimated=True)
