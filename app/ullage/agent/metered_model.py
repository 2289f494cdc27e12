"""A model together with what has been learned of how it counts tokens."""

from dataclasses import dataclass

from ullage.context import estimate
from ullage.context.calibration import Calibration
from ullage.context.compaction_planner import CompactionPlanner
from ullage.context.folding import CachePrices
from ullage.context.state import Context
from ullage.context.window_budget import WindowBudget
from ullage.domain.effort import low_effort
from ullage.models.model import Model
from ullage.settings.schema import ContextTable, Price


def cache_prices_of(price: Price | None) -> CachePrices:
    if not price or not price.input or price.cached_input is None:
        return CachePrices()
    return CachePrices(price.for_cache_read / price.input, price.for_cache_write / price.input)


@dataclass
class MeteredModel:
    model: Model
    calibration: Calibration
    settings: ContextTable

    @property
    def room(self) -> WindowBudget:
        return WindowBudget(
            self.model.window.tokens,
            self.model.threshold_percent,
            self.settings.speculation_percent,
            self.settings.speculation_tolerance_percent,
        )

    @property
    def cache_prices(self) -> CachePrices:
        return cache_prices_of(self.model.price_at(0))

    @property
    def low_effort(self) -> str | None:
        """The effort for summaries and commit messages, whatever the conversation's is."""
        return low_effort(self.model.effort_for(None), self.model.reasoning)

    def next_request(self, context: Context) -> estimate.Estimate:
        return estimate.next_request(context, self.model.id, self.calibration)

    def planner(self, context: Context) -> CompactionPlanner:
        used_tokens = self.next_request(context).tokens
        return CompactionPlanner(context, self.calibration, self.room, used_tokens)

    def results_tokens(self, context: Context) -> int:
        return self.planner(context).results_tokens
