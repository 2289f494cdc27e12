"""What is measured. Each trial gives its figures by the names of their rows."""

import subprocess
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks import repositories
from benchmarks.billing import Bill
from benchmarks.peers.contenders import ULLAGE_ITSELF, Contender
from benchmarks.peers.stage import Request, Run, Stage, staged
from benchmarks.replay import replay as replay_in_ullage
from benchmarks.traces import commands_of, filler, turns_of
from tests.fakes.steps import Raw, Reply, reply

Figures = dict[str, float]

_HUGE_WINDOW, _SMALL_WINDOW, _USUAL_WINDOW = 1_000_000, 32_768, 200_000
_BILLED = "Billed input for the replay, M"
_LAUNCHES = 5
_SUMMARY = reply(filler(1_400))


class UnfinishedError(Exception):
    """A contender did not do the work, so its figures would mean nothing."""


def launch(contender: Contender) -> Figures:
    with staged(contender, _HUGE_WINDOW) as stage:
        runs = [_finished(stage.launch(), 0) for _ in range(_LAUNCHES + 1)][1:]
    return {"Launch to first request, ms": median(run.asked_s[0] * 1000 for run in runs)}


def first_steps(contender: Contender) -> Figures:
    return {"A step, first 50, ms": median(_steps(contender, 50, "echo line {} of").steps_ms)}


def later_steps(contender: Contender) -> Figures:
    return {
        "A step, 280 to 300, ms": median(_steps(contender, 300, _printing(4_096)).steps_ms[-20:])
    }


def last_steps(contender: Contender) -> Figures:
    steps_ms = _steps(contender, 3_000, _printing(4_096)).steps_ms
    return {"A step, 2,980 to 3,000, ms": median(steps_ms[-20:])}


def in_project(contender: Contender, project: Path, files: int, steps: int = 50) -> Figures:
    """Each command overwrites a tracked file, in a project that the contender has never seen."""
    target = project / repositories.file_name(files - 1)
    original = target.read_bytes()
    with staged(contender, _HUGE_WINDOW) as stage:
        stage.launch()  # A first launch sets up its home.
        acts = _commands(stage, steps, f"echo {{}} >{target.relative_to(project)}")
        stage.project, stage.script = project, lambda _: next(acts)
        try:
            run = _finished(stage.launch(), steps)
            if target.read_text() != f"{steps - 1}\n" or b"Nothing ran" in run.last_request:
                raise UnfinishedError("Not every command wrote the file.")
            if contender.package is None:
                stage.launch("/undo", again=True)
                if target.read_bytes() != original:
                    raise UnfinishedError("Undo did not bring the file back.")
        finally:
            target.write_bytes(original)
            subprocess.run(["git", "status"], cwd=project, check=True, capture_output=True)
    return {
        f"A sandboxed step, {files:,} files, ms": median(run.steps_ms[1:]),
        f"The first command, {files:,} files, ms": run.steps_ms[0],
    }


def memory(contender: Contender, steps: int = 300) -> Figures:
    run = _steps(contender, steps, _printing(4_096), weigh=True)
    return {f"Peak PSS in {steps:,} steps, MiB": run.peak_bytes / 2**20}


def refusals(contender: Contender) -> Figures:
    """Infinite where the work was not finished."""
    return {
        "Refused, window listed": _refused(contender, _SMALL_WINDOW),
        "Refused, window unknown": _refused(contender, None),
    }


def replay(contender: Contender, trace: list[dict]) -> Figures:
    """Only Ullage folds, so only it is replayed with the file tools and pays for second reads."""
    if contender is ULLAGE_ITSELF:
        return {_BILLED: replay_in_ullage(trace, _USUAL_WINDOW)[0].bill.tokens() / 1e6}
    bill = Bill()
    with staged(contender, _USUAL_WINDOW) as stage:
        for number, (prompt, steps) in enumerate(turns_of(trace)):
            acts = (
                reply(filler(step["text"]), *map(stage.shell, commands_of(step))) for step in steps
            )

            def script(request: Request, acts: Iterator[Reply] = acts) -> Reply:
                if request.purpose == "summary":
                    return bill.summary(request.body)
                return bill.step(request.body, next(acts, reply("Done.")))

            stage.script = script
            _finished(stage.launch(prompt, again=number > 0), len(steps) - 1)
    return {_BILLED: bill.tokens() / 1e6}


def _printing(size_bytes: int) -> str:
    return f"yes 'line {{}} of some output' | head -c {size_bytes}"


def _commands(stage: Stage, steps: int, command: str) -> Iterator[Reply]:
    """Numbered, since some agents stop when a call repeats."""
    for number in count():
        yield stage.shell(command.format(number)) if number < steps else reply("Done.")


def _steps(contender: Contender, steps: int, command: str, *, weigh: bool = False) -> Run:
    with staged(contender, _HUGE_WINDOW) as stage:
        stage.launch()  # A first launch sets up its home.
        acts = _commands(stage, steps, command)
        stage.script = lambda request: next(acts) if request.purpose == "step" else _SUMMARY
        run = _finished(stage.launch(weigh=weigh), steps)
    # Once in the call, and again in its output.
    if run.last_request.count(b"line %d of" % (steps - 1)) < 2:
        raise UnfinishedError(f"{contender.name} did not send back the output of its last command.")
    return run


def _refused(contender: Contender, listed_window: int | None, steps: int = 40) -> float:
    refused = accepted = 0

    def script(request: Request) -> Reply | Raw:
        nonlocal refused, accepted
        if (tokens := len(request.raw) // 4) > _SMALL_WINDOW:
            refused += 1
            message = (
                f"This model's maximum context length is {_SMALL_WINDOW} tokens. However, your "
                f"messages resulted in {tokens} tokens. Please reduce the length of the messages."
            )
            kind = {"type": "invalid_request_error", "code": "context_length_exceeded"}
            return Raw(400, {"error": {"message": message, "param": "messages", **kind}})
        accepted += request.purpose == "step"
        return next(acts) if request.purpose == "step" else _SUMMARY

    with staged(contender, None, listed_window=listed_window) as stage:
        acts, stage.script = _commands(stage, steps, _printing(8_000)), script
        stage.launch()
    return refused if accepted > steps else float("inf")


def _finished(run: Run, steps: int) -> Run:
    """More requests are allowed: some agents ask the model to go on after a summary."""
    if run.status or len(run.asked_s) <= steps:
        done = f"{len(run.asked_s)} of {steps + 1} requests"
        raise UnfinishedError(f"A run exited with {run.status} after {done}:\n{run.errors}")
    return run
