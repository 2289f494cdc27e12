"""Long conversations for a scripted model to act out."""

import itertools

from tests.fakes.provider import call
from tests.harness import is_summary

SUMMARY = "So far: some files were read."
NO_CACHE_DISCOUNT = {"price": {"input": 1, "cached_input": 1, "cache_write": 1, "output": 1}}
"""With this in a model's table, a call is folded as soon as it is no longer spared."""
_numbers = itertools.cycle(range(100, 1_000))


def words(tokens, mark="word"):
    """Text of about this many tokens, by the server's count and by ours."""
    line = f"{mark} and some other plain text here\n"
    return line * (tokens * 4 // (len(line) + 1))


def printing(tokens, mark="output"):
    """A call that is like no other, so that a run of them counts as progress."""
    command = f"yes '{mark} and some other plain text' | head -c {tokens * 4} #{next(_numbers)}"
    return call("terminal", command=command)


def searching():
    """The same with next to no output."""
    return call("ripgrep", pattern=f"absent{next(_numbers)}")


def work(provider, *steps, summary=SUMMARY):
    """Answer requests for a summary with one, and the others with the steps and then "Done."."""
    steps = list(steps)

    def respond(request):
        if is_summary(request):
            return summary(request) if callable(summary) else summary
        return steps.pop(0) if steps else "Done."

    provider.respond_with(respond)


def turn_requests(provider):
    return [request for request in provider.requests if not is_summary(request)]


def summary_requests(provider):
    return [request for request in provider.requests if is_summary(request)]


async def talk(chat, turns, tokens):
    for number in range(turns):
        assert (await chat.ask(words(tokens, f"message{number}"))).outcome == "completed"
