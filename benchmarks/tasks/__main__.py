"""Gives a real model small jobs through `ullage --print`, in the default mode, and checks them.

    python -m benchmarks.tasks [--model ID] [--no-folding]   a model from your config.toml
    python -m benchmarks.tasks --small-model [--pi]          SmolLM2-1.7B on llama.cpp

Each job gets a new git repository and a new home. Only your config.toml is copied there, so these
conversations and their spend stay out of your own.
"""

import argparse
import contextlib
import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.headless import Scratch, of_type, scratch
from benchmarks.tasks.jobs import JOBS, Job, Result
from benchmarks.tasks.small_model import run_pi, small_model_server, small_model_table
from tests.harness import ULLAGE
from ullage.settings.config_file import edit_config
from ullage.settings.home import Home

_WARM_UP_S = 180


@dataclass
class Score:
    is_done: bool
    seconds: float
    steps: int = 0
    wasted_calls: int = 0
    """Calls that were refused, or that repeated an earlier one and got the same result."""
    tokens: int = 0
    cost: float | None = None


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", help="only the jobs with these names")
    parser.add_argument("--model")
    parser.add_argument("--no-folding", action="store_true")
    parser.add_argument("--small-model", action="store_true", help="only jobs of one or two steps")
    parser.add_argument("--pi", action="store_true", help="with --small-model, run pi instead")
    parser.add_argument("--llama-server", type=Path, help="not the build that Ullage fetches")
    parser.add_argument("--verbose", action="store_true", help="show each call and its result")
    options = parser.parse_args()
    jobs = (
        [job for name in options.jobs for job in JOBS if job.name == name] if options.jobs else JOBS
    )
    jobs = [job for job in jobs if job.steps <= 2 or not options.small_model]
    limit_s = 70 if options.small_model else 600
    serving = (
        small_model_server(options.llama_server, for_pi=options.pi)
        if options.small_model
        else contextlib.nullcontext()
    )
    with serving as server:
        if server:  # This is not scored. It puts the fixed prompt in the server's cache.
            _run(Job("warm-up", 1, "Make a folder called tmp", bool), server, _WARM_UP_S, options)
        scores = []
        for job in jobs:
            scores.append(score := _run(job, server, limit_s, options))
            print(_row(job.name, "done" if score.is_done else "FAILED", [score]), flush=True)
    print(_row("all", f"{sum(score.is_done for score in scores)}/{len(scores)}", scores))


def _run(job: Job, server: object, limit_s: float, options: argparse.Namespace) -> Score:
    with _project(job) as folder:
        if not options.pi:
            _configure(folder, server, options)
            return _run_ullage(job, folder, limit_s, options)
        began_s, answer = time.monotonic(), run_pi(folder, server, job.prompt, limit_s)
        is_done = answer is not None and job.is_done(Result(folder.project, answer))
        return Score(is_done, time.monotonic() - began_s)


@contextlib.contextmanager
def _project(job: Job) -> Iterator[Scratch]:
    with scratch() as folder:
        for name, text in job.files.items():
            (folder.project / name).parent.mkdir(parents=True, exist_ok=True)
            (folder.project / name).write_text(text)
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for command in (["init", "-b", "main"], ["add", "."], ["commit", "--allow-empty", "-m1"]):
            subprocess.run([*git, *command], cwd=folder.project, check=True, capture_output=True)
        yield folder


def _configure(folder: Scratch, server: object, options: argparse.Namespace) -> None:
    own, home = Home.find(), Home.at(folder.root / "home")
    changes = {("context", "folding"): not options.no_folding, ("permissions", "mode"): "auto"}
    if server:
        changes["model", "small"] = small_model_table(server)
    else:
        shutil.copy(own.config_file, home.config_file)
        home.programs_dir.symlink_to(own.programs_dir)
    edit_config(home.config_file, changes)


def _run_ullage(job: Job, folder: Scratch, limit_s: float, options: argparse.Namespace) -> Score:
    model = ["--model", options.model] if options.model else []
    began_s = time.monotonic()
    with subprocess.Popen(
        [*ULLAGE, "--print", "--json", *model, job.prompt],
        cwd=folder.project,
        # The keyring is found through the user's own home.
        env=folder.environ | {"HOME": str(Path.home())},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            printed = process.communicate(timeout=limit_s)[0]
        except subprocess.TimeoutExpired:
            process.terminate()
            printed = process.communicate()[0]
    seconds, events = time.monotonic() - began_s, [*map(json.loads, printed.splitlines())]
    for event in events:
        words = event.get("arguments") or event.get("text") or event.get("message")
        if words and (options.verbose or event["type"] == "error"):
            print(f"    {event['type']} {event.get('name', '')} {words[:300]!r}")
    answer = "".join(event["text"] for event in of_type(events, "assistant_message")[-1:])
    usages = of_type(events, "usage")
    costs = [usage["cost"] for usage in usages]
    return Score(
        is_done=process.returncode == 0 and job.is_done(Result(folder.project, answer)),
        seconds=seconds,
        steps=len(usages),
        wasted_calls=_wasted_calls(events),
        tokens=sum(usage["total"] for usage in usages),
        cost=None if None in costs else sum(costs),
    )


def _wasted_calls(events: list[dict]) -> int:
    pairs = zip(of_type(events, "tool_call"), of_type(events, "tool_result"), strict=False)
    seen, wasted = set(), 0
    for call, result in pairs:
        exchange = (call["name"], call["arguments"], result["text"])
        wasted += exchange in seen or (result["is_error"] and result["exit_code"] is None)
        seen.add(exchange)
    return wasted


def _row(name: str, verdict: str, scores: list[Score]) -> str:
    def total(field: str) -> float:
        return sum(getattr(score, field) for score in scores)

    row = f"{name:18} {verdict:7} {total('seconds'):5.0f} s"
    if not total("steps"):
        return row
    cost = "no price" if any(score.cost is None for score in scores) else f"${total('cost'):.4f}"
    return (
        f"{row} {total('steps'):4} steps {total('wasted_calls'):3} wasted calls "
        f"{total('tokens'):9,} tokens  {cost}"
    )


if __name__ == "__main__":
    main()
