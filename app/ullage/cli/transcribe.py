"""`ullage transcribe FILE`, and the recordings that `--attach` is given."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ullage.agent.api import Agent, Conversation, transcript_of
from ullage.cli.status import ExitStatus
from ullage.domain.messages import Attachment
from ullage.settings.programs import size_label

_PERCENT_A_LINE = 10


async def run_transcribe(path: Path) -> int:
    agent = await Agent.start()
    try:
        if agent.config_error:
            raise agent.config_error
        await agent.voice.check_recording(path)
        await transcribe_recording(agent, None, path, partial(print, flush=True))
    finally:
        await agent.close()
    return ExitStatus.DONE


async def transcribe_recording(
    agent: Agent,
    conversation: Conversation | None,
    path: Path,
    on_line: Callable[[str], object] = lambda _: None,
) -> Attachment:
    """Transcribe a recording that has been checked, within the conversation's budgets."""
    lines: list[str] = []

    def take(line: str, _done: float) -> None:
        lines.append(line)
        on_line(line)

    await _fetch_model(agent)
    await agent.voice.transcribe(path, conversation, take)
    return transcript_of(path, lines)


async def _fetch_model(agent: Agent) -> None:
    if not (model := agent.voice.missing_model):
        return
    shown_step = -1

    def show(count: int) -> None:
        nonlocal shown_step
        if (step := count * 100 // model.size_bytes // _PERCENT_A_LINE) > shown_step:
            shown_step = step
            sizes = f"{size_label(count)} of {size_label(model.size_bytes)}"
            sys.stderr.write(f"Downloading {model.name}: {sizes}\n")

    show(agent.voice.fetched_bytes(model))
    await agent.voice.fetch_model(model, show)
