"""`ullage doctor --live`: three small real turns that show how a provider behaves."""

import asyncio
import io
import secrets
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from ullage.agent.api import Agent, CheckLevel, CheckResult, Conversation
from ullage.cli.started_agent import started_agent
from ullage.cli.status import ExitStatus
from ullage.domain.events import Entry, Failure, Notice, Paused, Usage
from ullage.domain.live import ReasoningDelta, TextDelta, Update
from ullage.domain.messages import AssistantMessage, Attachment, ToolResult, UserMessage, as_message
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec
from ullage.domain.rewrites import ImagesDropped
from ullage.domain.text import one_line
from ullage.domain.window import Source, Window
from ullage.usage.labels import spend_label
from ullage.usage.spend import total

T = TypeVar("T")
# The prompt is padded, since some providers cache none under 4,096 tokens. A line is about 10.
_PADDING_LINES = 400
# The three turns need four requests. A model is stopped at this many, to keep the check cheap.
_MOST_REQUESTS = 6
_TASK = "Call read_file on word.txt. Then write two short sentences that quote its word."
_AFTER_FOLD = "Without calling a tool, say OK."
_ABOUT_IMAGE = "Without calling a tool, name in English the two colours in this image."
_COLOURS = ("red", "green", "blue", "yellow", "black")
_IMAGE_PX = 128
_NOT_TRIED = "Not tried: an earlier step did not get far enough."

_ok = partial(CheckResult, CheckLevel.OK)
_warning = partial(CheckResult, CheckLevel.WARNING)
_problem = partial(CheckResult, CheckLevel.PROBLEM)


async def run_live_check(model_id: str) -> int:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        async with started_agent() as agent:
            resolved = await asyncio.to_thread(Path(folder).resolve)
            findings = await _live_findings(agent, model_id, resolved)
    sys.stdout.writelines(finding.line for finding in findings)
    has_problem = any(finding.level is CheckLevel.PROBLEM for finding in findings)
    return ExitStatus.FAILED if has_problem else ExitStatus.DONE


async def _live_findings(agent: Agent, model_id: str, folder: Path) -> list[CheckResult]:
    if agent.config_error:
        raise agent.config_error
    word = secrets.token_hex(4)
    await asyncio.to_thread((folder / "word.txt").write_text, word)
    conversation = await agent.open(
        ConversationSpec(str(folder), model=model_id, mode=Mode.ASK, attended=False)
    )
    model = (await conversation.model()).model
    await model.prepare()
    try:
        padding_lines = min(_PADDING_LINES, model.window.tokens // 50)
        findings = await _LiveTrial(conversation).run(word, padding_lines)
        turns = await (await conversation.context.inspect()).turns()
    finally:
        if conversation.turn:
            await agent.library.delete(conversation.id)
    spent = _ok("spent", spend_label(total(turn.spend for turn in turns)))
    return [*findings, _window(model.window), spent]


class _LiveTrial:
    """Has the model read a file, go on after a fold and look at an image, until a turn fails."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._seen: list[object] = []
        self._result_seqs: list[int] = []
        conversation.subscribe(self._see)

    async def run(self, word: str, padding_lines: int) -> list[CheckResult]:
        padding = (f"Line {n} only makes the prompt longer.\n" for n in range(padding_lines))
        findings = list(_first_turn(await self._turn(as_message("".join(padding) + _TASK)), word))
        if self._can_go_on and self._result_seqs:
            await self._conversation.context.fold(self._result_seqs[-1])
            findings.append(_fold(await self._turn(as_message(_AFTER_FOLD))))
        else:
            findings.append(_warning("fold", _NOT_TRIED))
        if self._can_go_on:
            colours = secrets.SystemRandom().sample(_COLOURS, 2)
            picture = await asyncio.to_thread(_picture, *colours)
            findings.append(_image(await self._turn(as_message(_ABOUT_IMAGE, [picture])), colours))
        else:
            findings.append(_warning("image", _NOT_TRIED))
        changes = (notice for notice in _all(self._seen, Notice) if notice.kind == "provider")
        return findings + [_warning("request", notice.message) for notice in changes]

    @property
    def _can_go_on(self) -> bool:
        return not _failure_in(self._seen) and len(_all(self._seen, Usage)) < _MOST_REQUESTS

    async def _turn(self, message: UserMessage) -> list[object]:
        start = len(self._seen)
        await self._conversation.submit(message, is_last=True)
        await self._conversation.wait()
        return self._seen[start:]

    def _see(self, update: Update) -> None:
        self._seen.append(event := update.event if isinstance(update, Entry) else update)
        if isinstance(update, Entry) and isinstance(event, ToolResult):
            self._result_seqs.append(update.seq)
        if isinstance(event, Usage) and not self._can_go_on:
            self._conversation.stop()


def _picture(left: str, right: str) -> Attachment:
    from PIL import Image  # Slow to import.

    from ullage.agent.api import image_attachment

    image, data = Image.new("RGB", (_IMAGE_PX, _IMAGE_PX), left), io.BytesIO()
    image.paste(right, (_IMAGE_PX // 2, 0, _IMAGE_PX, _IMAGE_PX))
    image.save(data, "PNG")
    return image_attachment("picture.png", data.getvalue())


def _failure_in(seen: Sequence[object]) -> str:
    failures = (f"{failure.message} {failure.detail}" for failure in _all(seen, Failure))
    return one_line(" ".join([*failures, *(paused.message for paused in _all(seen, Paused))]))


def _replies_usage(seen: Sequence[object]) -> list[Usage]:
    return [usage for usage in _all(seen, Usage) if usage.purpose == "reply"]


def _first_turn(seen: Sequence[object], word: str) -> Iterator[CheckResult]:
    if failure := _failure_in(seen):
        yield _problem("request", failure)
    if usages := _replies_usage(seen):
        yield _streaming(len(_all(seen, TextDelta) + _all(seen, ReasoningDelta)), len(usages))
        yield _tool_call(seen, word)
        yield _usage(usages[-1])
        yield _caching(usages)


def _fold(seen: Sequence[object]) -> CheckResult:
    usages = _replies_usage(seen)
    if (failure := _failure_in(seen)) or not usages:
        return _problem("fold", f"The request after a fold failed. {failure}")
    counts = usages[0].counts
    cached = f"{counts.cache_read:,} of {counts.input:,} tokens were cached"
    return _ok("fold", f"The request after a fold was accepted, and {cached}.")


def _image(seen: Sequence[object], colours: Sequence[str]) -> CheckResult:
    if failure := _failure_in(seen):
        return _problem("image", f"The request with an image failed. {failure}")
    if _all(seen, ImagesDropped):
        return _warning("image", "It was refused, so this model works without images.")
    answer = " ".join(reply.text for reply in _all(seen, AssistantMessage)).lower()
    if all(colour in answer for colour in colours):
        return _ok("image", "The model named both of its colours.")
    return _warning("image", "It was accepted, but the model did not name its colours.")


def _streaming(pieces: int, replies: int) -> CheckResult:
    if pieces > replies:
        return _ok("streaming", f"The text came in {pieces} pieces.")
    return _warning("streaming", "The text came in one piece.")


def _tool_call(seen: Sequence[object], word: str) -> CheckResult:
    if not any(word in result.text for result in _all(seen, ToolResult)):
        return _problem("tools", "The model did not read the file. Try another.")
    if not any(word in reply.text for reply in _all(seen, AssistantMessage)):
        return _warning("tools", "The model read the file, but did not quote it.")
    return _ok("tools", "The model read a file, and quoted it.")


def _usage(usage: Usage) -> CheckResult:
    if usage.is_estimated:
        return _warning("usage", "None is reported, so the meter shows estimates.")
    words = f"{usage.counts.input:,} input tokens; Ullage had estimated {usage.estimated_input:,}."
    return _ok("usage", words)


def _caching(usages: Sequence[Usage]) -> CheckResult:
    if len(usages) == 1:
        return _warning("caching", "Not tried: there was no second request.")
    last = usages[-1].counts
    if last.cache_read:
        return _ok("caching", f"{last.cache_read:,} of {last.input:,} were cached.")
    return _warning("caching", "No tokens were reported as read from a cache.")


def _window(window: Window) -> CheckResult:
    if window.source is Source.ASSUMED:
        words = f"None is listed, so {window.tokens:,} is assumed. Set context_window."
        return _warning("window", words)
    return _ok("window", f"{window.tokens:,} tokens; source: {window.source}.")


def _all(seen: Sequence[object], kind: type[T]) -> list[T]:
    return [each for each in seen if isinstance(each, kind)]
