"""Has a provider's transcription endpoint recognise speech, within the budgets and as spend."""

import asyncio
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ullage.agent.config_store import ConfigStore
from ullage.agent.conversation import Conversation
from ullage.agent.usage_reports import period_starts, spent_of
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.events import Usage
from ullage.domain.tokens import TokenCounts
from ullage.domain.window import Source, Window
from ullage.models.credentials import Credentials, KeyedEndpoint
from ullage.models.specs import spec_for
from ullage.providers.transcription import transcribe
from ullage.settings.schema import ModelTable
from ullage.store import ledger
from ullage.store.database import Database
from ullage.usage.budgets import Amount, Budget, Spent, budgets_of
from ullage.usage.labels import gauge_label
from ullage.voice.protocol import BYTES_PER_S, SAMPLE_RATE

T = TypeVar("T")
_Decision = tuple[T, ledger.Reservation | None]

_POLL_S = 0.2


class ProviderRecogniser:
    def __init__(
        self, config_store: ConfigStore, database: Database, conversation: Conversation | None
    ) -> None:
        self._config_store, self._database = config_store, database
        self._conversation = conversation
        self._guard = conversation.budget_guard if conversation else None
        self._settings = config_store.config.voice
        table = ModelTable(model_provider=self._settings.provider)
        self._spec = spec_for(config_store.config, self._settings.provider_model, table)
        self._access: KeyedEndpoint | None = None
        self._access_until_s = 0.0

    async def check(self) -> None:
        """Raise whatever would refuse the first request, so that nobody speaks in vain."""
        if not self._spec.place or self._spec.in_plan:
            raise SetupError(
                "bad_config",
                f"voice.provider in config.toml names {self._settings.provider}. It should be a "
                "preset that takes a key, such as openai, or a table under [model_providers].",
            )
        await self._current_access()
        budgets, usage = await self._budgets(), self._usage(length_s=1)
        if refusal := await self._decide(lambda t: (self._refusal(budgets, t, usage), None)):
            raise refusal

    async def recognise(self, sound: bytes, vocabulary: str) -> str:
        endpoint = (await self._current_access()).endpoint
        usage, origin = self._usage(len(sound) / BYTES_PER_S), self._origin()
        # Another process has no way to say that it has settled.
        while not await self._try_to_reserve(origin, usage):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_S)
        fields = {"model": self._spec.model, "prompt": vocabulary}
        if self._settings.language != "auto":
            fields["language"] = self._settings.language
        client = self._config_store.catalog.client
        try:
            text, counts = await transcribe(client, endpoint, sound, SAMPLE_RATE, fields)
        except UllageError:
            ledger.release(self._database, usage.reservation or "")
            raise
        except asyncio.CancelledError:  # The provider may have taken it, and will charge for it.
            self._enter(origin, usage)
            raise
        self._enter(origin, usage.model_copy(update={"reported": counts}))
        return text

    async def _current_access(self) -> KeyedEndpoint:
        if self._access is None or time.monotonic() >= self._access_until_s:
            self._access = await Credentials(self._spec.table, os.environ).access(
                self._config_store.home
            )
            self._access_until_s = time.monotonic() + self._access.life_s
        return self._access

    def _usage(self, length_s: float) -> Usage:
        price = self._settings.price_per_minute
        return Usage(
            model=self._spec.id,
            reported=TokenCounts(),
            estimated_input=0,
            estimated_output=0,
            window=Window(0, Source.ASSUMED),
            cost=None if price is None else price * length_s / 60,
            purpose="transcription",
            reservation=secrets.token_hex(8),
        )

    def _origin(self) -> ledger.SpendOrigin:
        if conversation := self._conversation:
            return ledger.SpendOrigin(
                time.time(), conversation.id, conversation.turn, conversation.workspace
            )
        return ledger.SpendOrigin(time.time(), "", 0, str(Path.cwd()))

    def _enter(self, origin: ledger.SpendOrigin, usage: Usage) -> None:
        self._database.run_unawaited(lambda connection: ledger.enter(connection, origin, usage))
        if self._guard:
            self._guard.next_turn = self._guard.next_turn.plus(Amount.of(usage))

    async def _budgets(self) -> list[Budget]:
        if self._guard:
            return await self._guard.read_budgets()
        # Without a conversation there is no turn to charge.
        return [b for b in budgets_of(self._config_store.config.budget) if b.period != "turn"]

    async def _decide(self, decide: Callable[[ledger.LedgerTotals], _Decision[T]]) -> T:
        limited_id = self._conversation.id if self._conversation else None
        return await ledger.reserve(self._database, period_starts(time.time()), decide, limited_id)

    async def _try_to_reserve(self, origin: ledger.SpendOrigin, usage: Usage) -> bool:
        """Return False if only requests under way stand in the way. They rarely use their worst."""
        budgets = await self._budgets()

        def decide(totals: ledger.LedgerTotals) -> _Decision[UllageError | bool]:
            if refusal := self._refusal(budgets, totals, usage):
                return refusal, None
            shared = [budget for budget in budgets if budget.period != "turn"]
            needed = Amount.of(usage).plus(Amount(*totals.in_flight))
            if _exceeded(shared, spent_of(totals, Amount()), needed):
                return False, None
            return True, ledger.Reservation(origin, Amount.of(usage), usage, is_exact=True)

        if isinstance(outcome := await self._decide(decide), UllageError):
            raise outcome
        return outcome

    def _refusal(
        self, budgets: list[Budget], totals: ledger.LedgerTotals, usage: Usage
    ) -> UllageError | None:
        spent = spent_of(totals, self._guard.next_turn if self._guard else Amount())
        in_dollars = next((budget for budget in budgets if budget.unit == "dollars"), None)
        if in_dollars and usage.cost is None:
            why = f"{in_dollars.setting} needs its price. Set voice.price_per_minute"
        elif budget := _exceeded(budgets, spent, Amount.of(usage)):
            why = f"of the {gauge_label(budget.gauge(spent))}. Raise {budget.setting}"
        else:
            return None
        message = f"Speech is not sent to {self._spec.provider_name}, because {why}."
        return UllageError("budget", message)


def _exceeded(budgets: list[Budget], spent: Spent, needed: Amount) -> Budget | None:
    return next((b for b in budgets if b.used(spent) + needed.in_unit(b.unit) > b.limit), None)
