"""Works out bills from the log, a page at a time, and each time reads only what is new."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from typing import get_args

from ullage.agent.config_store import ConfigStore
from ullage.agent.inspector import LARGE_TOKENS
from ullage.agent.model_choice import ModelChoice
from ullage.agent.state import ConversationState
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.context.cache_watch import ModelTerms
from ullage.context.calibration import Calibration
from ullage.context.itemised_bill import Itemiser
from ullage.context.unfolded_cost import RECALL, UnfoldedCost
from ullage.context.window_budget import WindowBudget
from ullage.domain.errors import SetupError
from ullage.domain.events import Entry, Forked, Notice, Usage
from ullage.domain.frozen import Frozen
from ullage.domain.rewrites import Rewrite
from ullage.models.window_tracker import DEFAULT_THRESHOLD_PERCENT
from ullage.store.database import Database
from ullage.store.event_log import EventLog, logs_with_folds
from ullage.usage.bill import Bill, ModelChange, model_change_sentences
from ullage.usage.charges import Charge, total_charge
from ullage.usage.spend import uncached_cost

# These terms stand in for those of a model that is no longer set up. The log has its window.
_UNKNOWN_MODEL = ModelTerms(lambda _: None, math.inf, WindowBudget(0, DEFAULT_THRESHOLD_PERCENT))

# The window gets a turn after this many entries, even if each is a large result.
_ENTRIES_AT_ONCE = 10


class _LogReader:
    """Feeds a log's new entries to whatever follows it, with the terms of each model in it."""

    def __init__(
        self, config_store: ConfigStore, page_after: Callable[[int], Awaitable[list[Entry]]]
    ) -> None:
        self.terms: dict[str, ModelTerms] = {}
        early = config_store.config.context.speculation
        self.unfolded = UnfoldedCost(self.terms.__getitem__, summarises_early=early)
        self._config_store, self._page_after = config_store, page_after
        self._seq = 0
        self._reading = asyncio.Lock()

    async def catch_up(self, *followers: Itemiser) -> None:
        async with self._reading:
            while entries := await self._page_after(self._seq):
                for index, entry in enumerate(entries, 1):
                    if isinstance(entry.event, Usage) and entry.event.model not in self.terms:
                        self.terms[entry.event.model] = await self._terms_of(entry.event.model)
                    self.unfolded.apply(entry)
                    for follower in followers:
                        follower.apply(entry)
                    self._seq = entry.seq
                    if index % _ENTRIES_AT_ONCE == 0:
                        await asyncio.sleep(0)

    async def _terms_of(self, model_id: str) -> ModelTerms:
        # To open a model that is not on offer, the catalog would ask every provider about it.
        if model_id in self._config_store.catalog.specs():
            with suppress(SetupError):
                metered = await self._config_store.open(model_id)
                model = metered.model
                return ModelTerms(model.price_at, model.cache_lifetime_s, metered.room)
        return _UNKNOWN_MODEL


class ConversationBilling:
    def __init__(
        self, state: ConversationState, config_store: ConfigStore, choice: ModelChoice
    ) -> None:
        self._state, self._config_store = state, config_store
        self._reader = _LogReader(config_store, state.log.after_even_if_rewound)
        calibration = choice.metered.calibration if choice.metered else Calibration()
        self._itemiser = Itemiser(self._reader.terms.__getitem__, calibration, describe_call)

    async def bill(self) -> Bill:
        await self._reader.catch_up(self._itemiser)
        unfolded = self._reader.unfolded
        saved = total_charge(unfolded.saved_by_day.values())
        folds = tuple(self._itemiser.folds)
        return Bill(self._itemiser.sections(), saved, folds, unfolded.cache.misses)

    async def model_change(self, model_id: str) -> ModelChange | None:
        """Say what a change to this model would mean, unless the last reply was its own or none."""
        await self._state.load()
        context, metered = self._state.context, await self._config_store.open(model_id)
        model, room = metered.model, metered.room
        last_model = context.last_usage.model if context.last_usage else None
        if not context.blocks or last_model == model.id:
            return None
        await model.look_up_price()
        tokens = metered.next_request(context).tokens
        fits, sent_tokens = not room.at_threshold(tokens), min(tokens, room.threshold_tokens)
        price = model.price_at(sent_tokens)
        cost = uncached_cost(sent_tokens, price) if price else None
        is_notable = not fits or (tokens >= LARGE_TOKENS and cost != 0)
        return ModelChange(
            model.name, tokens, room.window_tokens, fits, cost, is_notable, model.spec.in_plan
        )

    async def warn_of_change(self, model_id: str) -> None:
        """Have the next turn begin with a notice, where no one could be asked before the change."""
        if (change := await self.model_change(model_id)) and change.is_notable:
            message = f"The model is now {change.name}. {model_change_sentences(change)}"
            self._state.defer(Notice(kind="model_change", message=message))


class FoldingSavings:
    """What folding has saved in all the conversations that are still stored."""

    def __init__(self, database: Database, config_store: ConfigStore) -> None:
        self._database, self._config_store = database, config_store
        self._readers: dict[str, tuple[float, _LogReader]] = {}

    async def since(self, first_day: date | None) -> Charge:
        start = datetime.combine(first_day, datetime.min.time()) if first_day else None
        charges: list[Charge] = []
        for log, updated_at_s in await logs_with_folds(
            self._database, start.timestamp() if start else 0
        ):
            read_at_s, reader = self._readers.get(log.id) or (None, self._reader_of(log))
            if read_at_s != updated_at_s:
                await reader.catch_up()
                self._readers[log.id] = updated_at_s, reader
            charges += _from_day(reader.unfolded, first_day or date.min)
        return total_charge(charges)

    def _reader_of(self, log: EventLog) -> _LogReader:
        kinds: list[type[Frozen]] = [Usage, Forked, *get_args(Rewrite)]
        return _LogReader(self._config_store, partial(log.of_kinds_or_tool, kinds, RECALL))


def _from_day(unfolded: UnfoldedCost, first_day: date) -> Iterable[Charge]:
    return (charge for day, charge in unfolded.saved_by_day.items() if day >= first_day)
