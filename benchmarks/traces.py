"""The shape of a conversation, and a model that acts it out.

A trace has a JSON line for each step: the bytes that the `user` typed before it, the bytes of
its `text`, and its `calls`, each with a `tool`, bytes of `args` and `result`, a `file` number and
its own number `n`. A read may have a `from_line`. An edit's `needs` lists groups of earlier calls
that held the text which it quotes. `gap_s` is the time since the step before.
"""

import itertools
import json
import random
from collections.abc import Iterator
from pathlib import Path

from tests.fakes.provider import call, reply
from tests.fakes.steps import Reply

LINE = "the quick brown fox jumps over the lazy dog and runs home\n"
# No common agent cuts a result of this size, so all can be given the same calls.
CALL_BYTES = 8_000
ANCHOR = "@@"


def read_trace(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def seeded_trace(seed: int, turns: int = 40) -> list[dict]:
    chance, numbers, last_seen = random.Random(seed), itertools.count(), {}

    def size(median: int) -> int:
        return min(60_000, int(chance.lognormvariate(0, 1) * median) + 30)

    def some_call(file: int) -> dict:
        tool, args, result = chance.choices(
            [
                ("terminal", 120, 900),
                ("read_file", 50, 3_500),
                ("edit_file", 900, 60),
                ("write_file", 3_000, 40),
            ],
            weights=[8, 5, 5, 1],
        )[0]
        traced = {"tool": tool, "args": size(args), "result": size(result), "file": file}
        traced["n"] = next(numbers)
        if tool == "edit_file" and file in last_seen:
            traced["needs"] = [[last_seen[file]]]
        elif tool in ("read_file", "write_file"):
            last_seen[file] = traced["n"]
        return traced

    steps = []
    for turn in range(turns):
        typed = size(150)
        for _ in range(chance.randrange(22)):
            files = chance.sample(range(turn // 2, turn // 2 + 5), k=chance.choice([1, 1, 1, 2]))
            text = chance.choice([0, size(60)])
            steps.append({"user": typed, "text": text, "calls": list(map(some_call, files))})
            typed = 0
        steps.append({"user": typed, "text": size(500), "calls": []})
    return steps


def filler(size: int, mark: str = "") -> str:
    return (mark + LINE * (size // len(LINE) + 1))[: max(size, len(mark))]


def turns_of(trace: list[dict]) -> Iterator[tuple[str, list[dict]]]:
    """Each turn's prompt and steps. Only its last step has no calls."""
    prompt, steps = "", []
    for step in trace:
        if step["user"] and steps:
            yield prompt, [*steps, {"text": 5, "calls": []}]
            steps = []
        if not steps:
            prompt = filler(step["user"] or 10)
        steps.append(step)
        if not step["calls"]:
            yield prompt, steps
            steps = []
    if steps:
        yield prompt, [*steps, {"text": 5, "calls": []}]


def acted(step: dict, number: int, project: Path | None) -> Reply:
    """With a project, file calls use the file tools there. Without, every call is a command."""
    made = [
        each
        for traced in step["calls"]
        for each in (
            [_file_call(traced, project)]
            if project and traced["tool"] != "terminal"
            else [call("terminal", command=command) for command in _commands(traced)]
        )
    ]
    text = filler(step["text"], f"<{number}>") if step["text"] else ""
    return reply(text, *made, chunk_chars=10**6)


def commands_of(step: dict) -> list[str]:
    """Commands of the traced sizes, which print the traced numbers of bytes."""
    return [command for traced in step["calls"] for command in _commands(traced)]


def _commands(traced: dict) -> Iterator[str]:
    padded_bytes = traced["args"]
    for start in range(0, traced["result"] or 1, CALL_BYTES):
        command = f"yes '{LINE.strip()}' | head -c {min(CALL_BYTES, traced['result'] - start)}"
        padding = filler(padded_bytes - len(command) - 17).replace("\n", " ")
        yield f"{command} #{padding}"
        padded_bytes = 0


def _file_call(traced: dict, project: Path) -> Reply:
    path = project / f"src/module_{traced['file']}.py"
    name = path.relative_to(project).as_posix()
    path.parent.mkdir(exist_ok=True)
    first_line = traced.get("from_line") or 1
    needed_bytes = (first_line - 1) * len(LINE) + traced["result"]
    if not path.exists() or (traced["tool"] == "read_file" and path.stat().st_size < needed_bytes):
        path.write_text(filler(needed_bytes + 200) + ANCHOR)
    body = filler(traced["args"] - 60) + ANCHOR
    match traced["tool"]:
        case "read_file":
            return call(
                "read_file", path=name, offset=first_line, limit=traced["result"] // len(LINE) + 1
            )
        case "edit_file":
            return call("edit_file", path=name, old_text=ANCHOR, new_text=body)
    path.unlink()  # The trace has no read before this write, which would be refused without one.
    return call("write_file", path=name, content=body)
