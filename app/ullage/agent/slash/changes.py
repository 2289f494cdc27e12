"""`/diff`, `/commit`, `/undo`, `/redo` and `/rewind`."""

from contextlib import aclosing

from ullage.agent.changes.review import Scope
from ullage.agent.changes.rewind import FileRestore
from ullage.agent.conversation import Conversation
from ullage.agent.slash.parsing import number_in
from ullage.domain.errors import UllageError
from ullage.domain.events import Undone
from ullage_daemon.limits import DIFF_MAX_BYTES
from ullage_daemon.protocol.undo import UndoItem

_LISTED_FILES = 200
_REWIND_OPTIONS = ("files", "both", "preview", "force")


async def diff_command(conversation: Conversation, text: str) -> str:
    scope: Scope = None
    if text:
        scope = "last" if text.lower() == "last" else number_in(text, "a turn's number, or last")
    async with aclosing(conversation.changes.review()) as review:
        totals = await review.compare(scope)
        patch = await review.patch([file.path for file in await review.files()], DIFF_MAX_BYTES)
    summary = f"Files changed: {totals.files:,} (+{totals.added:,} -{totals.removed:,})"
    return "\n".join([*totals.gaps, patch + summary if totals.files else "No changes stand."])


async def commit_command(conversation: Conversation, text: str) -> str:
    # "preview" is an option, as it is for the other commands, and never the commit's message.
    text = "" if text.lower() == "preview" else text
    async with aclosing(conversation.changes.review()) as review:
        committer = await conversation.changes.committer(review, None)
        paths, plan = committer.chosen, committer.plan
        secrets = sorted({*plan.secret_paths} & {*committer.offered})
        user_edits = sorted(committer.possible_user_edits)
        lines = [f"  {path}" for path in paths[:_LISTED_FILES]]
        lines += [f"  and {len(paths) - _LISTED_FILES:,} more"] * (len(paths) > _LISTED_FILES)
        lines += [f"Left out, as it may hold secrets: {path}" for path in secrets]
        lines += [f"Left out, as it may be your own edit: {path}" for path in user_edits]
        if not paths:
            return "\n".join(lines)
        message = await committer.draft(paths) if text.lower() in ("", "auto") else text
    if not text:
        where = "in" if committer.git.is_sandboxed else "outside"
        lines += [f"It runs your {hook} hook, {where} the sandbox." for hook in plan.hooks]
        advice = "To commit, use /commit MESSAGE, or /commit auto."
        return "\n".join([message, "", "This would commit:", *lines, advice])
    commit_id = await committer.git.commit(paths, message)
    return "\n".join([message, "", f"Committed {commit_id}:", *lines])


async def undo_command(conversation: Conversation, text: str, *, redo: bool) -> str:
    words = text.lower().split()
    force, verb = "force" in words, "redo" if redo else "undo"
    number = " ".join(word for word in words if word not in ("preview", "force"))
    turns = (
        [number_in(number, "a turn's number")]
        if number
        else await conversation.changes.undoable_turns(redo=redo, force=force)
    )
    passed_over = []
    for at, turn in enumerate(turns):
        items = await conversation.changes.plan_undo(turn, redo=redo)
        if all(item.verdict == "unrestorable" for item in items):
            passed_over += [f"Turn {turn} can't {verb} {i.path}: {i.detail}" for i in items]
            continue
        if "preview" in words:
            lines = [f"Turn {turn}, if you {verb} it:"]
            lines += [f"{'lost' if i.is_lost else i.verdict}: {i.path}: {i.detail}" for i in items]
            return "\n".join(passed_over + lines)
        conflicts = [item.path for item in items if item.verdict == "conflict"]
        done = set(await conversation.changes.undo(turn, conflicts if force else [], redo=redo))
        lines = _report(turn, items, done, f"{verb}ne")
        if conflicts and not force:
            lines.append(f"To overwrite the conflicts, use /{verb} {turn} force.")
            if not done and at + 1 < len(turns):
                lines.append(f"To keep them and go on, use /{verb} {turns[at + 1]}.")
        return "\n".join(passed_over + lines)
    nothing = f"Turn {turns[0]} has nothing" if number else "There is nothing"
    raise UllageError("nothing_to_undo", "\n".join([*passed_over, f"{nothing} to {verb}."]))


def _report(turn: int, items: list[UndoItem], done: set[str], participle: str) -> list[str]:
    changed = [item for item in items if item.path in done and item.verdict != "unrestorable"]
    left = [item for item in items if item.path not in done or item.verdict == "unrestorable"]
    extent = "not " if not done else "partly " if left else ""
    return [
        f"Turn {turn} was {extent}{participle}.",
        *map(_restored_line, changed),
        *(f"{'lost' if i.is_lost else 'left as it is'}: {i.path}: {i.detail}" for i in left),
    ]


async def rewind_command(conversation: Conversation, text: str) -> str:
    words = text.lower().split()
    number = " ".join(word for word in words if word not in _REWIND_OPTIONS)
    turn = number_in(number, "a turn's number, which /usage lists") if number else None
    await conversation.sync()
    undos_before = len(await conversation.history.of_kinds(Undone))
    cut = await conversation.history.cut_before_turn(turn)
    messages, files = "files" not in words, "files" in words or "both" in words
    rewinder = conversation.history.rewinder()
    plan = await rewinder.plan(cut) if files else []
    if "preview" in words:
        lines = [f"{item.verdict}: {item.path}: {item.detail}" for item in plan]
        return "\n".join([f"This would go back to before turn {cut.first_turn}.", *lines])
    conflicts = [item.path for item in plan if item.verdict == "conflict" and "force" in words]
    restore = FileRestore(conflicts) if files else None
    restored = set(await rewinder.rewind(cut, restore, messages=messages))
    kept = [item for item in plan if item.path not in restored]
    lines = [
        f"{'Went' if messages else 'The files went'} back to before turn {cut.first_turn}.",
        *(_restored_line(item) for item in plan if item.path in restored),
        *(f"left as it is: {item.path}: {item.detail}" for item in kept),
    ]
    entries = (await conversation.history.of_kinds(Undone))[undos_before:]
    if undone := [entry.event for entry in entries if isinstance(entry.event, Undone)]:
        # A plain /redo passes over turns that are no longer in the conversation.
        redos = ", then ".join(f"/redo {each.target_turn}" for each in reversed(undone))
        lines.append(f"To bring the files back: {redos}")
    return "\n".join(lines)


def _restored_line(item: UndoItem) -> str:
    return f"{'deleted' if item.deletes else 'restored'}: {item.path}"
