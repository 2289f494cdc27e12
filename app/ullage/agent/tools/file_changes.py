"""What every editing tool needs: a change's approval, its sending, and its check for errors."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.context import ToolContext
from ullage.domain.errors import UllageError
from ullage.domain.events import Notice
from ullage.domain.messages import Note
from ullage.permissions import policy
from ullage.settings.schema import Config, LanguageServerTable
from ullage_daemon.protocol.tools import ChangeRequest, EditFile, ToolOutput, WriteFile
from ullage_daemon.protocol.workspace import ResolvedPath

_NAMES_IN_TITLE = 3


async def change_file(request: WriteFile | EditFile, context: ToolContext) -> ToolOutput:
    place = await context.resolve(request.path)
    return await change_files(replace(request, path=place.path), [place], context)


async def change_files(
    request: ChangeRequest, places: Sequence[ResolvedPath], context: ToolContext
) -> ToolOutput:
    """Check each path as an edit, ask the user once about them all, and send the request."""
    project = context.project
    request = replace(request, seen=context.state.context.seen.of(p.path for p in places))
    root = (await project.connect()).root
    decision = _strictest(
        [policy.decide_edit(place, root, context.mode, project.rules) for place in places]
    )
    diff = ""
    if isinstance(decision, policy.Ask):
        preview = await project.executor.call(replace(request, preview=True))
        if preview.is_error:
            # The error quotes the nearest lines of a file, so it is a read.
            for place in places:
                await context.permit_read(place)
            return preview
        # What is approved is this diff, of the files as they are now.
        request, diff = replace(request, expected_digest=preview.digest), preview.diff or ""
    subject = diff or "\n".join(place.path for place in places)
    await context.require(decision, _title(places), subject, is_diff=bool(diff))
    request = _with_check(request, context.state.log.id, project.config)
    output = await context.send(replace(request, change_set=context.changes.begin()))
    _follow_check(output, context.state, project)
    return output


async def report_late_errors(state: ConversationState, project: Project) -> None:
    """Tell the model of the errors that were found after its edits had been answered."""
    if state.log.id not in project.awaiting_edit_errors:
        return
    from ullage_daemon.protocol.edit_checks import TakeEditErrors

    project.awaiting_edit_errors.discard(state.log.id)
    with suppress(UllageError):  # The daemon has gone, and its checks with it.
        found = await project.executor.call(TakeEditErrors(state.log.id))
        _follow_check(found, state, project)
        await state.append(*([Note(text=found.text)] if found.text else []))


def _with_check(request: ChangeRequest, owner: str, config: Config) -> ChangeRequest:
    if not config.context.check_edits or os.environ.get("ULLAGE_CHECK_EDITS") == "0":
        return request
    servers = {
        name: table.model_dump(include=set(LanguageServerTable.model_fields), exclude_none=True)
        for name, table in config.language_servers.items()
    }
    return replace(request, check_for=owner, servers_json=json.dumps(servers))


def _follow_check(output: ToolOutput, state: ConversationState, project: Project) -> None:
    state.defer(*(Notice(kind="language_server", message=text) for text in output.notices))
    if output.is_checking:
        project.awaiting_edit_errors.add(state.log.id)


def _strictest(decisions: list[policy.Decision]) -> policy.Decision:
    if denials := [each for each in decisions if isinstance(each, policy.Deny)]:
        return denials[0]
    asks = [each for each in decisions if isinstance(each, policy.Ask)]
    if not asks:
        return policy.Allow()
    reason = " ".join(dict.fromkeys(ask.reason for ask in asks))
    rules = tuple(dict.fromkeys(rule for ask in asks for rule in ask.always))
    always = rules if all(ask.always for ask in asks) else ()
    return policy.Ask(reason, always, all(ask.is_routine for ask in asks))


def _title(places: Sequence[ResolvedPath]) -> str:
    names = [place.relative or place.path for place in places]
    more = f" and {len(names) - _NAMES_IN_TITLE} more" if len(names) > _NAMES_IN_TITLE else ""
    return f"Change {', '.join(names[:_NAMES_IN_TITLE])}{more}?"
