"""Ullage beside five other agents, on one scripted server, with no network but loopback.

Run: python -m benchmarks.peers [--trace FILE] [--rounds N] [--alone] [--large]

It needs Linux, `unshare` and `ip`, and installs the others into `.cache/peers` the first time.
"""

import argparse
import math
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks import repositories
from benchmarks.peers import trials
from benchmarks.peers.contenders import (
    CODEX_SANDBOXED,
    PEERS,
    ULLAGE_ITSELF,
    ULLAGE_SANDBOXED,
    Contender,
)
from benchmarks.peers.install import install_and_isolate
from benchmarks.traces import read_trace, seeded_trace

Table = dict[str, dict[str, list[float]]]
"""By row, and then by contender."""

# A peer that takes this many times as long as the quickest is timed only once.
_CLOSE = 3
_PROJECT_FILES = (500, 50_000, 100_000)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--trace", type=Path, help="replay this, and not a seeded conversation")
    parser.add_argument("--rounds", type=int, default=5, help="each timing is the median of these")
    parser.add_argument("--alone", action="store_true", help="measure only Ullage")
    parser.add_argument("--large", action="store_true", help="measure only in large projects")
    given = parser.parse_args()
    sandboxed = [ULLAGE_SANDBOXED, *([] if given.alone else [CODEX_SANDBOXED])]
    contenders = sandboxed if given.large else [ULLAGE_ITSELF, *([] if given.alone else PEERS)]
    install_and_isolate(contenders)

    table: Table = defaultdict(lambda: defaultdict(list))
    if not given.large:
        trace = read_trace(given.trace) if given.trace else seeded_trace(1)
        _in_empty_project(table, contenders, given.rounds, trace)
    _in_large_projects(table, sandboxed, given.rounds)
    _print_table([contender.name for contender in contenders], table)


def _in_empty_project(
    table: Table, contenders: list[Contender], rounds: int, trace: list[dict]
) -> None:
    for trial in (trials.launch, trials.first_steps, trials.later_steps):
        firsts = [(each, _enter(table, trial, each)) for each in contenders]
        least = min(figure for _, figure in firsts)
        close = [
            each for each, figure in firsts if figure < least * _CLOSE or each is ULLAGE_ITSELF
        ]
        for each in close * (rounds - 1):
            _enter(table, trial, each)
    _enter(table, trials.last_steps, ULLAGE_ITSELF)
    for each in contenders:
        _enter(table, trials.memory, each)
    _enter(table, partial(trials.memory, steps=3_000), ULLAGE_ITSELF)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # These counts don't depend on timing.
        for trial in (partial(trials.replay, trace=trace), trials.refusals):
            list(pool.map(partial(_enter, table, trial), contenders))


def _in_large_projects(table: Table, contenders: list[Contender], rounds: int) -> None:
    """The sizes and the contenders take turns, so that a busy moment slows them all alike."""
    with tempfile.TemporaryDirectory() as base:
        projects = {files: Path(base, str(files)) for files in _PROJECT_FILES}
        for files, project in projects.items():
            repositories.make(project, files)
        for (files, project), each in list(product(projects.items(), contenders)) * rounds:
            _enter(table, partial(trials.in_project, project=project, files=files), each)


def _enter(table: Table, trial: Callable[[Contender], trials.Figures], who: Contender) -> float:
    """Run the trial, and return its first figure. One that is not finished leaves a blank."""
    try:
        figures = trial(who)
    except trials.UnfinishedError as error:
        print(f"{who.name}: {error}", file=sys.stderr)
        return math.inf
    for row, figure in figures.items():
        print(f"{who.name}: {row}: {figure:.2f}", file=sys.stderr)
        table[row][who.name].append(figure)
    return next(iter(figures.values()))


def _print_table(names: list[str], rows: Table) -> None:
    print("| |", " | ".join(names), "| To the best peer |")
    print("|---" * (len(names) + 2) + "|")
    for row, figures in rows.items():
        ours, *theirs = (median(figures[name]) if name in figures else None for name in names)
        best = min((figure for figure in theirs if figure is not None), default=None)
        ratio = f"{ours / best:.2f}×" if best and ours is not None else ""
        print("|", " | ".join([row, *map(_cell, (ours, *theirs)), ratio]), "|")


def _cell(figure: float | None) -> str:
    if figure is None:
        return ""
    return "dies" if math.isinf(figure) else f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


if __name__ == "__main__":
    main()
