"""The events that change what the model sees of earlier ones. The log itself never changes."""

from typing import Literal

from ullage.domain.frozen import Frozen
from ullage.domain.messages import Note, ToolSchema, UserMessage
from ullage_daemon.protocol.seen_files import SeenFile


class Instructions(Frozen):
    """The fixed start of every prompt, stored so that it outlives restarts and upgrades."""

    type: Literal["instructions"] = "instructions"
    system: str
    rules: str = ""
    skills: str = ""
    memory: str = ""
    memory_chars: int = 0
    """How much memory the window had room for."""
    tools: tuple[ToolSchema, ...] = ()


class FileActivity(Frozen):
    """What the tools did in a span, the most recent last. Listed by code, never by a model."""

    read: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()


class Digest(Frozen):
    """What stays of replies that were thinned, within a fixed size."""

    activity: FileActivity
    remarks: tuple[str, ...] = ()
    """The beginnings of the latest things that the model said in them."""


FoldReason = Literal["pays", "cache_cold", "room", "summary", "speech"]
"""It had paid for the cache that it breaks, there was no cache, room was short, it went with a
summary, or a voice call was over its budget.
"""


class Fold(Frozen):
    """Tool calls that are each replaced by a line."""

    type: Literal["fold"] = "fold"
    results: tuple[int, ...]
    """The `seq` of each call's result."""
    saved_tokens: int
    reason: FoldReason | None = None
    """This is None in a fold that an earlier version made."""
    thinned_through_seq: int = 0
    """Folded calls and the model's words up to here give way to the digest."""
    digest: Digest | None = None
    spoken: tuple[int, ...] = ()
    """The `seq` of each message of a voice call whose words are no longer sent."""


class Span(Frozen):
    """A run of events: those after one `seq`, up to and including another."""

    after_seq: int
    through_seq: int

    def holds(self, seq: int) -> bool:
        return self.after_seq < seq <= self.through_seq


class KeptMessage(Frozen):
    """A message from inside a summarised span that stays word for word."""

    seq: int
    turn: int
    message: UserMessage | Note


Strategy = Literal["speculative", "threshold", "overflow", "manual", "truncation"]
"""Why a compaction was made or, for a truncation, that no model wrote its summary."""


class Compaction(Frozen):
    """A span replaced by a summary. It holds all that is still needed of the span."""

    type: Literal["compaction"] = "compaction"
    span: Span
    summary: str
    facts: str = ""
    """What the conversation has learned of the project that will stay true."""
    activity: FileActivity
    kept: tuple[KeptMessage, ...] = ()
    user_words: tuple[str, ...] = ()
    """The user's short messages, word for word, since a summary may leave out "Never push"."""
    seen: tuple[SeenFile, ...] = ()
    """Each file as the model last knew it."""
    before: int
    after: int
    model: str | None
    strategy: Strategy
    waited_ms: int


class CompactionUndone(Frozen):
    type: Literal["compaction_undone"] = "compaction_undone"
    target_seq: int


Marking = Literal["pinned", "left_out"]


class Mark(Frozen):
    """The user pinned a message or left it out, or with None took that back."""

    type: Literal["mark"] = "mark"
    target_seq: int
    mark: Marking | None


class ImagesDropped(Frozen):
    """The provider refused an image, so those before this point are no longer sent."""

    type: Literal["images_dropped"] = "images_dropped"


class Rewound(Frozen):
    """The user went back. Everything between `to_seq` and this is as if it had never been."""

    type: Literal["rewound"] = "rewound"
    to_seq: int


Rewrite = Instructions | Fold | Compaction | CompactionUndone | Mark | ImagesDropped | Rewound
