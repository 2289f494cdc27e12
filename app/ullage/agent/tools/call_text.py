"""Reads tool calls that a model wrote into its reply's text, and mends JSON that has one meaning.

Small models, and servers whose parser doesn't know a model's template, leave calls in the text.
A call that the model only quotes, or gives as an example, is never taken.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ullage_daemon.protocol.records import record

# Each place where a call may start is tried in turn, so this keeps the work linear in the text.
_MOST_STARTS = 20
_TAGS = r"<tool_calls?>|<function_calls>|<function=|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>"
_START = re.compile(
    rf"^ {{0,3}}(?P<fence>```+|~~~+)|(?:^ {{0,3}}|(?<=[.!:]) ?)(?={_TAGS})"
    r"|^ {0,3}(?=(?:\[\s{0,8})?\{)",
    re.MULTILINE,
)
# More text could make a fence, or the start of a call, of this.
_UNDECIDED_END = re.compile(r" {0,3}(?:[`~]{1,16}|<[\w|= ]{0,15}|\[(?:[A-Z_]{1,10}|\s{0,8}))?\Z")
_UNDECIDED_MAX_CHARS = 20
_OPENING = re.compile(
    r"(?:\s*(?:<tool_calls?>|<function_calls>|\[TOOL_CALLS\]|<\|python_tag\|>))*\s*"
)
_CLOSING = re.compile(r"(?:\s*</(?:tool_calls?|function_calls|function|invoke)>)*")
_NAME = re.compile(
    r'<function=([\w.:-]+)>|<invoke name="([\w.:-]+)">|([\w.:-]+)(?:\[ARGS\]|(?=\s*<arg_key>))'
)
_PARAMETER = re.compile(
    r'\s*(?:<parameter(?:=| name=")([\w-]+)"?>|<arg_key>([\w-]+)</arg_key>\s*<arg_value>)\n?(.*?)'
    r"</(?:parameter|arg_value)>(?=\s*(?:<parameter|<arg_key|</function|</invoke|</tool_call))",
    re.DOTALL,
)
_NAME_IN_BROKEN_CALL = re.compile(r"""(?:["']name["']\s*:\s*["']|<function=|name=")([\w.:-]+)""")
_BARE_CALL = re.compile(r'\[?\s*\{\s*"name":\s*"([\w.:-]+)",\s*"arguments":')
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
# With these beside it, a call is being shown or discussed, and not made.
_SHOWS_A_CALL = re.compile(
    r"\b(?:examples?|for instance|e\.g\.|like (?:this|so)|looks? like|such as|would|could|format"
    r"|syntax|tags?|xml|json\b(?<!\.json)|says?|said|contains?|quot\w+|wrote|writes|emits?"
    r"|never|don't|do not|not (?:run|make|call)|won't)\b|tool_call",
    re.IGNORECASE,
)
# Only the words that lead into a call, or follow it, say what it is there for.
_NEARBY_CHARS = 200


@record
class WrittenCall:
    name: str
    arguments: dict[str, Any] | str
    """Text if the call could not be read. Running it then gives the model the reason."""
    is_typed: bool = True
    """False for a format in which every value is text."""


@record
class CallsInText:
    calls: list[WrittenCall]
    source: str
    """The part of the reply that holds the calls."""
    prose: str
    """What comes before. What comes after can only be a guess at their results."""


def find_calls(text: str, is_tool: Callable[[str], bool]) -> CallsInText | None:
    for start in islice(_Scanner().starts(text), _MOST_STARTS):
        calls, end = _read_calls(text, start, is_tool)
        if not calls:
            continue
        before, after = text[:start].strip(), text[end:].rstrip()
        is_inside_prose = bool(after) and (bool(before) or not after.lstrip(" ").startswith("\n"))
        lead = before[-_NEARBY_CHARS:].rpartition("\n\n")[2]
        if is_inside_prose or _SHOWS_A_CALL.search(f"{lead}\n{after[:_NEARBY_CHARS]}"):
            return None
        return CallsInText(calls, text[start:end], before)
    return None


class CallTextFilter:
    """Holds back streamed text from where a call may start, so that no call shows as prose."""

    def __init__(self) -> None:
        self._scanner = _Scanner()
        self._last_shown = "\n"
        self._held: list[str] = []
        self._has_met_start = False

    @property
    def held(self) -> str:
        return "".join(self._held)

    def feed(self, piece: str) -> str:
        """Return the text that can be shown now."""
        self._held.append(piece)
        if self._has_met_start:
            return ""
        text = self._last_shown + self.held
        undecided = _UNDECIDED_END.search(text, max(1, len(text) - _UNDECIDED_MAX_CHARS))
        end = undecided.start() if undecided else len(text)
        if (start := next(self._scanner.starts(text[:end], 1), None)) is not None:
            end, self._has_met_start = start, True
        self._last_shown, self._held = text[end - 1], [text[end:]]
        return text[1:end]


class _Scanner:
    def __init__(self) -> None:
        self._fence = ""

    def starts(self, text: str, at: int = 0) -> Iterator[int]:
        """The places outside fenced code at which a call may start."""
        for match in _START.finditer(text, at):
            if fence := match["fence"]:
                is_closing = self._fence and fence.startswith(self._fence)
                self._fence = "" if is_closing else self._fence or fence
            elif not self._fence:
                yield match.end()


def read_object(text: str) -> dict[str, Any]:
    """A call's arguments. This never completes what is cut off, and raises `ValueError` instead."""
    value, end = _read_value(text, len(text) - len(text.lstrip()))
    if text[end:].strip():
        raise ValueError("there is more after the object")
    if isinstance(value, str) and value.lstrip().startswith("{"):  # It was encoded twice.
        return read_object(value)
    if not isinstance(value, dict):
        raise ValueError("they must be an object")
    return value


def _read_calls(
    text: str, at: int, is_tool: Callable[[str], bool]
) -> tuple[list[WrittenCall], int]:
    """The run of calls that starts here, and where it ends."""
    calls: list[WrittenCall] = []
    while text[at : at + 1]:
        start = _skip(_OPENING, text, at)
        is_tagged = bool(text[at:start].strip()) or text.startswith(
            ("<function=", "<invoke"), start
        )
        try:
            found, end = _read_one(text, start)
        except ValueError:
            name = _NAME_IN_BROKEN_CALL.search(text, start, start + _NEARBY_CHARS)
            if not name or not (is_tagged or _is_bare_call(text, start, is_tool)):
                break
            # Everything from here on belongs to the broken call, unless its tag is closed sooner.
            broken = text[start:].partition("</tool_call>")[0]
            found, end = [WrittenCall(name[1], broken)], start + len(broken)
        if not is_tagged and not all(is_tool(call.name) for call in found):
            break
        calls, at = calls + found, _skip(_CLOSING, text, end)
    return calls, at


def _is_bare_call(text: str, at: int, is_tool: Callable[[str], bool]) -> bool:
    start = _BARE_CALL.match(text, at)
    return start is not None and is_tool(start[1])


def _read_one(text: str, at: int) -> tuple[list[WrittenCall], int]:
    if (named := _NAME.match(text, at)) is None:
        value, end = _read_value(text, at)
        items = value if isinstance(value, list) and value else [value]
        return [_from_json(item) for item in items], end
    name, at = next(filter(None, named.groups())), named.end()
    if text.startswith("{", start := _skip(_OPENING, text, at)):
        value, end = _read_value(text, start)
        return [WrittenCall(name, value)], end
    pairs = []
    while parameter := _PARAMETER.match(text, at):
        # Qwen puts each value on lines of its own, and those line ends are not part of it.
        is_own_line = text[parameter.start(3) - 1] == "\n"
        value = parameter[3].removesuffix("\n") if is_own_line else parameter[3]
        pairs.append((parameter[1] or parameter[2], value))
        at = parameter.end()
    if _skip(_CLOSING, text, at) == at:
        raise ValueError("the call is not closed")
    return [WrittenCall(name, _without_repeats(pairs), is_typed=False)], at


def _from_json(value: object) -> WrittenCall:
    match value:
        case {"function": dict(function)}:
            return _from_json(function)
        case {"name": str(name), **rest}:
            given = [rest.pop(key) for key in _ARGUMENT_KEYS if key in rest]
            # Anything else is a tool's definition, or data that only has a name.
            if len(given) == 1 and rest.keys() <= {"id", "type"}:
                arguments = read_object(given[0]) if isinstance(given[0], str) else given[0]
                if isinstance(arguments, dict):
                    return WrittenCall(name, arguments)
    raise ValueError('a call is {"name": ..., "arguments": {...}}')


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if repeated := [
        key for key, value in pairs if values[key] is not value and values[key] != value
    ]:
        raise ValueError(f"{repeated[0][:80]} is given twice")
    return values


# It is not strict, so it takes a raw line end or a tab inside a string.
_decode = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats).raw_decode


def _read_value(text: str, at: int) -> tuple[Any, int]:
    try:
        return _decode(text, at)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError:
        # A Python literal covers single quotes, True, and a comma after the last item.
        literal = text[at:].partition("</tool_call>")[0].rstrip()
        with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            with warnings.catch_warnings(action="error"):  # `\d` could mean two things.
                value = ast.literal_eval(literal)
            return json.loads(json.dumps(value)), at + len(literal)
        raise


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
