"""Runs a shell command that the user typed, and keeps its output for the model's next turn."""

from ullage.agent.job_lock import JobLock
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.domain.errors import UllageError
from ullage.domain.messages import Note
from ullage_daemon.limits import COMMAND_MAX_TIMEOUT_S, RESULT_MIN_BYTES
from ullage_daemon.protocol.tools import Terminal

_MAX_BYTES = 16_000
_BUSY = "A command can't run while the conversation is at work. Wait for that, or press Esc."


async def run_user_command(
    command: str,
    state: ConversationState,
    project: Project,
    job_lock: JobLock,
    window_tokens: int | None,
) -> str:
    """Return the output, masked like any tool's. The command is the user's, so has no sandbox."""
    if job_lock.job:
        raise UllageError("busy", _BUSY)
    # At a token for every two bytes, the output takes a quarter of the window.
    max_bytes = _MAX_BYTES if window_tokens is None else min(window_tokens // 2, _MAX_BYTES)
    request = Terminal(
        command=command,
        change_set=f"{state.log.id}:user",  # It belongs to no turn, so no undo takes it back.
        sandboxed=False,
        timeout_s=COMMAND_MAX_TIMEOUT_S,
        max_bytes=max(max_bytes, RESULT_MIN_BYTES),
    )

    async def run() -> str:
        await project.connect()
        output = await project.executor.call(request)
        state.defer(Note.of_command(command, output.text))
        return output.text

    return await job_lock.do(run)
