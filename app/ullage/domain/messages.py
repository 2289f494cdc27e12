"""The events that the model is sent, and the prompt that they make up."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from ullage.domain.comments import LineComment
from ullage.domain.frozen import Frozen
from ullage.domain.text import fix_surrogates
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.seen_files import SeenFile

# This is an hour of speech, or a thousand lines of code. Every later request pays for it again.
BUDGET_TOKENS = 12_000
"""The most that is sent of an attached text, and of what is said in voice calls."""
CHARS_PER_TOKEN = 4


class Image(Frozen):
    media_type: str
    base64: str


class ToolCall(Frozen):
    id: str
    """The id is unique within its message."""
    name: str
    arguments: str
    """These are as the model wrote them: not always valid JSON, nor in our tools' terms."""


class ProviderState(Frozen):
    """Parts of a reply, such as signed reasoning, that go back only to whoever made them."""

    origin: str
    payload: Any
    is_signed: bool = True
    """Signed reasoning may be valid only after the very prompt that it followed."""
    is_stale: bool = False
    """It is signed, and that prompt has changed since. This is never so in a stored message."""


class Attachment(Frozen):
    """A file or a paste that goes with a message: an image, or else a text."""

    name: str
    image: Image | None = None
    thumbnail: Image | None = None
    """The thumbnail is shown to the user, and never sent to the model."""
    text: str = ""
    """This is the full text, even if the model is sent only a part."""
    sent_from: int = 0
    sent_to: int | None = None
    comment: LineComment | None = None
    """For a comment from the review pane, this is what `text` was made from."""

    @property
    def sent_text(self) -> str:
        return self.text[self.sent_from : self.sent_to]

    @property
    def is_cut(self) -> bool:
        return self.sent_from > 0 or self.sent_to is not None

    @property
    def extent(self) -> str:
        """How much of it the model is sent, in words for the user and for the model."""
        if self.image:
            return "Image"
        whole = f"{len(self.text):,} character{'s' * (len(self.text) != 1)}"
        part = "last" if self.sent_from else "first"
        return f"Cut to the {part} {len(self.sent_text):,} of {whole}" if self.is_cut else whole


class UserMessage(Frozen):
    type: Literal["user_message"] = "user_message"
    text: str
    """What the user typed, which may be nothing if something is attached."""
    attachments: tuple[Attachment, ...] = ()
    is_spoken: bool = Field(default=False, exclude_if=lambda is_spoken: not is_spoken)
    """It was said in a voice call."""

    @property
    def gist(self) -> str:
        """What stands for the message in a title or a list."""
        return self.text if self.text.strip() else ", ".join(a.name for a in self.attachments)


_COMMAND_NOTE = "The user ran a command:\n$ {}\nIts output:\n"


class Note(Frozen):
    """Something that the app tells the model, in the app's own voice."""

    type: Literal["note"] = "note"
    text: str
    rules: str | None = None
    """If the note announces new rules for the project, these are those rules."""
    topic: str | None = None
    """The latest note on each topic is kept through compaction."""
    command: str | None = None
    """If the note tells of a shell command that the user ran, this is that command."""

    @classmethod
    def of_command(cls, command: str, output: str) -> "Note":
        return cls(text=_COMMAND_NOTE.format(command) + output, command=command)

    @property
    def command_output(self) -> str:
        return self.text.removeprefix(_COMMAND_NOTE.format(self.command))


class AssistantMessage(Frozen):
    type: Literal["assistant_message"] = "assistant_message"
    text: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    echo: ProviderState | None = None
    interrupted: bool = False
    """The reply was stopped or broke off, and this is as far as it came."""

    def after_rewrite(self) -> "AssistantMessage":
        """The reply as it can be sent once anything before it, or in it, has changed."""
        if not (self.echo and self.echo.is_signed) or self.echo.is_stale:
            return self
        stale = self.echo.model_copy(update={"is_stale": True})
        return self.model_copy(update={"echo": stale, "reasoning": ""})


class ToolResult(Frozen):
    """The one answer that each tool call gets. The model sees only `text` and `image`."""

    type: Literal["tool_result"] = "tool_result"
    call_id: str
    name: str
    """The tool that ran, which the call may have named as another agent does."""
    text: str
    is_error: bool = False
    truncated: bool = False
    image: Image | None = None
    diff: str | None = None
    exit_code: int | None = None
    path: str | None = None
    """The resolved path of the file that was read or changed."""
    seen: tuple[SeenFile, ...] = ()
    """What this result lets the model know of each file, which it must before it replaces one."""


Message = UserMessage | Note | AssistantMessage | ToolResult


@record
class ToolSchema:
    name: str
    description: str
    parameters: Mapping[str, Any]


@record
class Prompt:
    """One request's content, in no provider's format.

    Each assistant message with tool calls is followed at once by one result for each, in the
    calls' order. A message is the same object from one prompt to the next for as long as it is
    unchanged, so that it need only be serialised once.
    """

    system: str
    tools: Sequence[ToolSchema]
    messages: Sequence[Message]
    cache_points: Sequence[int] = ()
    """Numbers of leading messages at which a cache entry is wanted, besides the prompt's end."""


def as_message(text: str, attachments: Iterable[Attachment] = ()) -> UserMessage:
    return UserMessage(text=fix_surrogates(text), attachments=tuple(attachments))
