"""Tells whether a turn has stopped making progress.

A step makes progress if any of its calls, with its result, has not been seen lately. So polling
whose answer changes goes on for ever, and so does a test that fails alike after each new edit.
"""

import re
from collections import Counter, deque
from collections.abc import Hashable, Sequence
from enum import Enum, auto

from ullage.domain.messages import ToolCall, ToolResult
from ullage_daemon.protocol.records import record

# This is the longest cycle that is noticed, in steps.
REMEMBERED_STEPS = 12
# Without progress, the model is warned when one step has come this often, its first time included.
WARN_AT_REPEATS = 3
STOP_AT_REPEATS = 5
# A model that waits for something outside is expected to repeat itself, but not for ever.
WAITING_ALLOWANCE = 10
# A check that prints little fails alike after real work too, so it gets several tries.
CHECK_SAME_FAILURES = 5
CHECK_IDLE_ROUNDS = 2
# Output that differs every time, as with a random seed, must not keep a turn going for ever.
CHECK_MOST_FAILURES = 25
_SILENT_SUCCESS = "[exit 0]"
# These differ each time that the same thing happens: ids, addresses, and how long a failure took.
_ID = re.compile(r"\bid=\d+")
_NOISE_IN_FAILURES = re.compile(r"\b0x[0-9a-f]{6,}\b|\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b")


class Progress(Enum):
    GOING = auto()
    REPEATING = auto()
    """The model is to be told so."""
    STUCK = auto()
    """The model is to be asked for its final answer."""


@record
class CallOutcome:
    call: Hashable
    """Equal for calls that do the same, however they are spelled."""
    result: ToolResult
    is_waiting: bool = False


class ProgressMonitor:
    def __init__(self, *, is_small_model: bool = False) -> None:
        """For a small model it acts sooner, since such a model seldom gets out of a loop.

        Such a model also shows that it has finished by making its last successful step again.
        """
        self._is_small_model = is_small_model
        self._warn_at, self._stop_at = (
            (2, 3) if is_small_model else (WARN_AT_REPEATS, STOP_AT_REPEATS)
        )
        self._recent: deque[frozenset[int]] = deque(maxlen=REMEMBERED_STEPS)
        self._repeats = Counter[int]()
        """How often each call has come again since the last progress."""
        self._has_warned = False
        self._last_change: list[tuple[str, str]] | None = None

    def would_redo_a_change(self, calls: Sequence[ToolCall]) -> bool:
        """Whether a small model repeats a step that made a change, such as appending a line.

        Such a step is no polling, so running it again could only do harm.
        """
        return self._is_small_model and _as_written(calls) == self._last_change

    def after_step(self, calls: Sequence[ToolCall], outcomes: Sequence[CallOutcome]) -> Progress:
        step = frozenset(map(_fingerprint, outcomes))
        is_new = any(all(call not in earlier for earlier in self._recent) for call in step)
        has_worked = not any(each.result.is_error or each.is_waiting for each in outcomes)
        is_change = all(
            each.result.diff or each.result.text == _SILENT_SUCCESS for each in outcomes
        )
        self._last_change = _as_written(calls) if has_worked and is_change else None
        if self._is_small_model and has_worked and self._recent and step == self._recent[-1]:
            return Progress.STUCK
        self._recent.append(step)
        if is_new:
            self._repeats.clear()
            self._has_warned = False
            return Progress.GOING
        self._repeats.update(step)
        times = 1 + max(self._repeats[call] for call in step)
        if any(outcome.is_waiting for outcome in outcomes):
            times //= WAITING_ALLOWANCE
        if self._has_warned:
            return Progress.STUCK if times >= self._stop_at else Progress.GOING
        self._has_warned = times >= self._warn_at
        return Progress.REPEATING if self._has_warned else Progress.GOING


class CheckMonitor:
    """Tells whether a model still gets anywhere with a check that fails."""

    def __init__(self) -> None:
        self._failures = Counter[str]()
        self._idle_rounds = 0

    def after_failure(self, output: str, *, has_acted: bool) -> str | None:
        """Return the reason to give up, or None to go on."""
        is_first = not self._failures
        self._idle_rounds = 0 if has_acted or is_first else self._idle_rounds + 1
        failure = _NOISE_IN_FAILURES.sub("", _ID.sub("", output))
        self._failures[failure] += 1
        if self._idle_rounds >= CHECK_IDLE_ROUNDS:
            return "the model has stopped working on it"
        if self._failures[failure] >= CHECK_SAME_FAILURES:
            return f"has given the same output {CHECK_SAME_FAILURES} times"
        if self._failures.total() >= CHECK_MOST_FAILURES:
            return f"has done so {CHECK_MOST_FAILURES} times"
        return None


def _as_written(calls: Sequence[ToolCall]) -> list[tuple[str, str]]:
    return [(call.name, call.arguments) for call in calls]


def _fingerprint(outcome: CallOutcome) -> int:
    result = outcome.result
    text = _ID.sub("", result.text)
    text = _NOISE_IN_FAILURES.sub("", text) if result.is_error else text
    return hash((outcome.call, text, result.diff, result.image))
