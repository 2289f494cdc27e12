"""A provider's or team's limits on one model: when to warn, and when to stop a request."""

import asyncio
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from ullage.domain.events import Notice
from ullage.domain.gauge import Gauge
from ullage.models.account import KEY_BUDGET, TEAM_TOKENS, Account, in_dollars
from ullage.models.services import ModelServices
from ullage.providers.interface import ErrorCode, ProviderError
from ullage.providers.presets import Preset, presets
from ullage.providers.rate_limits import rate_limits

# A rate limit that does not say when it is renewed is nearly always one a minute.
_USUAL_PERIOD_S = 60
# A rate limit fills and empties all the time, so its warning is repeated only rarely.
_RATE_WARNING_GAP_S = 12 * 3600
_RECHECK_WAIT_S = 3
# This matches the budget that LiteLLM quotes when it refuses a request.
_QUOTED_BUDGET = re.compile(r"(?:Max budget: |Limit=\$|Budget=)(\d{1,12}(?:\.\d+)?(?:e-\d+)?)")
# A plan tells only that its limit is reached, and not how much is left or when it is renewed.
_PLAN_USED_UP = Gauge(kind="quota", name="plan's limit", unit="percent", used=100, limit=100)


class PlanLimitError(ProviderError):
    """A subscription's limit is reached. It lifts by itself, so the turn pauses."""

    @classmethod
    def of(cls, plan: Preset, refusal: ProviderError) -> "PlanLimitError":
        message = (
            f"Your {plan.name} plan's limit is reached, or the part of it that you allow Ullage. "
            f"See when it is renewed at {plan.plan_url}, or choose another model."
        )
        return cls(refusal.code, message, refusal.detail, retry_after_s=refusal.retry_after_s)


class Quotas:
    def __init__(
        self, account: Account, server: str, services: ModelServices, on_change: Callable[[], None]
    ) -> None:
        self.account = account
        self._server = server
        self._services = services
        self._on_change = on_change
        self._from_headers: dict[str, Gauge] = {}
        """Gauges from headers. They never block a request, as only a request updates them."""
        self._reset_timer: asyncio.Task[None] | None = None
        account.listeners.add(self._changed)
        account.refresh()

    @property
    def gauges(self) -> Sequence[Gauge]:
        fetched = {gauge.name: gauge for gauge in self.account.status.gauges}
        return self._in_force([*(self._from_headers | fetched).values()])

    def close(self) -> None:
        self.account.listeners.discard(self._changed)
        if self._reset_timer:
            self._reset_timer.cancel()

    def see(self, headers: Mapping[str, str]) -> None:
        """Update the gauges from the headers of a reply or a refusal."""
        now_s = self._services.clock()
        if any(name.startswith("x-litellm-") for name in headers):
            self.account.provider = "litellm"
        self.account.refresh()
        updated = self._from_headers | {
            gauge.name: replace(gauge, resets_at_s=gauge.resets_at_s or now_s + _USUAL_PERIOD_S)
            for gauge in rate_limits(headers, now_s, self.account.provider)
        }
        spend, limit = headers.get("x-litellm-key-spend"), headers.get("x-litellm-key-max-budget")
        updated |= {gauge.name: gauge for gauge in in_dollars(KEY_BUDGET, spend, limit, None)}
        updated.pop(_PLAN_USED_UP.name, None)  # If it still holds, `explain` puts it back.
        if updated != self._from_headers:
            self._from_headers = updated
            self._changed()

    def warnings(self) -> Iterator[Notice]:
        """Yield a notice for each gauge that has newly crossed the warning threshold."""
        now_s, warned_at_s = self._services.clock(), self.account.warned_at_s
        for gauge in self.gauges:
            if gauge.fraction < self._services.budget.usage_warning_threshold:
                gap_s = _RATE_WARNING_GAP_S if gauge.name.endswith("rate limit") else 0
                if abs(now_s - warned_at_s.get(gauge.name, now_s)) >= gap_s:
                    warned_at_s.pop(gauge.name, None)
            elif gauge.name not in warned_at_s:
                warned_at_s[gauge.name] = now_s
                yield Notice(
                    kind="quota",
                    message=f"{min(gauge.fraction, 1):.0%} of the {gauge.name} at {self._server} "
                    f"is used: {_left(gauge)} left. Work will wait if it runs out.",
                )

    async def check(self, *, free: bool) -> None:
        """Refuse a request that the account is known to have nothing left for."""
        if self._refusal(free):
            await self._recheck()  # It may have been topped up since.
            if refusal := self._refusal(free):
                raise refusal

    async def explain(self, error: ProviderError) -> None:
        """Add to a refusal what only the account knows, or raise `PlanLimitError` in its place."""
        if (plan := presets().get(self.account.provider or "")) and plan.is_plan:
            self._explain_plan(plan, error)
        if error.code is not ErrorCode.QUOTA_EXCEEDED or error.retryable or error.retry_after_s:
            return
        if quoted := _QUOTED_BUDGET.search(error.detail):
            self.account.provider = "litellm"
        await self._recheck()
        # LiteLLM refuses by a running count, and writes the spend down only some time later.
        limit = quoted and float(quoted[1])
        budgets = self._in_force(self.account.status.gauges)
        spent = [gauge for gauge in budgets if not gauge.left or gauge.limit == limit]
        error.retry_after_s = self._wait_s(spent)

    def _explain_plan(self, plan: Preset, error: ProviderError) -> None:
        if error.code is ErrorCode.AUTH_REJECTED:
            error.message = f"{plan.name} did not accept the sign-in. {plan.sign_in_advice}"
        elif error.code is ErrorCode.QUOTA_EXCEEDED and not error.retryable:
            resets_at_s = error.retry_after_s and self._services.clock() + error.retry_after_s
            self._from_headers[_PLAN_USED_UP.name] = replace(_PLAN_USED_UP, resets_at_s=resets_at_s)
            self._changed()
            raise PlanLimitError.of(plan, error) from error

    def _refusal(self, free: bool) -> ProviderError | None:
        status = self.account.status
        gauges = self._in_force(status.gauges)
        spent = [g for g in gauges if not g.left and not (free and g.unit == "dollars")]
        if not spent and not status.empty:
            return None
        name = spent[0].name if spent else "balance"
        remedy = {"balance": "Add credit", TEAM_TOKENS: "Raise token_budget_per_team"}
        return ProviderError(
            ErrorCode.QUOTA_EXCEEDED,
            f"The {name} at {self._server} is used up. "
            f"{remedy.get(name, 'Have it raised')}, or choose another model.",
            retry_after_s=self._wait_s(spent),
        )

    async def _recheck(self) -> None:
        if asking := self.account.refresh(at_once=True):
            await asyncio.wait([asking], timeout=_RECHECK_WAIT_S)

    def _wait_s(self, spent: Sequence[Gauge]) -> float | None:
        """The time until all of these gauges are renewed, or None if one never is."""
        resets_s = [gauge.resets_at_s for gauge in spent if gauge.resets_at_s]
        known = resets_s and len(resets_s) == len(spent)
        return max(resets_s) - self._services.clock() if known else None

    def _in_force(self, gauges: Sequence[Gauge]) -> list[Gauge]:
        now_s = self._services.clock()
        return [g for g in gauges if g.resets_at_s is None or g.resets_at_s > now_s]

    def _changed(self) -> None:
        if self._reset_timer:
            self._reset_timer.cancel()
        self._reset_timer = self._services.start(self._announce_resets())
        self._on_change()

    async def _announce_resets(self) -> None:
        while resets_s := [gauge.resets_at_s for gauge in self.gauges if gauge.resets_at_s]:
            await asyncio.sleep(min(resets_s) - self._services.clock())
            self._on_change()


def _left(gauge: Gauge) -> str:
    if gauge.unit == "dollars":
        return f"${gauge.left:,.2f} of ${gauge.limit:,.2f}"
    return f"{gauge.left:,.0f} of {gauge.limit:,.0f} {gauge.unit}"
