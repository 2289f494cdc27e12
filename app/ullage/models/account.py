"""Fetches an account's budgets and balance from OpenRouter, DeepSeek or a LiteLLM gateway."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Protocol

from ullage.domain.errors import UllageError
from ullage.domain.gauge import Gauge
from ullage.models.services import ModelServices
from ullage.providers.addresses import root_of
from ullage.providers.interface import Endpoint, ErrorCode, ProviderError
from ullage.providers.rate_limits import moment_s
from ullage.providers.reply import amount, count
from ullage_daemon.protocol.records import record

REFRESH_GAP_S = 60
_PERMANENT_ERRORS = (
    ErrorCode.NOT_FOUND,
    ErrorCode.INVALID_REQUEST,
    ErrorCode.REJECTED,
    ErrorCode.AUTH_REJECTED,
)

_log = logging.getLogger(__name__)

KEY_BUDGET = "key budget"
TEAM_TOKENS = "team token budget"

_SIGNS = {"CNY": "¥", "USD": "$"}
# In LiteLLM's activity report, a row is one key's use of one model on one day.
_ROWS_A_PAGE = 1000
_MAX_PAGES = 10


class GetJson(Protocol):
    def __call__(self, url: str, **query: str) -> Awaitable[dict[str, Any]]:
        """Fetch a JSON document. It is empty if the server has none or won't show it."""


@record
class BalanceQuery:
    get: GetJson
    base_url: str
    now_s: float
    team_tokens: int | None
    """The user's own figure for what a team may use in a day."""


@record
class Balance:
    gauges: tuple[Gauge, ...] = ()
    balance: str | None = None
    empty: bool = False
    """The provider says that the balance will pay for nothing more."""


async def _openrouter(query: BalanceQuery) -> Balance:
    key = _part(await query.get(f"{query.base_url}/key"), "data")
    account = _part(await query.get(f"{query.base_url}/credits"), "data")
    bought, used = amount(account.get("total_credits")), amount(account.get("total_usage"))
    # `empty` is never set, as free models and the user's own provider keys work without credit.
    balance = None if bought is None or used is None else f"${max(0, bought - used):,.2f} left"
    limit, left = amount(key.get("limit")), key.get("limit_remaining")
    if limit is None or not isinstance(left, int | float):
        return Balance(balance=balance)
    # `usage` is no help here, because it is not reset when the limit is.
    spent = max(0, limit - (amount(left) or 0))
    resets_at_s = _next_s(key.get("limit_reset"), query.now_s)
    return Balance(tuple(in_dollars(KEY_BUDGET, spent, limit, resets_at_s)), balance)


async def _deepseek(query: BalanceQuery) -> Balance:
    account = await query.get(f"{root_of(query.base_url)}/user/balance")
    sums = [
        (_SIGNS[currency], amount(row.get("total_balance")) or 0)
        for row in _rows(account, "balance_infos")
        if (currency := str(row.get("currency"))) in _SIGNS and _is_sum(row.get("total_balance"))
    ]
    held = [(sign, total) for sign, total in sums if total] or sums[:1]
    words = " and ".join(f"{sign}{total:,.2f}" for sign, total in held)
    return Balance((), f"{words} left" if words else None, account.get("is_available") is False)


async def _litellm(query: BalanceQuery) -> Balance:
    root = root_of(query.base_url)
    key = _part(await query.get(f"{root}/key/info"), "info")
    # A key with no budget of its own may have been given a shared one.
    own = key if key.get("max_budget") is not None else _part(key, "litellm_budget_table")
    gauges = [*_budget(KEY_BUDGET, key.get("spend"), own, query.now_s)]
    for window in _rows(key, "budget_limits"):
        period = str(window.get("budget_duration"))
        spend = _part(_part(key, "budget_limits_usage"), period).get("current_spend")
        if period.isalnum():
            gauges += _budget(f"{period[:8]} {KEY_BUDGET}", spend, window, query.now_s)
    if isinstance(team_id := key.get("team_id"), str):
        team = _part(await query.get(f"{root}/team/info", team_id=team_id), "team_info")
        budget = [*_budget("team budget", team.get("spend"), team, query.now_s)]
        gauges += budget or await _team_tokens(query, team_id)
    return Balance(tuple(gauges))


READERS: Mapping[str, Callable[[BalanceQuery], Awaitable[Balance]]] = {
    "openrouter": _openrouter,
    "deepseek": _deepseek,
    "litellm": _litellm,
}


def in_dollars(
    name: str, spend: object, limit: object, resets_at_s: float | None
) -> Iterator[Gauge]:
    """Yield a gauge if both the spend and the limit are valid amounts."""
    used, most = amount(spend), amount(limit)
    if used is not None and most is not None:
        yield Gauge(
            kind="quota", name=name, unit="dollars", used=used, limit=most, resets_at_s=resets_at_s
        )


def _budget(name: str, spend: object, terms: dict[str, Any], now_s: float) -> Iterator[Gauge]:
    resets_at_s = moment_s(terms.get("budget_reset_at") or terms.get("reset_at"), now_s)
    return in_dollars(name, spend, terms.get("max_budget"), resets_at_s)


async def _team_tokens(query: BalanceQuery, team_id: str) -> list[Gauge]:
    """The team's tokens today, counted like the user's own budgets. LiteLLM's days are in UTC."""
    if query.team_tokens is None:
        return []
    today, used = datetime.fromtimestamp(query.now_s, UTC).date().isoformat(), 0
    for page in range(1, _MAX_PAGES + 1):
        activity = await query.get(
            f"{root_of(query.base_url)}/team/daily/activity",
            team_ids=team_id,
            start_date=today,
            end_date=today,
            page=str(page),
            page_size=str(_ROWS_A_PAGE),
        )
        if not (sums := _part(activity, "metadata")):
            return []
        fresh = count(sums, "total_prompt_tokens") - count(sums, "total_cache_read_input_tokens")
        used += max(0, fresh) + count(sums, "total_completion_tokens")
        if not sums.get("has_more"):
            break
    return [
        Gauge(
            kind="quota",
            name=TEAM_TOKENS,
            unit="tokens",
            used=used,
            limit=query.team_tokens,
            resets_at_s=_next_s("daily", query.now_s),
        )
    ]


def _next_s(period: object, now_s: float) -> float | None:
    """When the next day, week or month begins in UTC."""
    today = datetime.fromtimestamp(now_s, UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    match period:
        case "daily":
            return (today + timedelta(days=1)).timestamp()
        case "weekly":
            return (today + timedelta(days=7 - today.weekday())).timestamp()
        case "monthly":
            return (today.replace(day=1) + timedelta(days=32)).replace(day=1).timestamp()
    return None


def _is_sum(value: object) -> bool:
    """Whether this is an amount of money. A negative balance counts, and is read as 0."""
    return amount(str(value).removeprefix("-")) is not None


def _part(document: dict[str, Any], name: str) -> dict[str, Any]:
    part = document.get(name)
    return part if isinstance(part, dict) else {}


def _rows(document: dict[str, Any], name: str) -> list[dict[str, Any]]:
    rows = document.get(name)
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


class Account:
    def __init__(
        self,
        provider: str | None,
        endpoint: Callable[[], Awaitable[Endpoint]],
        services: ModelServices,
    ) -> None:
        self.provider = provider
        """A preset's id, from the configuration or inferred from the server's responses."""
        self.status = Balance()
        self.listeners: set[Callable[[], None]] = set()
        self.warned_at_s: dict[str, float] = {}
        """When each gauge last warned, shared so that the account's models warn only once."""
        self._endpoint = endpoint
        self._services = services
        self._key: str | None = None
        self._missing: set[str] = set()
        self._asked_at_s = -math.inf
        self._asking: asyncio.Task[None] | None = None

    def refresh(self, *, at_once: bool = False) -> asyncio.Task[None] | None:
        """Fetch the balance in the background, unless that was done lately. It never fails."""
        now_s = self._services.clock()
        due = at_once or not 0 <= now_s - self._asked_at_s < REFRESH_GAP_S
        if due and self.provider in READERS and (self._asking is None or self._asking.done()):
            self._asked_at_s, self._asking = now_s, self._services.start(self._fetch(now_s))
        return self._asking

    async def _fetch(self, now_s: float) -> None:
        try:
            endpoint = await self._endpoint()
            if endpoint.key != self._key:
                self._key, self._missing = endpoint.key, set()
            team_tokens = self._services.budget.token_budget_per_team
            get = partial(self._get, endpoint)
            query = BalanceQuery(get, endpoint.base_url, now_s, team_tokens)
            self._adopt(await READERS[self.provider or ""](query))
        except UllageError as error:
            _log.info("An account's limits could not be fetched: %s", error.message)

    async def _get(self, endpoint: Endpoint, url: str, **query: str) -> dict[str, Any]:
        if url in self._missing:
            return {}
        try:
            asking = replace(endpoint, query={**endpoint.query, **query})
            document, _ = await self._services.client.fetch(asking, url)
        except ProviderError as error:
            # A LiteLLM that keeps no budgets says so with a 500.
            if error.code not in _PERMANENT_ERRORS and "not connected" not in error.detail.lower():
                raise
            document = None
        if not isinstance(document, dict):
            self._missing.add(url)
            return {}
        return document

    def _adopt(self, status: Balance) -> None:
        if status != self.status:
            self.status = status
            for listener in list(self.listeners):
                listener()
