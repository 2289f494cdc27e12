"""`/undo` and `/redo`."""

from ullage.agent.changes.change_sets import every
from ullage.agent.changes.undo import Undoer
from ullage.agent.conversation import Conversation
from ullage.agent.slash.words import number_in
from ullage.domain.errors import UllageError
from ullage.domain.events import TurnEnd, Undone
from ullage_daemon.protocol.undo import UndoItem


async def undo_command(conversation: Conversation, text: str, *, redo: bool) -> str:
    words = text.lower().split()
    force, verb = "force" in words, "redo" if redo else "undo"
    number = " ".join(word for word in words if word not in ("preview", "force"))
    turns = (
        [number_in(number, "a turn's number")]
        if number
        else await _candidates(conversation, redo=redo, force=force)
    )
    passed_over = []
    for at, turn in enumerate(turns):
        items = await Undoer(conversation).plan(turn, redo=redo)
        if all(item.verdict == "unrestorable" for item in items):
            passed_over += [f"Turn {turn} can't {verb} {i.path}: {i.detail}" for i in items]
            continue
        if "preview" in words:
            lines = [f"Turn {turn}, if you {verb} it:"]
            lines += [f"{'lost' if i.is_lost else i.verdict}: {i.path}: {i.detail}" for i in items]
            return "\n".join(passed_over + lines)
        conflicts = [item.path for item in items if item.verdict == "conflict"]
        done = set(await Undoer(conversation).undo(turn, conflicts if force else [], redo=redo))
        lines = _report(turn, items, done, f"{verb}ne")
        if conflicts and not force:
            lines.append(f"To overwrite the conflicts, use /{verb} {turn} force.")
            if not done and at + 1 < len(turns):
                lines.append(f"To keep them and go on, use /{verb} {turns[at + 1]}.")
        return "\n".join(passed_over + lines)
    nothing = f"Turn {turns[0]} has nothing" if number else "There is nothing"
    raise UllageError("nothing_to_undo", "\n".join([*passed_over, f"{nothing} to {verb}."]))


async def _candidates(conversation: Conversation, *, redo: bool, force: bool) -> list[int]:
    """Undo goes back through the turns that changed files, and redo forward again."""
    log = conversation.journal.log
    ends = [entry for entry, end in await log.latest(TurnEnd) if end.changed_files]
    reversals = (await every(log, Undone))[::-1]
    is_undone = {undone.target_turn: not undone.redo for _, undone in reversed(reversals)}
    turns = sorted((e.turn for e in ends if is_undone.get(e.turn, False) == redo), reverse=not redo)
    # Straight after an undo, `force` is about the conflicts which that one left.
    for entry, last in reversals[:1]:
        if force and last.redo == redo and all(end.seq < entry.seq for end in ends):
            turns.insert(0, last.target_turn)
    return turns


def _report(turn: int, items: list[UndoItem], done: set[str], participle: str) -> list[str]:
    changed = [item for item in items if item.path in done and item.verdict != "unrestorable"]
    left = [item for item in items if item.path not in done or item.verdict == "unrestorable"]
    extent = "not " if not done else "partly " if left else ""
    return [
        f"Turn {turn} was {extent}{participle}.",
        *(f"{'deleted' if item.deletes else 'restored'}: {item.path}" for item in changed),
        *(f"{'lost' if i.is_lost else 'left as it is'}: {i.path}: {i.detail}" for i in left),
    ]
