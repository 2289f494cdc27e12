"""The prompts of a `--print` run, from its argument or from standard input."""

import json
import os
import sys
from collections.abc import AsyncIterator, Callable

from ullage.agent.api import on_own_thread
from ullage.domain.errors import SetupError

# Several times the largest window there is.
MAX_PROMPT_CHARS = 20_000_000


async def prompts(argument: str | None) -> AsyncIterator[str | SetupError]:
    """A line that holds no prompt gives an error in its place."""
    if argument not in (None, "-"):
        yield _checked(argument)
        return
    # A reader of our own, since Python can't exit while a thread is reading `sys.stdin`.
    stdin = os.fdopen(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)
    if argument == "-":
        yield _checked(await _read(stdin.read))
        return
    number = 0
    while line := await _read(stdin.readline):
        number += 1
        if len(line) > MAX_PROMPT_CHARS:
            yield _checked(line)
            return
        if line.strip():
            yield _from_json(line, number)


def _from_json(line: str, number: int) -> str | SetupError:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    match value:
        case {"prompt": str(prompt)}:
            return _checked(prompt)
    return _bad(f'Line {number} of standard input is not of the form {{"prompt": "..."}}.')


def _checked(prompt: str) -> str | SetupError:
    if len(prompt) > MAX_PROMPT_CHARS:
        return _bad(f"The prompt is over the limit of {MAX_PROMPT_CHARS:,} characters.")
    if "\0" in prompt:
        return _bad("The prompt is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    return prompt if prompt.strip() else _bad("The prompt is empty. Say what you want done.")


def _bad(message: str) -> SetupError:
    return SetupError("bad_prompt", message)


async def _read(read: Callable[[int], str]) -> str:
    try:
        return await on_own_thread(lambda: read(MAX_PROMPT_CHARS + 1))
    except OSError as error:
        raise _bad(f"Standard input can't be read: {error.strerror}.") from error
