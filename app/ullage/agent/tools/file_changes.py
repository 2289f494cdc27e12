"""The approval and the sending of a change to a file, which every editing tool needs."""

from dataclasses import replace

from ullage.agent.tools.context import ToolContext
from ullage.permissions import policy
from ullage_daemon.protocol.tools import FileChange, ToolOutput


async def change_file(request: FileChange, context: ToolContext) -> ToolOutput:
    workspace, place = context.workspace, await context.resolve(request.path)
    known_digest = context.journal.context.digests.get(place.path)
    request = replace(request, path=place.path, expected_digest=known_digest)
    root = (await workspace.connect()).root
    decision = policy.decide_edit(place, root, context.mode, workspace.rules)
    diff = ""
    if isinstance(decision, policy.Ask):
        preview = await workspace.executor.call(replace(request, preview=True))
        if preview.is_error:
            # The error quotes the file's nearest lines, so it is a read.
            await context.permit_read(place)
            return preview
        # What is approved is this diff, of the file as it is now.
        request, diff = replace(request, expected_digest=preview.digest), preview.diff or ""
    title = f"Change {place.relative or place.path}?"
    await context.require(decision, title, diff or place.path, is_diff=bool(diff))
    return await context.send(replace(request, change_set=context.changes.begin()))
