"""The types that every protocol shares: endpoints, requests, stream items and errors."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import urlsplit

from ullage.domain.effort import ReasoningSupport
from ullage.domain.errors import UllageError
from ullage.domain.live import CallBegun, ReasoningDelta, TextDelta
from ullage.domain.messages import AssistantMessage, Prompt
from ullage.domain.tokens import TokenCounts
from ullage.providers.addresses import is_nearby
from ullage.providers.presets import Preset, preset_at, presets
from ullage.settings.schema import Backend
from ullage_daemon.protocol.records import record

_HOSTED_IDLE_TIMEOUT_S = 300
# A model may think for many minutes with nothing to show, while its server sends keep-alives.
_HOSTED_STALL_TIMEOUT_S = 900
_SECRET_NAME = re.compile("key|auth|token|secret|cookie|passw|sig|credential", re.IGNORECASE)
# Local servers take placeholders such as "ollama", and hiding those would garble ordinary text.
_MIN_SECRET_CHARS = 8


@record(kw_only=True)
class Endpoint:
    """A server's address, and the credentials that it needs."""

    base_url: str
    backend: Backend = "chat_completions"
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    query: Mapping[str, str] = field(default_factory=dict)
    idle_timeout_s: float | None = None
    """How long the server may say nothing; None chooses by the kind of server."""
    gateway: bool = False
    provider: str | None = None
    """The id of the server's preset, where its address doesn't identify one."""

    @property
    def preset(self) -> Preset | None:
        return presets().get(self.provider or "") or preset_at(self.base_url)

    @property
    def is_local(self) -> bool:
        """Whether it is the user's own server, on this computer or near it."""
        is_local_kind = self.backend == "ollama" or bool(self.preset and self.preset.local)
        return is_local_kind or is_nearby(self.base_url)

    @property
    def effective_idle_timeout_s(self) -> float | None:
        """The idle timeout in force. The user's own server may read a long prompt for an hour."""
        preset = self.preset
        if self.idle_timeout_s or self.is_local:
            return self.idle_timeout_s
        return (preset and preset.idle_timeout_s) or _HOSTED_IDLE_TIMEOUT_S

    @property
    def stall_timeout_s(self) -> float | None:
        """How long the server may send keep-alives while the reply does not grow."""
        usual_s = self.effective_idle_timeout_s
        return self.idle_timeout_s or (usual_s and max(usual_s, _HOSTED_STALL_TIMEOUT_S))

    @property
    def secrets(self) -> set[str]:
        """The key, and each header or query value whose name suggests that it is one."""
        named = (*self.headers.items(), *self.query.items())
        values = [value for name, value in named if _SECRET_NAME.search(name)]
        values += [self.key or "", urlsplit(self.base_url).password or ""]
        bare = (value.removeprefix("Bearer ").removeprefix("Basic ") for value in values)
        return {value for value in bare if len(value) >= _MIN_SECRET_CHARS}


class OptionalPart(StrEnum):
    """A part of a request that the work can go on without. The least missed is first."""

    REASONING = "reasoning"
    SAMPLING = "sampling"
    SUMMARY = "summary"
    CACHE_POINTS = "cache_points"
    EFFORT = "effort"
    """The summary goes with the effort, since some protocols ask for both in one field."""
    OUTPUT_LIMIT = "output_limit"
    HINTS = "hints"
    """The fields that steer the cache, or ask for usage or for encrypted reasoning."""


@record(kw_only=True)
class ModelRequest:
    model: str
    """The id by which the provider knows the model."""
    prompt: Prompt
    conversation_id: str
    """Some providers use this id to route requests to the same prompt cache."""
    window_tokens: int
    """The window to load, for a server that must be told."""
    max_output_tokens: int | None = None
    is_budgeted: bool = False
    """A budget relies on the limit on output, so `without` can't take that away."""
    compaction_at_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    reasoning_effort: str | None = None
    reasoning_support: ReasoningSupport | None = None
    without: frozenset[OptionalPart] = frozenset()


@record
class Accepted:
    """The server has taken the request. Header names are in lower case."""

    headers: Mapping[str, str]


@record
class Reported:
    """The request's usage so far. Each replaces the one before."""

    counts: TokenCounts
    cost: float | None = None
    """The cost in dollars, where the provider states it."""


@record(slots=True)
class ArgumentsGrew:
    """More of the calls' arguments, which are billed even if the reply never ends."""

    text: str


class StopReason(StrEnum):
    DONE = "done"
    LENGTH = "length"
    REFUSED = "refused"


@record
class Finished:
    """The whole reply. A stream ends with this, or else with a `ProviderError`."""

    message: AssistantMessage
    reason: StopReason


StreamItem = Accepted | TextDelta | ReasoningDelta | CallBegun | ArgumentsGrew | Reported | Finished


class ErrorCode(StrEnum):
    CONTEXT_TOO_LARGE = "provider_413_context_too_large"
    INVALID_REQUEST = "provider_400_invalid_request"
    AUTH_REJECTED = "provider_401_auth_rejected"
    NOT_FOUND = "provider_404_not_found"
    QUOTA_EXCEEDED = "provider_429_quota_exceeded"
    REJECTED = "provider_4xx_rejected"
    SERVER_FAILED = "provider_5xx_terminal"
    IMAGE_REJECTED = "provider_image_rejected"
    USER_BLOCKED = "provider_user_blocked"
    WORKSPACE_NEEDED = "provider_workspace_needed"
    CONNECTION_FAILED = "provider_connection_failed"


@dataclass(eq=False)
class ProviderError(UllageError):
    """A request that failed, with what can be learned from the failure."""

    code: ErrorCode
    message: str
    detail: str = ""
    retryable: bool = False
    retry_after_s: float | None = None
    window_tokens: int | None = None
    """The window that an overflow states."""
    prompt_tokens: int | None = None
    """The size of the refused prompt by the server's count, without the output asked for."""
    byte_limit: bool = False
    """The request had too many bytes, which says nothing of the window."""
    output_refused: bool = False
    """The limit on output was at fault, so a lower one may be accepted."""
    output_cap_tokens: int | None = None
    """The highest limit on output that the server says it takes."""
    tools_refused: bool = False
    """The definition of a tool was at fault, or their number."""
    tool_index: int | None = None
    """The refused tool's position in the request, where the server gives it."""
    filtered: bool = False
    """A content filter refused what the conversation holds."""
    bad_call: bool = False
    """The request was sound, but the server could not read the tool call that the model wrote."""
    backend: Backend | None = None
    """The protocol that the refusal says to use instead."""
    unreachable: bool = False
    """No connection could be made."""
    out_of_memory: bool = False
    """The server could not load the model with a window of this size."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The response's headers, with names in lower case."""

    @property
    def is_unexplained(self) -> bool:
        """Whether the request was refused as invalid, with no part of it known to be at fault."""
        is_explained = self.output_refused or self.tools_refused
        return self.code is ErrorCode.INVALID_REQUEST and not is_explained

    def __str__(self) -> str:
        return self.message


@record
class RequestBody:
    """A request's bytes, joined only as they are sent: httpx keeps a request until the next GC."""

    pieces: Sequence[bytes]

    @property
    def size_bytes(self) -> int:
        return sum(map(len, self.pieces))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield b"".join(self.pieces)
