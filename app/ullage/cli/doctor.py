"""`ullage doctor`, and with `--live` one small real turn that shows how a provider behaves."""

import asyncio
import secrets
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from ullage.agent.api import Agent, CheckLevel, CheckResult, Conversation, run_checks
from ullage.cli.status import ExitStatus
from ullage.domain.events import Entry, Failure, Paused, Usage
from ullage.domain.live import ReasoningDelta, TextDelta, Update
from ullage.domain.messages import AssistantMessage, ToolResult
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec
from ullage.domain.window import Source, Window
from ullage.usage.labels import spend_label
from ullage.usage.spend import total

T = TypeVar("T")
# The prompt is padded, since some providers cache none under 4,096 tokens. A line is about 10.
_PADDING_LINES = 400
# The task needs two requests. A model that goes past this many is stopped, to keep the check cheap.
_MOST_REQUESTS = 4
_TASK = "Call read_file on word.txt. Then write two short sentences that quote its word."

_ok = partial(CheckResult, CheckLevel.OK)
_warning = partial(CheckResult, CheckLevel.WARNING)
_problem = partial(CheckResult, CheckLevel.PROBLEM)


async def run_doctor(*, fix: bool) -> int:
    """Print one line for each finding as it is made. Only a problem fails the command."""
    status = ExitStatus.DONE
    async for finding in run_checks(fix=fix):
        sys.stdout.write(finding.line)
        sys.stdout.flush()
        if finding.level is CheckLevel.PROBLEM:
            is_config = finding.subject == "config"
            status = max(status, ExitStatus.BAD_SETUP if is_config else ExitStatus.FAILED)
    return status


async def run_live_check(model_id: str) -> int:
    agent = await Agent.start()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            resolved = await asyncio.to_thread(Path(folder).resolve)
            findings = await _live_findings(agent, model_id, resolved)
        finally:
            await agent.close()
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
        seen = await _take_turn(conversation, min(_PADDING_LINES, model.window.tokens // 50))
        turns = await (await conversation.context.inspect()).turns()
    finally:
        if conversation.turn:
            await agent.library.delete(conversation.id)
    spent = _ok("spent", spend_label(total(turn.spend for turn in turns)))
    return [*_findings(seen, word), _window(model.window), spent]


async def _take_turn(conversation: Conversation, padding_lines: int) -> list[object]:
    seen: list[object] = []

    def see(update: Update) -> None:
        seen.append(update.event if isinstance(update, Entry) else update)
        if isinstance(seen[-1], Usage) and len(_all(seen, Usage)) >= _MOST_REQUESTS:
            conversation.stop()

    conversation.subscribe(see)
    padding = (f"Line {number} only makes the prompt longer.\n" for number in range(padding_lines))
    await conversation.submit("".join(padding) + _TASK, is_last=True)
    await conversation.wait()
    return seen


def _findings(seen: Sequence[object], word: str) -> Iterator[CheckResult]:
    for failure in _all(seen, Failure):
        yield _problem("request", f"{failure.message} {failure.detail}".strip())
    for paused in _all(seen, Paused):
        yield _problem("request", paused.message)
    if usages := [usage for usage in _all(seen, Usage) if usage.purpose == "reply"]:
        yield _streaming(len(_all(seen, TextDelta) + _all(seen, ReasoningDelta)), len(usages))
        yield _tool_call(seen, word)
        yield _usage(usages[-1])
        yield _caching(usages)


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
