"""Sends one model's requests, and learns from each response, refusal or silent truncation."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from ullage.domain.events import Notice
from ullage.domain.messages import Prompt
from ullage.domain.window import SMALL_WINDOW_TOKENS, Source
from ullage.models import output_limit
from ullage.models.credentials import preset_of
from ullage.models.listing import LEAST_TOKENS
from ullage.models.quotas import Quotas
from ullage.models.services import ModelServices
from ullage.models.window_tracker import WindowTracker
from ullage.providers.addresses import host_of
from ullage.providers.interface import (
    Accepted,
    Endpoint,
    ErrorCode,
    Finished,
    ModelRequest,
    ProviderError,
    Reported,
    StreamItem,
)
from ullage.providers.rate_limits import header_count

_MAX_RESENDS = 4
# Local servers default to 0.8, which is meant for chat. At that, a small model garbles its calls.
_SMALL_MODEL_TEMPERATURE = 0.1
_USERS_CHOICE = (Source.CONFIG, Source.LOCKED)
_OUTPUT_HEADER = "x-grok-max-completion-tokens"

# A smaller gap than this may well be an error in our estimate, as with an image.
_GAP_TOKENS = 2000
# No server's window is smaller, so a lower count is a gateway's invention.
_LEAST_WINDOW_TOKENS = 500


class RequestSender:
    def __init__(self, tracker: WindowTracker, around: ModelServices) -> None:
        self._tracker = tracker
        self._around = around
        self.quotas = self._new_quotas()
        self._truncation = TruncationWatch()
        self._stated_output: int | None = None
        self._output_cap: int | None = None
        self._answered = False
        self._missed = False

    def forget_output_limits(self) -> None:
        self._stated_output = self._output_cap = None

    def change_account(self) -> None:
        self.quotas.close()
        self.quotas = self._new_quotas()

    async def begin_turn(self) -> None:
        self._missed = False
        await self._endpoint()

    def output_tokens(self, asked: int | None, estimated_input: int) -> int | None:
        """The limit on a reply. None leaves it to the server, which knows its model best."""
        spec, entry = self._tracker.spec, self._tracker.entry
        if chosen := self._stated_output or spec.table.max_completion_tokens:
            limits = [asked, chosen]
        else:
            # Groq counts the limit that is asked for against a small allowance a minute.
            is_groq = (preset := preset_of(spec.table)) and preset.id == "groq"
            listed = entry.output_tokens if entry and not is_groq else None
            needs_one = listed or spec.backend(entry) == "messages"
            limits = [asked or (output_limit.USUAL_TOKENS if needs_one else None), listed]
        wanted = min(filter(None, [*limits, self._output_cap]), default=None)
        return wanted and output_limit.fitted(wanted, self._tracker.window.tokens, estimated_input)

    async def preview(
        self, prompt: Prompt, conversation_id: str, estimated_input: int, compacted: bool
    ) -> str:
        endpoint = self._with_backend(self._tracker.host.at_hand())
        request = self._request(endpoint, prompt, conversation_id, estimated_input, compacted, None)
        return await self._around.client.preview(endpoint, request)

    async def stream(
        self,
        prompt: Prompt,
        conversation_id: str,
        estimated_input: int,
        compacted: bool,
        max_output_tokens: int | None,
        *,
        free: bool,
    ) -> AsyncGenerator[StreamItem | Notice, None]:
        await self.quotas.check(free=free)
        endpoint, tokens = await self._endpoint(), self._tracker.window.tokens
        request = self._request(
            endpoint, prompt, conversation_id, estimated_input, compacted, max_output_tokens
        )
        for resends_left in range(_MAX_RESENDS, -1, -1):
            begun = False
            try:
                async with aclosing(self._send(endpoint, request, estimated_input)) as items:
                    async for item in items:
                        begun = not isinstance(item, Accepted)
                        if not begun and request.window_tokens < tokens:
                            self._tracker.loaded(request.window_tokens, "memory is short")
                        yield item
                return
            except ProviderError as error:
                self.quotas.see(error.headers)
                amended = None
                if resends_left and not begun:
                    amended = await self._amended(endpoint, request, error, estimated_input)
                await self._learn(error, estimated_input, resending=amended is not None)
                if amended is None:
                    await self.quotas.explain(error)
                    raise
                endpoint, request = await self._endpoint(), amended
            finally:
                self._tracker.last_request_s = self._around.clock()

    def _new_quotas(self) -> Quotas:
        tracker = self._tracker
        server = host_of(tracker.spec.place)
        return Quotas(tracker.host.account, server, self._around, tracker.announce)

    def _request(
        self,
        endpoint: Endpoint,
        prompt: Prompt,
        conversation_id: str,
        estimated_input: int,
        compacted: bool,
        max_output_tokens: int | None,
    ) -> ModelRequest:
        table, tokens = self._tracker.spec.table, self._tracker.window.tokens
        hinted = not compacted and (endpoint.gateway or endpoint.provider == "xai")
        threshold_tokens = tokens * self._tracker.threshold_percent // 100
        is_small_and_local = tokens < SMALL_WINDOW_TOKENS and endpoint.is_local
        default_temperature = _SMALL_MODEL_TEMPERATURE if is_small_and_local else None
        return ModelRequest(
            model=self._tracker.spec.requested_name(self._tracker.entry),
            prompt=prompt,
            conversation_id=conversation_id,
            window_tokens=tokens,
            max_output_tokens=self.output_tokens(max_output_tokens, estimated_input),
            compaction_at_tokens=threshold_tokens if hinted else None,
            temperature=default_temperature if table.temperature is None else table.temperature,
            top_p=table.top_p,
            reasoning_effort=table.reasoning_effort,
        )

    async def _endpoint(self) -> Endpoint:
        host = self._tracker.host
        host.ordered_tokens = self._around.locked_tokens or self._tracker.spec.table.context_window
        return self._with_backend(await host.endpoint())

    def _with_backend(self, endpoint: Endpoint) -> Endpoint:
        return replace(endpoint, backend=self._tracker.spec.backend(self._tracker.entry))

    async def _send(
        self, endpoint: Endpoint, request: ModelRequest, estimated_input: int
    ) -> AsyncGenerator[StreamItem | Notice, None]:
        reported = 0
        async with aclosing(self._around.client.stream(endpoint, request)) as items:
            async for item in items:
                match item:
                    case Accepted(headers):
                        self._answered = True
                        self._tracker.accepted(headers, request.window_tokens)
                        self.quotas.see(headers)
                        stated = header_count(headers, _OUTPUT_HEADER)
                        self._stated_output = stated or self._stated_output
                    case Reported(counts):
                        reported = counts.input
                    case Finished():
                        sizes = estimated_input, reported
                        if reported and (
                            notice := self._truncation.see(request.conversation_id, *sizes)
                        ):
                            yield notice
                        for notice in self.quotas.warnings():
                            yield notice
                yield item

    async def _learn(self, error: ProviderError, estimated_input: int, *, resending: bool) -> None:
        # While a resend may yet succeed, only a window that is stated is believed.
        overflow = error.code is ErrorCode.CONTEXT_TOO_LARGE and not error.byte_limit
        if overflow and (error.window_tokens or not resending):
            await self._tracker.overflowed(error, estimated_input)
        # A server that has never answered is more likely off than restarting: it gets one retry.
        if error.unreachable and not self._answered:
            error.retryable, self._missed = not self._missed, True

    async def _amended(
        self, endpoint: Endpoint, request: ModelRequest, error: ProviderError, estimated_input: int
    ) -> ModelRequest | None:
        """The request to send in place of a refused one, if there is any."""
        if error.code is ErrorCode.AUTH_REJECTED:
            return request if await self._tracker.host.has_other_key(endpoint) else None
        if limit := output_limit.lowered(request.max_output_tokens, error, estimated_input):
            if error.code is not ErrorCode.CONTEXT_TOO_LARGE:
                self._output_cap = limit
            return replace(request, max_output_tokens=limit)
        half = request.window_tokens // 2
        ours = endpoint.backend == "ollama" and self._tracker.window.source not in _USERS_CHOICE
        if error.out_of_memory and ours and half >= LEAST_TOKENS:
            return replace(request, window_tokens=half)
        return None


class TruncationWatch:
    """Detects a server that drops the start of a prompt, and answers as if it had read it all."""

    def __init__(self) -> None:
        self._reported: dict[str, int] = {}
        self._told: set[str] = set()

    def see(self, conversation_id: str, estimated: int, reported: int) -> Notice | None:
        """Compare a prompt's estimated and reported sizes. A conversation is warned once."""
        previous = self._reported.get(conversation_id)
        self._reported[conversation_id] = reported
        if conversation_id in self._told or not _was_cut(estimated, reported, previous):
            return None
        self._told.add(conversation_id)
        return Notice(
            kind="context",
            message=f"The server read only {reported:,} of about {estimated:,} tokens, so it seems "
            "to have truncated the conversation without saying so. Raise its context window: for "
            'Ollama set api_backend = "ollama" in config.toml, for llama.cpp pass --ctx-size, and '
            "in LM Studio load the model with a larger context length. Or set context_window to "
            "the real size.",
        )


def _was_cut(estimated: int, reported: int, previous: int | None) -> bool:
    if reported < _LEAST_WINDOW_TOKENS or estimated - reported < _GAP_TOKENS:
        return False
    # Estimates build on the last report, so they follow it down; but a full window stops growing.
    stuck = previous is not None and reported <= previous <= estimated - _GAP_TOKENS
    return stuck or reported * 2 <= estimated
