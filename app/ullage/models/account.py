"""The account behind one key on one server: its budgets and its balance, fetched now and then."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ullage.domain.errors import UllageError
from ullage.models.balances import READERS, Balance, BalanceQuery
from ullage.models.services import ModelServices
from ullage.providers.interface import Endpoint, ErrorCode, ProviderError

REFRESH_GAP_S = 60
_LASTING = (
    ErrorCode.NOT_FOUND,
    ErrorCode.INVALID_REQUEST,
    ErrorCode.REJECTED,
    ErrorCode.AUTH_REJECTED,
)

_log = logging.getLogger(__name__)


class Account:
    def __init__(
        self,
        provider: str | None,
        endpoint: Callable[[], Awaitable[Endpoint]],
        around: ModelServices,
    ) -> None:
        self.provider = provider
        """A preset's id, from the configuration or from what the server has given away."""
        self.statement = Balance()
        self.listeners: set[Callable[[], None]] = set()
        self.warned_at_s: dict[str, float] = {}
        """By gauge. It is kept here so that the account's other models don't warn again."""
        self._endpoint = endpoint
        self._around = around
        self._key: str | None = None
        self._missing: set[str] = set()
        self._asked_at_s = -math.inf
        self._asking: asyncio.Task[None] | None = None

    def refresh(self, *, at_once: bool = False) -> asyncio.Task[None] | None:
        """Ask in the background, unless that was done lately. It never fails."""
        now_s = self._around.clock()
        due = at_once or not 0 <= now_s - self._asked_at_s < REFRESH_GAP_S
        if due and self.provider in READERS and (self._asking is None or self._asking.done()):
            self._asked_at_s, self._asking = now_s, self._around.start(self._ask(now_s))
        return self._asking

    async def _ask(self, now_s: float) -> None:
        try:
            endpoint = await self._endpoint()
            if endpoint.key != self._key:
                self._key, self._missing = endpoint.key, set()
            team_tokens = self._around.budget.token_budget_per_team
            inquiry = BalanceQuery(
                partial(self._get, endpoint), endpoint.base_url, now_s, team_tokens
            )
            self._adopt(await READERS[self.provider or ""](inquiry))
        except UllageError as error:
            _log.info("An account's limits could not be fetched: %s", error.message)

    async def _get(self, endpoint: Endpoint, url: str, **query: str) -> dict[str, Any]:
        if url in self._missing:
            return {}
        try:
            asking = replace(endpoint, query={**endpoint.query, **query})
            document, _ = await self._around.client.fetch(asking, url)
        except ProviderError as error:
            # A LiteLLM that keeps no budgets says so with a 500.
            if error.code not in _LASTING and "not connected" not in error.detail.lower():
                raise
            document = None
        if not isinstance(document, dict):
            self._missing.add(url)
            return {}
        return document

    def _adopt(self, statement: Balance) -> None:
        if statement != self.statement:
            self.statement = statement
            for listener in list(self.listeners):
                listener()
