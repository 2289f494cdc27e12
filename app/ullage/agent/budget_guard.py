"""Keeps a conversation's requests within the budgets.

Each request's worst case is reserved before it is sent, and settled afterwards.
"""

import asyncio
import itertools
import time
from collections.abc import Sequence
from functools import reduce

from ullage.agent.config_store import ConfigStore
from ullage.agent.state import ConversationState
from ullage.agent.usage_reports import midnight_s, period_starts, spent_of
from ullage.domain.errors import UllageError
from ullage.domain.events import Notice, Paused, Usage
from ullage.domain.gauge import Gauge
from ullage.domain.live import Queued
from ullage.store import ledger
from ullage.usage import budgets as policy
from ullage.usage.budgets import Amount, Budget, CostEstimate, Spent
from ullage.usage.labels import amount_label, gauge_label
from ullage.usage.warnings import spend_warnings

_POLL_S = 0.2


class PausedError(UllageError):
    def __init__(self, paused: Paused) -> None:
        super().__init__("budget", paused.message)
        self.paused = paused


class BudgetGuard:
    def __init__(self, state: ConversationState, config_store: ConfigStore) -> None:
        self.unpriced_allowed: set[str] = set()
        """The models that the user lets run under a dollar limit without a price."""
        self.payer = self
        """Requests count against this guard's budgets. For a sub-agent, it is the parent's."""
        self.next_turn = Amount()
        """What a provider has charged to transcribe the message that is yet to be sent."""
        self._state = state
        self._database = state.log.database
        self._config_store = config_store
        self._turn = Amount()
        self._unwarned = Amount()
        self._held: dict[str, Amount] = {}
        self._reserving = asyncio.Lock()

    @property
    def gauges(self) -> list[Gauge]:
        return [b.gauge({"turn": self._turn}) for b in self._budgets if b.period == "turn"]

    @property
    def has_budgets(self) -> bool:
        return bool(self._budgets)

    def renew(self) -> None:
        """Give the turn a fresh budget, less what its message cost to transcribe."""
        self._turn, self.next_turn = self.next_turn, Amount()

    async def read_budgets(self) -> list[Budget]:
        """Return every budget that applies, even if the conversation has not been read yet."""
        await self._state.load()
        return self._budgets

    async def note(self, name: str, at_least: Usage) -> None:
        """Record a request in the ledger. This takes the place of `reserve` if no budget is set."""
        self.payer._held[name] = Amount()
        await ledger.hold(self._database, ledger.Reservation(self._origin(), Amount(), at_least))

    async def reserve(self, name: str, estimate: CostEstimate, at_least: Usage) -> int:
        """Return the limit on output that the budgets allow. `at_least` is recorded after a crash.

        Where only requests under way stand in the way, this waits: they rarely use their worst.
        """
        if estimate.price is None and at_least.model not in self.payer.unpriced_allowed:
            _require_no_dollar_limit(self._budgets, at_least.model)
        for tries in itertools.count():
            async with self.payer._reserving:  # Summaries and sub-agents share the budget.
                if output_tokens := await self._try_to_reserve(name, estimate, at_least):
                    break
            if not tries:
                self._state.publish(Queued())
            await asyncio.sleep(_POLL_S)  # Another process has no way to say that it has settled.
        return output_tokens

    def settle(self, name: str, usage: Usage | None) -> None:
        """Replace a reservation with what was used. `usage` is None if no request was taken."""
        amount = Amount.of(usage) if usage else Amount()
        payer = self.payer
        payer._turn, payer._unwarned = payer._turn.plus(amount), payer._unwarned.plus(amount)
        if (held := self.payer._held.pop(name, None)) is None:
            return
        if usage is None:
            ledger.release(self._database, name)
        elif held.tokens or usage.purpose != "reply":
            # An unbudgeted reply needs no update, since its event replaces the reservation at once.
            ledger.settle(self._database, usage, amount)

    async def warnings(self) -> list[Notice]:
        """Return a warning for each spending threshold crossed since the last call."""
        table, latest = self._config_store.config.budget, self._unwarned
        if not self._budgets and not (latest.dollars and table.daily_cost_notice):
            return []
        self._unwarned = Amount()
        totals = await ledger.totals(self._database, period_starts(time.time()))
        return spend_warnings(table, spent_of(totals, self._turn), latest)

    @property
    def _budgets(self) -> list[Budget]:
        own = policy.conversation_budgets(self.payer._state.stop_conditions)
        return [*own, *policy.budgets_of(self._config_store.config.budget)]

    def _origin(self) -> ledger.SpendOrigin:
        state = self._state
        return ledger.SpendOrigin(time.time(), state.log.id, state.turn, state.log.workspace)

    async def _try_to_reserve(self, name: str, estimate: CostEstimate, at_least: Usage) -> int:
        """Return the output tokens that were granted, or 0 if the request has to wait."""
        now_s, budgets, origin = time.time(), self._budgets, self._origin()
        turn = self.payer._turn
        own_in_flight = reduce(Amount.plus, self.payer._held.values(), Amount())
        self.payer._held[name] = Amount()

        def decide(totals: ledger.LedgerTotals) -> tuple[policy.Ruling, ledger.Reservation | None]:
            others = Amount(*totals.in_flight)
            in_flight: Spent = {
                "turn": own_in_flight,
                "conversation": own_in_flight,
                "day": others,
                "week": others,
            }
            ruling = policy.rule(budgets, spent_of(totals, turn), in_flight, estimate)
            if not isinstance(ruling, policy.Granted):
                return ruling, None
            return ruling, ledger.Reservation(origin, ruling.amount, at_least)

        is_limited = any(budget.period == "conversation" for budget in budgets)
        limited_id = self.payer._state.log.id if is_limited else None
        match await ledger.reserve(self._database, period_starts(now_s), decide, limited_id):
            case policy.Granted(output_tokens, amount):
                self.payer._held[name] = amount
                return output_tokens
            case policy.Exhausted(budget, gauge):
                raise PausedError(await self._pause(budget, gauge, estimate, now_s))
        return 0

    async def _pause(
        self, budget: Budget, gauge: Gauge, estimate: CostEstimate, now_s: float
    ) -> Paused:
        quarters = await ledger.quarters(self._database, now_s - policy.WEEK_S)
        week = [(at_s, Amount(*amount)) for at_s, amount in quarters]
        needed = amount_label(estimate.least.in_unit(budget.unit), budget.unit)
        return Paused(
            cause="budget",
            message=f"Paused at the {gauge_label(gauge)}. The next request could take {needed}. "
            f"Raise the limit ({budget.setting}) to go on from here.",
            setting=budget.setting,
            frees_at_s=policy.frees_at_s(budget, estimate, week, midnight_s(now_s, days_on=1)),
        )


def _require_no_dollar_limit(budgets: Sequence[Budget], model: str) -> None:
    if limit := next((budget for budget in budgets if budget.unit == "dollars"), None):
        is_own = limit.period == "conversation"
        other_way = "use --max-tokens" if is_own else f"remove {limit.setting}"
        message = (
            f"Paused, because {model} has no known price, so a limit in dollars could not hold it. "
            f"Give it a price in config.toml, or {other_way}."
        )
        raise PausedError(Paused(cause="no_price", message=message, setting=limit.setting))
