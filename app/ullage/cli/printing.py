"""`ullage --print`: turns without a window."""

import sys
from contextlib import AsyncExitStack

from ullage.agent.api import Agent, Conversation, ErrorCode
from ullage.cli.arguments import Print
from ullage.cli.output import JsonOutput, TextOutput
from ullage.cli.prompts import answer_to, attachments, piped_input, prompts, read_files
from ullage.cli.status import ExitStatus
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.events import Failure, Notice, Outcome
from ullage.domain.messages import Attachment, as_message
from ullage.domain.modes import Mode
from ullage.domain.text import shorten

_STATUSES = {
    Outcome.COMPLETED: ExitStatus.DONE,
    Outcome.FAILED: ExitStatus.FAILED,
    Outcome.CANCELLED: ExitStatus.INTERRUPTED,
    Outcome.BUDGET: ExitStatus.BUDGET,
}
_WORKSPACE_BY_HAND = (
    "Run this in a terminal to be asked for the ID, or add extra_headers = "
    '{ anthropic-workspace-id = "wrkspc_…" } to the model\'s table in config.toml.'
)

_CHECK_IN_PLAN_MODE = (
    "Plan mode runs no commands, so it can't have a --check. "
    "Choose another mode with --permissions, or leave out --check."
)
_MISSING_MAX_CHARS = 300


async def run_print(request: Print) -> int:
    output = JsonOutput() if request.as_json else TextOutput()
    async with AsyncExitStack() as exit_stack:
        exit_stack.callback(output.finish)
        try:
            agent = await Agent.start(locked_window_tokens=request.options.context_window)
            exit_stack.push_async_callback(agent.close)
            files = await read_files(agent, request.attach)
            conversation = await _conversation(agent, request, output)
            attached = await attachments(agent, conversation, files, output.show_event)
            status = await _run_all(conversation, request, attached, output)
            while await _has_got_workspace(agent, conversation, request, output):
                await conversation.retry()
                await conversation.wait()
                status = _STATUSES[output.outcome]
        except UllageError as error:
            status = _report(error, output)
    return ExitStatus.FAILED if output.has_lost_output else status


async def _conversation(agent: Agent, request: Print, output: TextOutput) -> Conversation:
    if agent.storage_notice:
        output.show_event(Notice(kind="storage", message=agent.storage_notice))
    if agent.config_error:
        raise agent.config_error
    for notice in agent.config_notices:
        output.show_event(Notice(kind="config", message=notice))
    spec = request.options.conversation
    conversation = await agent.open(spec)
    if spec.worktree:
        message = f"Working in the worktree {conversation.workspace}"
        missing = await conversation.changes.git.missing_files()
        if names := missing.to_copy + missing.to_set_up:
            message += f"\nIt lacks {shorten(', '.join(names), _MISSING_MAX_CHARS)}."
        output.show_event(Notice(kind="worktree", message=message))
    elif spec.resume or spec.continue_last:
        await conversation.sync()
    output.follow(conversation)
    return conversation


async def _run_all(
    conversation: Conversation, request: Print, attached: list[Attachment], output: TextOutput
) -> ExitStatus:
    """Run every prompt. A failure does not stop the rest, and the first gives the exit status."""
    status = ExitStatus.DONE
    async for text in prompts(request.prompt):
        try:
            if isinstance(text, UllageError):
                raise text
            result = await _run_one(conversation, request, text, attached, output)
        except UllageError as error:
            result = _report(error, output)
        status = status or result
    return status


async def _run_one(
    conversation: Conversation,
    request: Print,
    text: str,
    attached: list[Attachment],
    output: TextOutput,
) -> ExitStatus:
    """Run one prompt. The first message takes the attachments. A command may need no model."""
    if not conversation.is_command(text):
        # A script would take the exit status of such a turn to mean that its check had passed.
        if request.options.conversation.check and conversation.mode is Mode.PLAN:
            raise SetupError("bad_command", _CHECK_IN_PLAN_MODE)
        model = (await conversation.model()).model
        await model.prepare()  # A missing key is a mistake in the set-up.
        if request.prompt not in (None, "-"):  # Otherwise standard input held the prompt.
            attached += await piped_input(model.window.tokens, output.show_event)
    turn, message = conversation.turn, as_message(text, attached)
    if (answer := await conversation.submit(message, is_last=request.prompt is not None)) is None:
        attached.clear()
    else:
        output.show_reply(answer)
    await conversation.wait()
    return _STATUSES[output.outcome] if conversation.turn > turn else ExitStatus.DONE


async def _has_got_workspace(
    agent: Agent, conversation: Conversation, request: Print, output: TextOutput
) -> bool:
    """Ask for the workspace's ID, if the turn failed for lack of it and someone can answer."""
    if output.outcome is not Outcome.FAILED or output.failure_code != ErrorCode.WORKSPACE_NEEDED:
        return False
    output.failure_code = None
    has_terminal = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    if not has_terminal or request.prompt in (None, "-"):
        output.show_event(Notice(kind="config", message=_WORKSPACE_BY_HAND))
        return False
    while typed := await answer_to("Workspace ID, or Enter to stop: "):
        try:
            await agent.catalog.set_workspace_id((await conversation.model()).model.spec, typed)
        except UllageError as error:
            _report(error, output)
        else:
            return True
    return False


def _report(error: UllageError, output: TextOutput) -> ExitStatus:
    output.show_event(Failure.of(error))
    return ExitStatus.of_error(error)
