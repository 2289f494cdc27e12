"""Which function answers each request to undo changes or to forget them."""

from contextlib import closing
from pathlib import Path

from ullage_daemon.protocol.undo import AdoptChanges, ForgetChanges, PlanUndo, Undo
from ullage_daemon.server import Handlers
from ullage_daemon.snapshots.history import History
from ullage_daemon.snapshots.reverser import Reverser
from ullage_daemon.workspace import real_path, state_name


def undo_routes(history: History) -> Handlers:
    reverser = Reverser(history)
    return {
        PlanUndo: lambda asked, _: reverser.plan(asked.sets),
        Undo: lambda asked, _: reverser.undo(asked.sets, asked.record_as, asked.overwrite),
        AdoptChanges: lambda asked, _: history.adopt(Path(asked.old_root)),
        ForgetChanges: lambda asked, _: _forget(history, asked),
    }


def _forget(history: History, asked: ForgetChanges) -> None:
    root = real_path(Path(asked.root))
    if root == history.root:
        history.forget(asked.prefixes, is_last=asked.is_last)
        return
    with closing(History(root, history.state_dir.with_name(state_name(root)))) as other:
        other.forget(asked.prefixes, is_last=asked.is_last)
