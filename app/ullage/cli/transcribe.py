"""`ullage transcribe FILE`, and the recordings that `--attach` is given."""

import sys
from collections.abc import Callable
from pathlib import Path

from ullage.agent.api import Agent, transcript_of
from ullage.cli.status import ExitStatus
from ullage.domain.messages import Attachment
from ullage.settings.programs import size_label

_PERCENT_A_LINE = 10


async def run_transcribe(path: Path) -> int:
    await transcribe_recording(path, lambda line: print(line, flush=True))  # noqa: T201
    return ExitStatus.DONE


async def transcribe_recording(
    path: Path, on_line: Callable[[str], object] = lambda _: None
) -> Attachment:
    lines: list[str] = []

    def take(line: str, _done: float) -> None:
        lines.append(line)
        on_line(line)

    agent = await Agent.start()
    try:
        if agent.config_error:
            raise agent.config_error
        await agent.voice.check_recording(path)
        await _fetch_model(agent)
        await agent.voice.transcribe(path, None, take)
    finally:
        await agent.close()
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
