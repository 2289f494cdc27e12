"""The approval and the sending of a change to files, which every editing tool needs."""

from collections.abc import Sequence
from dataclasses import replace

from ullage.agent.tools.context import ToolContext
from ullage.permissions import policy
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
    return await context.send(replace(request, change_set=context.changes.begin()))


def _strictest(decisions: list[policy.Decision]) -> policy.Decision:
    if denials := [each for each in decisions if isinstance(each, policy.Deny)]:
        return denials[0]
    asks = [each for each in decisions if isinstance(each, policy.Ask)]
    if not asks:
        return policy.Allow()
    reason = " ".join(dict.fromkeys(ask.reason for ask in asks))
    rules = tuple(dict.fromkeys(rule for ask in asks for rule in ask.always))
    return policy.Ask(reason, rules if all(ask.always for ask in asks) else ())


def _title(places: Sequence[ResolvedPath]) -> str:
    names = [place.relative or place.path for place in places]
    more = f" and {len(names) - _NAMES_IN_TITLE} more" if len(names) > _NAMES_IN_TITLE else ""
    return f"Change {', '.join(names[:_NAMES_IN_TITLE])}{more}?"
