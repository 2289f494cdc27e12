"""How one server departs from its protocol: known from its preset, or learned from a refusal."""

import re
from dataclasses import replace
from enum import StrEnum, auto
from typing import Any, Self

from ullage.domain.messages import AssistantMessage
from ullage.providers.interface import Endpoint, OptionalPart
from ullage.settings.keys import origin_of
from ullage_daemon.protocol.records import record


class Quirk(StrEnum):
    ALTERNATE_ROLES = auto()
    ALWAYS_REASONING = auto()
    CACHE_KEY = auto()
    CHATGPT_PLAN = auto()
    CONVERSATION_HEADER = auto()
    DOTTED_IDS = auto()
    MAX_COMPLETION_TOKENS = auto()
    NO_CACHE_CONTROL = auto()
    NO_CACHE_KEY = auto()
    NO_OUTPUT_LIMIT = auto()
    NO_PROVIDER_STATE = auto()
    NO_ENCRYPTED_REASONING = auto()
    NO_REASONING_SUMMARY = auto()
    NO_STREAM_OPTIONS = auto()
    SESSION_ID = auto()
    SHORT_IDS = auto()
    THINKING_BUDGET = auto()
    THINKING_CONFIG = auto()
    THINKING_SWITCH = auto()
    THOUGHT_SIGNATURES = auto()


_REMOVING = {
    OptionalPart.REASONING: {Quirk.NO_PROVIDER_STATE},
    OptionalPart.SUMMARY: {Quirk.NO_REASONING_SUMMARY},
    OptionalPart.OUTPUT_LIMIT: {Quirk.NO_OUTPUT_LIMIT},
    OptionalPart.HINTS: {
        Quirk.NO_CACHE_CONTROL,
        Quirk.NO_CACHE_KEY,
        Quirk.NO_ENCRYPTED_REASONING,
        Quirk.NO_STREAM_OPTIONS,
    },
}

# Behind a gateway's address may be any provider, and only its refusals tell which.
_REFUSAL_PATTERNS = {
    Quirk.ALTERNATE_ROLES: r"roles must alternate|role 'user' after role 'tool'",
    Quirk.ALWAYS_REASONING: r"(reasoning_(content|text)|\.thinking).{0,60}(must be passed|missing)"
    r"|missing.{0,20}reasoning_content",
    Quirk.MAX_COMPLETION_TOKENS: r"use .?max_completion_tokens",
    Quirk.NO_CACHE_CONTROL: r"cache_control|prompt_cache_breakpoint",
    Quirk.NO_CACHE_KEY: r"prompt_cache_key",
    Quirk.NO_PROVIDER_STATE: r"bound to a different conversation"
    r"|(invalid|corrupted) .?(thought.)?signature|signature is not valid"
    r"|encrypted.content.{0,120}(verified|decrypted)|not decrypt"
    r"|reasoning(_content)?'? is unsupported",
    Quirk.NO_ENCRYPTED_REASONING: r"encrypted content is not supported",
    Quirk.NO_REASONING_SUMMARY: r"reasoning[. ]summar",
    Quirk.NO_STREAM_OPTIONS: r"stream_options",
    Quirk.SHORT_IDS: r"tool call id.{0,120}length (of )?9",
    Quirk.THINKING_BUDGET: r"adaptive.{0,40}not supported|not support.{0,20}(effort|adaptive)",
    Quirk.THOUGHT_SIGNATURES: r"missing a .?thought_signature",
}


@record
class Dialect:
    origin: str
    """Names the protocol, server and model, so that reasoning goes back only to its maker."""
    quirks: frozenset[Quirk]

    @classmethod
    def of(cls, endpoint: Endpoint, model: str) -> Self:
        quirks = frozenset(map(Quirk, endpoint.preset.quirks if endpoint.preset else ()))
        # With other ids than its own, Kimi stops calling tools. Only this protocol allows them.
        if "kimi" in model.lower() and endpoint.backend == "chat_completions":
            quirks |= {Quirk.DOTTED_IDS}
        return cls(f"{endpoint.backend} {origin_of(endpoint.base_url)} {model}", quirks)

    def __contains__(self, quirk: Quirk) -> bool:
        return quirk in self.quirks

    def without(self, parts: frozenset[OptionalPart]) -> Self:
        quirks = self.quirks.union(*(_REMOVING.get(part, ()) for part in parts))
        return replace(self, quirks=quirks) if parts else self

    def after_refusal(self, detail: str) -> Self:
        patterns = _REFUSAL_PATTERNS.items()
        shown = {quirk for quirk, words in patterns if re.search(words, detail, re.IGNORECASE)}
        return replace(self, quirks=self.quirks | shown)

    def is_same_server(self, origin: str) -> bool:
        """Whether the origin has this protocol and server, whatever its model."""
        return origin.split(" ")[:2] == self.origin.split(" ")[:2]

    def state_of(self, message: AssistantMessage) -> Any:
        """The provider state that this same model wants sent back with the message, or None."""
        state = message.echo
        if not state or state.origin != self.origin or Quirk.NO_PROVIDER_STATE in self:
            return None
        # A server that insists on reasoning takes it back after a rewrite too, signed or not.
        return None if state.is_stale and Quirk.ALWAYS_REASONING not in self else state.payload
