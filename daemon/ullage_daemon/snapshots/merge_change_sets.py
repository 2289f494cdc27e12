"""Merges several change sets so that they are undone as one, and splits the result. Pure."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.plan import Step

_ORDER = attrgetter("order")


def merge_change_sets(sets: Iterable[dict[str, list[Change]]]) -> dict[str, list[Change]]:
    """Each path's changes as they happened, which after a redo is not the order of their turns."""
    found: dict[str, list[Change]] = defaultdict(list)
    for changes in sets:
        for name, made in changes.items():
            found[name] += made
    return {name: sorted(made, key=_ORDER) for name, made in found.items()}


def shares(step: Step, contributors: dict[str, list[Change]]) -> dict[str, list[Change]]:
    """Split a write that undid several sets into a share for each, so each can be redone alone.

    What it overwrote of the user's goes with the newest, whose redo brings that back.
    """
    found = {
        name: [Change(each.after, each.before, each.replaced) for each in reversed(made)]
        for name, made in contributors.items()
    }
    if step.verdict == "conflict":
        newest = found[max(contributors, key=lambda name: contributors[name][-1].order)]
        newest[0] = newest[0]._replace(before=step.current)
    return found
