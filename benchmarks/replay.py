"""Billed input for a whole conversation, and time spent waiting for summaries.

Run: python -m benchmarks.replay [--trace FILE | --seed N] [--protocol NAME] [--waits]

The server prices each request as `billing.py` says. Before an edit that quotes text which is no
longer in the prompt, the model spends a step on reading that text again.
"""

import argparse
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.billing import Bill
from benchmarks.headless import of_type, scratch
from benchmarks.traces import acted, read_trace, seeded_trace, turns_of
from tests.fakes.provider import FakeProvider
from tests.fakes.steps import Reply
from tests.harness import is_summary

STEP_S = 0.05
PROTOCOLS = {
    "messages": {"api_backend": "messages"},
    "responses": {"api_backend": "responses"},
    "claude-chat": {"model": "anthropic/claude"},  # This is how OpenRouter serves Claude.
}
_SECOND_READ_MAX_BYTES = 12_000


@dataclass
class Replay:
    """Plays the model, and keeps the bill with a cache that lasts and with one that expires."""

    steps: list[dict]
    project: Path
    step_s: float
    bill: Bill = field(default_factory=Bill)
    expiring_bill: Bill = field(default_factory=lambda: Bill(expires=True))
    done: int = 0
    second_reads: int = 0
    _calls: dict[int, dict] = field(default_factory=dict)
    """Each traced call by its `n`."""
    _ids: dict[int, list[str]] = field(default_factory=dict)
    """For each of them, the ids of the calls that hold its text: its own, and second reads."""
    _has_reread: bool = False

    def respond(self, request) -> Reply:
        if is_summary(request):
            time.sleep(5 * self.step_s)
            self.expiring_bill.summary(request.body)
            return self.bill.summary(request.body)
        step = self.steps[self.done]
        if not self._has_reread:
            self.expiring_bill.now_s += step.get("gap_s", 0)
        rereads = [] if self._has_reread else self._rereads(step, request.raw)
        self._has_reread = bool(rereads)
        self.second_reads += bool(rereads)
        self.done += not rereads
        time.sleep(self.step_s)
        self.expiring_bill.charge(request.body)
        return self.bill.step(
            request.body, self._act({"text": 0, "calls": rereads} if rereads else step)
        )

    def _rereads(self, step: dict, prompt: bytes) -> list[dict]:
        groups = (group for each in step["calls"] for group in each.get("needs", ()))
        lost = {
            max(group)
            for group in groups
            if max(group) in self._calls
            and not any(id_.encode() in prompt for n in group for id_ in self._ids[n])
        }
        return [_second_read(self._calls[n]) for n in sorted(lost)]

    def _act(self, step: dict) -> Reply:
        number, calls = self.done + self.second_reads, []
        for traced in step["calls"]:
            for each in acted({"text": 0, "calls": [traced]}, number, self.project).calls:
                calls.append(replace(each, id=f"call_{number:04}{len(calls):04}"))
            self._calls.setdefault(traced["n"], traced)
            self._ids.setdefault(traced["n"], []).append(calls[-1].id)
        return acted(step | {"calls": []}, number, self.project).but(calls=calls)


def _second_read(traced: dict) -> dict:
    size = max(traced["args"], traced["result"])
    result = min(size, _SECOND_READ_MAX_BYTES)
    return traced | {"tool": "read_file", "result": result, "file": traced["file"] or 0}


def replay(trace, window, protocol="messages", *, step_s=0.0, **context):
    prompts, turns = zip(*turns_of(trace), strict=True)
    with scratch() as place, FakeProvider() as provider:
        model = Replay([step for turn in turns for step in turn], place.project, step_s)

        def respond(request):
            provider.requests.clear()
            return model.respond(request)

        provider.respond_with(respond)
        place.configure(provider.base_url, context, context_window=window, **PROTOCOLS[protocol])
        events = place.run(list(prompts))
    failed = [result for result in of_type(events, "tool_result") if result["is_error"]]
    if failed or model.done != len(model.steps):
        raise SystemExit(f"The replay did not go as traced: {failed[:1]}")
    return model, of_type(events, "compaction")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--trace", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--protocol", choices=PROTOCOLS, help="only this one")
    parser.add_argument("--waits", action="store_true", help="time the waits for summaries instead")
    given = parser.parse_args()
    trace = read_trace(given.trace) if given.trace else seeded_trace(given.seed)

    if given.waits:
        print(f"window 64000, a step {STEP_S * 1000:.0f} ms, a summary 5 steps")
        print("engine  summaries  waited ms")
        for on in (True, False):
            _, summaries = replay(trace, 64_000, step_s=STEP_S, folding=on, speculation=on)
            waited_ms = sum(summary["waited_ms"] for summary in summaries)
            print(f"{'on' if on else 'off':<7} {len(summaries):<10} {waited_ms}")
        return
    print("protocol     folding  billed M  reads at 0.05  expiring  second reads  summaries")
    runs = [*((protocol, True) for protocol in PROTOCOLS), ("messages", False)]
    for protocol, folding in [(given.protocol, True)] if given.protocol else runs:
        model, summaries = replay(trace, 200_000, protocol, folding=folding)
        print(
            f"{protocol:<12} {'on' if folding else 'off':<8} {model.bill.tokens() / 1e6:<9.2f} "
            f"{model.bill.tokens(0.05) / 1e6:<14.2f} {model.expiring_bill.tokens() / 1e6:<9.2f} "
            f"{model.second_reads:<13} {len(summaries)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
