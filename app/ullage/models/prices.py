"""Reads a model's prices, which may vary by prompt size and time, from each source."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time
from typing import TYPE_CHECKING, Any

from ullage.domain.frozen import Frozen
from ullage.providers.reply import amount
from ullage.settings.schema import Price

if TYPE_CHECKING:
    from genai_prices.types import ConditionalPrice, ModelPrice

_DAY_S = 24 * 3600
# Each source's names for the fields of `Price`.
_FIELDS = ("input", "output", "cached_input", "cache_write")
_OPENROUTER = ("prompt", "completion", "input_cache_read", "input_cache_write")
_LITELLM = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)
_GENAI_PRICES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


class Rate(Frozen):
    """A price for the whole of a request, and when it applies. Of several, the last one wins."""

    price: Price
    from_tokens: int = 0
    from_s: float = 0
    hours_s: tuple[float, float] | None = None
    """The start and the end of a part of each day, from midnight in UTC."""

    def applies(self, input_tokens: int, now_s: float) -> bool:
        start_s, end_s = self.hours_s or (0, 0)
        in_hours = (now_s - start_s) % _DAY_S < ((end_s - start_s) % _DAY_S or _DAY_S)
        return in_hours and input_tokens >= self.from_tokens and now_s >= self.from_s


FREE = Price.model_construct(input=0.0, output=0.0)


def price_in(rates: Sequence[Rate], input_tokens: int, now_s: float) -> Price | None:
    return next((r.price for r in reversed(rates) if r.applies(input_tokens, now_s)), None)


def listed_rates(row: dict[str, Any]) -> tuple[Rate, ...]:
    """Read rates from an entry of OpenRouter's or LiteLLM's list, both in dollars a token."""
    match row:
        case {"pricing": dict(fields)}:
            return tuple(_rates({0: [_a_million(fields.get(name)) for name in _OPENROUTER]}))
        # LiteLLM puts 0 for a model whose price it does not know.
        case {"model_info": dict(fields)} if amount(fields.get(_LITELLM[0])):
            prices = [_a_million(fields.get(name)) for name in _LITELLM]
            steps = {0: prices}
            named = (re.fullmatch(rf"{_LITELLM[0]}_above_(\d{{1,5}})k_tokens", n) for n in fields)
            for size_k in sorted(int(found[1]) for found in named if found):
                above = [_a_million(fields.get(f"{n}_above_{size_k}k_tokens")) for n in _LITELLM]
                prices = [new or old for new, old in zip(above, prices, strict=True)]
                steps[size_k * 1000 + 1] = prices
            return tuple(_rates(steps))
    return ()


def published_rates(base_url: str, model: str) -> tuple[Rate, ...]:
    """Look up rates in genai-prices, which is slow to import.

    The look-up is by address, because an open model has a different price at each provider.
    """
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        prices = get_snapshot().find_provider_model(model, None, None, base_url)[1].prices
        if not isinstance(prices, list):
            return tuple(_tiered(prices))
        usual, *others = prices
        return (*_tiered(usual.prices), *(rate for each in others for rate in _timed(each)))
    return ()


def _timed(conditional: "ConditionalPrice") -> Iterator[Rate]:
    from genai_prices.types import StartDateConstraint, TimeOfDateConstraint

    when: dict[str, object] = {}
    match conditional.constraint:
        case StartDateConstraint(start_date=day):
            when["from_s"] = datetime.combine(day, time(), UTC).timestamp()
        case TimeOfDateConstraint(start_time=start, end_time=end):
            when["hours_s"] = _of_day_s(start), _of_day_s(end)
    return (rate.model_copy(update=when) for rate in _tiered(conditional.prices))


def _of_day_s(moment: time) -> float:
    epoch = datetime.fromtimestamp(0, UTC)
    return datetime.combine(epoch, moment, moment.tzinfo or UTC).timestamp()


def _tiered(prices: "ModelPrice") -> Iterator[Rate]:
    from genai_prices.types import TieredPrices

    def at(value: Any, tokens: int) -> float | None:
        if isinstance(value, TieredPrices):
            value = next((t.price for t in reversed(value.tiers) if tokens > t.start), value.base)
        return None if value is None else float(value)

    values = [getattr(prices, name) for name in _GENAI_PRICES]
    starts = {tier.start + 1 for v in values if isinstance(v, TieredPrices) for tier in v.tiers}
    return _rates({tokens: [at(v, tokens) for v in values] for tokens in sorted({0, *starts})})


def _rates(steps: dict[int, list[float | None]]) -> Iterator[Rate]:
    for tokens, prices in steps.items():
        with suppress(ValueError):  # A price without both input and output is skipped.
            price = Price.model_validate(dict(zip(_FIELDS, prices, strict=True)))
            yield Rate(price=price, from_tokens=tokens)


def _a_million(a_token: object) -> float | None:
    dollars = amount(a_token)
    return None if dollars is None else round(dollars * 1_000_000, 9)
