"""Learns what one model's tokenizer charges for each thing that a measure counts.

Every reported prompt size is one linear equation in those prices, so this is a Kalman filter.
It keeps each price's variance: a first page of Chinese moves the price of a Chinese
character a long way, and leaves what it has learned about English alone.
"""

import json
import math
import operator
from collections.abc import Sequence

from ullage.context.token_features import TokenFeatures, measure_text
from ullage_daemon.protocol.records import record

Vector = tuple[float, ...]

# These are each feature's tokens, and their spread, among common tokenizers and chat templates.
_USUAL = TokenFeatures(
    words=0.5,
    letters=0.12,
    long_runs=1.5,
    digits=0.7,
    symbols=0.65,
    symbol_runs=1.5,
    spaces=0.1,
    line_ends=0.8,
    cjk_chars=1.1,
    other_chars=0.7,
    envelopes=5,
    images=1400,
    reasoning_tokens=1,
    schema_bytes=0.33,
    prompts=20,
)
_PRIOR_STDDEV = TokenFeatures(
    words=0.2,
    letters=0.05,
    long_runs=1,
    digits=0.3,
    symbols=0.2,
    symbol_runs=1.5,
    spaces=0.08,
    line_ends=0.4,
    cjk_chars=0.9,
    other_chars=0.6,
    envelopes=4,
    images=900,
    reasoning_tokens=0.7,
    schema_bytes=0.08,
    prompts=80,
)

# No set of prices fits every text: this is how far one text may be off, as a part of its size.
_NOISE = 0.05
_NOISE_TOKENS = 3

# Each report adds back this much variance, so that the filter follows a server that changes model.
_DRIFT = 0.002

# A report further than these from the usual is a cut prompt or a broken server, not a tokenizer.
_LEAST_OF_USUAL = 1 / 3
_MOST_OF_USUAL = 6


def _dot(left: Sequence[float], right: Sequence[float]) -> float:
    product: float = sum(map(operator.mul, left, right))
    return product


def _diagonal(values: Sequence[float]) -> tuple[Vector, ...]:
    return tuple(
        tuple(value if row == column else 0.0 for column in range(len(values)))
        for row, value in enumerate(values)
    )


_PRIOR_COVARIANCE = _diagonal([stddev**2 for stddev in _PRIOR_STDDEV])
_DRIFT_BACK = [[value * _DRIFT for value in row] for row in _PRIOR_COVARIANCE]


@record
class Calibration:
    prices: Vector = _USUAL
    covariance: tuple[Vector, ...] = _PRIOR_COVARIANCE

    def tokens(self, measure: TokenFeatures) -> int:
        return round(_dot(self.prices, measure))

    def text_tokens(self, text: str) -> int:
        return self.tokens(measure_text(text))

    def stddev_tokens(self, measure: TokenFeatures) -> float:
        """The standard deviation of `tokens`."""
        return math.sqrt(_variance([_dot(row, measure) for row in self.covariance], measure))

    def learn(self, measure: TokenFeatures, reported_tokens: int) -> "Calibration":
        """Take in that a prompt, or the difference between two, came to `reported_tokens`."""
        usual, size = _dot(_USUAL, measure), bulk(measure)
        excess = reported_tokens - usual
        if not (_LEAST_OF_USUAL - 1) * size <= excess <= (_MOST_OF_USUAL - 1) * size:
            return self
        # This is each price's covariance with the size that was reported.
        cross = [_dot(row, measure) for row in self.covariance]
        variance = _variance(cross, measure)
        step = (reported_tokens - _dot(self.prices, measure)) / variance
        prices = (max(0.0, p + r * step) for p, r in zip(self.prices, cross, strict=True))
        kept = 1 - _DRIFT
        gains = [each * kept / variance for each in cross]
        covariance = [
            [
                v * kept - gain * down + drift
                for v, gain, drift in zip(row, gains, back, strict=True)
            ]
            for row, down, back in zip(self.covariance, cross, _DRIFT_BACK, strict=True)
        ]
        return Calibration(tuple(prices), tuple(map(tuple, covariance)))

    def dumps(self) -> str:
        return json.dumps([TokenFeatures._fields, self.prices, self.covariance])

    @classmethod
    def loads(cls, text: str) -> "Calibration":
        """One that was saved for another set of counts is dropped, and learned again."""
        fields, prices, covariance = json.loads(text)
        if tuple(fields) != TokenFeatures._fields:
            return cls()
        return cls(tuple(prices), tuple(map(tuple, covariance)))


def _variance(cross: Sequence[float], measure: TokenFeatures) -> float:
    return max(0, _dot(cross, measure)) + (bulk(measure) * _NOISE + _NOISE_TOKENS) ** 2


def bulk(measure: TokenFeatures) -> float:
    """Roughly how many tokens are involved, counting what was removed like what was added."""
    return _dot(_USUAL, list(map(abs, measure)))
