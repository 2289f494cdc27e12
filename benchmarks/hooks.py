"""What hooks, and other agents' commands, agents and rules, add to a step and to a turn.

Run: python -m benchmarks.hooks
"""

import json
import resource
import time

from benchmarks.headless import scratch
from tests.fakes.provider import FakeProvider, call

STEPS, TURNS, FILES = 100, 30, 100


def measure(files: dict[str, str], steps: int, turns: int) -> tuple[float, float]:
    """Return the seconds of wall time and of CPU, with these files in the user's home."""
    with scratch() as place, FakeProvider() as provider:
        place.configure(provider.base_url, context_window=200_000)
        for name, text in files.items():
            (path := place.root / "user" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        for number in range(steps):
            (place.project / f"{number}.txt").write_text(f"{number}\n")
            provider.script(call("read_file", path=f"{number}.txt"))
        provider.script(*["Done."] * turns)
        started_s, cpu_s = time.perf_counter(), _children_cpu_s()
        place.run(["Go on."] * turns, mode="auto")
        return time.perf_counter() - started_s, _children_cpu_s() - cpu_s


def report(name: str, files: dict[str, str]) -> None:
    def least(steps: int, turns: int) -> list[float]:
        return [*map(min, zip(*(measure(files, steps, turns) for _ in range(3)), strict=True))]

    first, steps, turns = least(1, 1), least(STEPS + 1, 1), least(1, TURNS + 1)
    for kind, at in (("wall", 0), ("CPU", 1)):
        step_ms = (steps[at] - first[at]) * 1000 / STEPS
        turn_ms = (turns[at] - first[at]) * 1000 / TURNS
        print(
            f"{name:<22} {kind:<4} run {first[at]:.2f} s,",
            f"step {step_ms:.1f} ms, turn {turn_ms:.1f} ms",
        )


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    report("nothing", {})
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}
    report("a hook on each call", {".claude/settings.json": json.dumps({"hooks": hooks})})
    text = "---\ndescription: Number {}\npaths: src/**\n---\n" + "Some plain advice.\n" * 200
    kinds = ("commands", "agents", "rules")
    many = {f".claude/{kind}/a{n}.md": text.format(n) for kind in kinds for n in range(FILES)}
    report(f"{FILES} files of each kind", many)


if __name__ == "__main__":
    main()
