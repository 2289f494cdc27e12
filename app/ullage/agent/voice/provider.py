"""Has a provider's transcription endpoint recognise speech, within the budgets and as spend."""

import asyncio
import os
import secrets
import time
from pathlib import Path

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
from ullage.usage.budgets import Amount, Budget, budgets_of
from ullage.usage.labels import gauge_label
from ullage.voice.protocol import BYTES_PER_S, SAMPLE_RATE


class ProviderRecogniser:
    def __init__(
        self, config_store: ConfigStore, database: Database, conversation: Conversation | None
    ) -> None:
        self._config_store, self._database, self._conversation = (
            config_store,
            database,
            conversation,
        )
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
        totals = await ledger.totals(self._database, period_starts(time.time()))
        if refusal := self._refusal(totals, self._usage(length_s=1)):
            raise refusal

    async def recognise(self, sound: bytes, vocabulary: str) -> str:
        endpoint = (await self._current_access()).endpoint
        usage, origin = self._usage(len(sound) / BYTES_PER_S), self._origin()

        def decide(
            totals: ledger.LedgerTotals,
        ) -> tuple[UllageError | None, ledger.Reservation | None]:
            refusal = self._refusal(totals, usage)
            return refusal, None if refusal else ledger.Reservation(origin, Amount.of(usage), usage)

        if refusal := await ledger.reserve(self._database, period_starts(time.time()), decide):
            raise refusal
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

    def _refusal(self, totals: ledger.LedgerTotals, usage: Usage) -> UllageError | None:
        spent, needed = spent_of(totals, Amount()), Amount.of(usage).plus(Amount(*totals.in_flight))

        def reason(budget: Budget) -> str | None:
            if budget.unit == "dollars" and usage.cost is None:
                return f"{budget.setting} needs its price. Set voice.price_per_minute"
            if budget.used(spent) + needed.in_unit(budget.unit) > budget.limit:
                return f"of the {gauge_label(budget.gauge(spent))}. Raise {budget.setting}"
            return None

        budgets = (b for b in budgets_of(self._config_store.config.budget) if b.period != "turn")
        if why := next(filter(None, map(reason, budgets)), None):
            message = f"Speech is not sent to {self._spec.provider_name}, because {why}."
            return UllageError("budget", message)
        return None
