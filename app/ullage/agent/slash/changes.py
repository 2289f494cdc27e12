"""`/diff` and `/commit`."""

from contextlib import aclosing

from ullage.agent.changes.commits import Committer
from ullage.agent.changes.review import Review, Scope
from ullage.agent.conversation import Conversation
from ullage.agent.slash.words import number_in
from ullage_daemon.limits import DIFF_MAX_BYTES

_LISTED_FILES = 200


async def diff_command(conversation: Conversation, text: str) -> str:
    scope: Scope = None
    if text:
        scope = "last" if text.lower() == "last" else number_in(text, "a turn's number, or last")
    async with aclosing(Review(conversation)) as review:
        totals = await review.compare(scope)
        patch = await review.patch([file.path for file in await review.files()], DIFF_MAX_BYTES)
    summary = f"Files changed: {totals.files:,} (+{totals.added:,} -{totals.removed:,})"
    return "\n".join([*totals.gaps, patch + summary if totals.files else "No changes stand."])


async def commit_command(conversation: Conversation, text: str) -> str:
    text = "" if text.lower() == "preview" else text  # As for the other commands: it is no message.
    async with aclosing(Review(conversation)) as review:
        await review.compare(None)
        committer = Committer(review, await review.files())
        plan = await committer.plan()
        users = sorted(committer.maybe_the_users.intersection(plan.paths))
        left_out = {*plan.secret_paths, *users}
        paths = [path for path in plan.paths if path not in left_out]
        lines = [f"  {path}" for path in paths[:_LISTED_FILES]]
        lines += [f"  and {len(paths) - _LISTED_FILES:,} more"] * (len(paths) > _LISTED_FILES)
        lines += [f"Left out, as it may hold secrets: {path}" for path in plan.secret_paths]
        lines += [f"Left out, as it may be your own edit: {path}" for path in users]
        if not paths:
            return "\n".join(lines)
        message = await committer.draft(paths) if text.lower() in ("", "auto") else text
    if not text:
        where = "in" if committer.is_sandboxed else "outside"
        lines += [f"It runs your {hook} hook, {where} the sandbox." for hook in plan.hooks]
        advice = "To commit, use /commit MESSAGE, or /commit auto."
        return "\n".join([message, "", "This would commit:", *lines, advice])
    return "\n".join([message, "", f"Committed {await committer.commit(paths, message)}:", *lines])
