"""Reports figures and models' names to the configured collector, and no conversation text."""

import asyncio
import re
from typing import TYPE_CHECKING, Self

from ullage.domain.errors import SetupError
from ullage.domain.events import Entry, TurnEnd, TurnStart, Usage

if TYPE_CHECKING:
    from ullage.telemetry.instruments import Instruments

# llama.cpp may call its model by the file's whole path.
_FOLDERS = re.compile(r"^(?:[/\\~.]|[A-Za-z]:|(?=.*\.gguf$))(?:.*[/\\])?(?<=[/\\])", re.IGNORECASE)


class Reporter:
    def __init__(self, instruments: "Instruments") -> None:
        self._instruments = instruments
        self._models: dict[str, str] = {}
        """The model of each turn that is under way, by conversation."""

    @classmethod
    async def start(cls, endpoint: str) -> Self:
        return cls(await asyncio.to_thread(_connect, endpoint))

    def observe(self, conversation_id: str, entry: Entry) -> None:
        """Count a new event, in memory. Another thread sends the sums."""
        match event := entry.event:
            case TurnStart():
                self._models[conversation_id] = event.model
            case Usage() if event.purpose != "delegated":
                self._count_request(event)
            case TurnEnd():
                self._count_turn(event, self._models.pop(conversation_id, None))

    async def close(self) -> None:
        """Send what is left, unless the collector takes too long."""
        await asyncio.to_thread(self._instruments.close)

    def _count_request(self, usage: Usage) -> None:
        instruments, counts = self._instruments, usage.counts
        about = _about("chat", usage.model) | {
            "ullage.request.purpose": usage.purpose,
            "ullage.usage.source": "estimate" if usage.is_estimated else "provider",
        }
        instruments.tokens.record(counts.input, about | {"gen_ai.token.type": "input"})
        instruments.tokens.record(counts.output, about | {"gen_ai.token.type": "output"})
        instruments.cached_tokens.add(counts.cache_read, about)
        if usage.cost is None:
            instruments.unpriced_requests.add(1, about)
        else:
            instruments.cost.add(usage.cost, about)

    def _count_turn(self, end: TurnEnd, model: str | None) -> None:
        about = _about("invoke_agent", model)
        self._instruments.turns.add(1, about | {"ullage.turn.outcome": end.outcome.value})
        if end.first_render_ms is not None:
            self._instruments.first_render_s.record(end.first_render_ms / 1000, about)


def _about(operation: str, model: str | None) -> dict[str, str]:
    named = {"gen_ai.request.model": _FOLDERS.sub("", model)} if model else {}
    return {"gen_ai.operation.name": operation, **named}


def _connect(endpoint: str) -> "Instruments":
    try:
        from ullage.telemetry.instruments import Instruments
    except ImportError as error:
        raise SetupError(
            "telemetry_missing",
            "Nothing is sent to otlp_endpoint, because OpenTelemetry is not installed. Run "
            '`pip install ".[telemetry]"` in Ullage\'s source folder, or remove otlp_endpoint '
            "from config.toml.",
            str(error),
        ) from error
    return Instruments(endpoint)


class TelemetryRouter:
    def __init__(self) -> None:
        self.notices: tuple[str, ...] = ()
        self._endpoint: str | None = None
        self._reporter: Reporter | None = None
        self._switching = asyncio.Lock()

    async def send_to(self, endpoint: str | None) -> None:
        """Switch to another collector. What was counted for the last one still goes to it."""
        async with self._switching:
            if endpoint == self._endpoint:
                return
            last, self._reporter = self._reporter, None
            self._endpoint, self.notices = endpoint, ()
            try:
                self._reporter = await Reporter.start(endpoint) if endpoint else None
            except SetupError as error:
                self.notices = (error.message,)
            if last:
                await last.close()

    def observe(self, conversation_id: str, entry: Entry) -> None:
        if self._reporter:
            self._reporter.observe(conversation_id, entry)
