"""Jupyter notebooks: shown as cells with their outputs clipped, and edited by a cell's text."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ullage_daemon import truncation
from ullage_daemon.errors import RefusedError
from ullage_daemon.tools import rewrite
from ullage_daemon.tools.locate import SourceText, with_lf
from ullage_daemon.tools.textfile import NOTEBOOK_SUFFIX

# Enough to see what a cell gave, or how it failed. Running it shows the rest.
_OUTPUT_MAX_BYTES = 2000
_OUTPUT_HEADING = "[Output]"
_HEADING = re.compile(r"^\[Cell(?: (\d{1,9}))?: (code|markdown|raw)\](?:\n|\Z)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_SEPARATORS = re.compile(r"[\s,:]*")

Cell = dict[str, Any]


def is_notebook(name: str, text: str) -> bool:
    return name.lower().endswith(NOTEBOOK_SUFFIX) and _cells(text) is not None


def would_be_corrupted(name: str, old: str, new: str) -> bool:
    """Whether a change would break a notebook. A broken one may be repaired in steps."""
    was_sound = not old or is_notebook(name, old)
    return name.lower().endswith(NOTEBOOK_SUFFIX) and was_sound and not is_notebook(name, new)


def as_text(text: str) -> str | None:
    """The cells as the model reads them, or None if this is no notebook."""
    cells = _cells(text)
    if cells is None:
        return None
    parts = []
    for number, cell in enumerate(cells, 1):
        parts += [f"[Cell {number}: {cell['cell_type']}]", _joined(cell.get("source"))]
        if outputs := "\n".join(filter(None, map(_output_text, _dicts(cell.get("outputs"))))):
            parts += [_OUTPUT_HEADING, _clipped(outputs)]
    return "".join(part.removesuffix("\n") + "\n" for part in parts if part)


def edit(text: str, old_text: str, new_text: str, replace_all: bool) -> tuple[str, int]:
    """As `rewrite.edit`, inside cells. The rest of the JSON keeps its bytes.

    A cell's heading before `old_text` confines the edit to that cell, and with nothing in
    `new_text` the cell is deleted. A heading in `new_text` starts a new cell.
    """
    old, new = with_lf(old_text), with_lf(new_text)
    cells = _cells(text) or []
    sources = {index: _joined(cell.get("source")) for index, cell in enumerate(cells)}
    if _OUTPUT_HEADING in new.split("\n"):
        raise RefusedError(f"{_OUTPUT_HEADING} is not part of a cell. Leave it out of the edit.")
    heading = _HEADING.match(old)
    if heading and heading[1]:
        old = old[heading.end() :]
        sources = {index: sources[index] for index in sources.keys() & {int(heading[1]) - 1}}
    found = _cells_with(sources, old) if old else list(sources) * bool(heading)
    if not found:
        if '"' in old and old in with_lf(text):  # It quotes the JSON, as a search shows that.
            return rewrite.edit(text, old_text, new_text, replace_all)
        shown = SourceText(with_lf(as_text(text) or ""))
        if old.strip() and shown.inexact(with_lf(old_text)):
            raise RefusedError("old_text must be inside one cell, without its output.")
        nearest = shown.nearest(with_lf(old_text)) if old_text else ""
        raise RefusedError(f"old_text was not found in any cell. {nearest}".strip())
    if len(found) > 1 and not replace_all:
        first = f"[Cell {found[0] + 1}: {cells[found[0]]['cell_type']}]"
        raise RefusedError(
            f"old_text is in cells {', '.join(str(index + 1) for index in found[:20])}. "
            f"Start it with a line such as {first}, or set replace_all."
        )
    places, edited = 0, {}
    for index in found:
        edited[index], count = _edited(sources[index], old, new, heading, replace_all)
        places += count
    return _rewritten(text, cells, edited), places


class _ResultingCell(NamedTuple):
    """One of the cells that an edited cell has become."""

    kind: str | None
    """The type of a new cell, or None for the edited cell itself."""
    source: str


def _cells_with(sources: dict[int, str], old: str) -> list[int]:
    texts = {index: SourceText(with_lf(source)) for index, source in sources.items()}
    exact = [index for index, source in texts.items() if old in source.text]
    return exact or [index for index, source in texts.items() if source.inexact(old)]


def _edited(
    source: str, old: str, new: str, heading: re.Match[str] | None, replace_all: bool
) -> tuple[list[_ResultingCell], int]:
    """Return the cells that an edit makes of one. `heading` is what preceded `old`, if any."""
    own = heading[0].strip() if heading else None
    lines, above = new.split("\n"), list[_ResultingCell]()
    keeps_heading = own is not None and own in lines
    if own and keeps_heading:
        stray, *above = _split("\n".join(lines[: lines.index(own)]), "")
        if stray.source.strip():
            raise RefusedError("Text above a cell's heading needs a heading, such as [Cell: code].")
        new = "\n".join(lines[lines.index(own) + 1 :])
    if old:
        edited, places = rewrite.edit(source, old, new, replace_all)
    else:
        edited, places = "\n".join(filter(None, [new.removesuffix("\n"), source])), 1
    same, *below = _split(edited, source)
    is_gone = not same.source.strip() and not keeps_heading and (own or below)
    return [*above, *([] if is_gone else [same]), *below], places


def _split(edited: str, original: str) -> list[_ResultingCell]:
    """Split a cell at its new headings. A heading that was in the cell already is only text."""
    had = {match[0].strip() for match in _HEADING.finditer(original)}
    pieces, kind, start = [], None, 0
    for match in _HEADING.finditer(edited):
        if match[0].strip() not in had:
            pieces.append(_ResultingCell(kind, edited[start : match.start()].rstrip("\n")))
            kind, start = match[2], match.end()
    return [*pieces, _ResultingCell(kind, edited[start:].rstrip("\n") if kind else edited[start:])]


def _rewritten(text: str, cells: list[Cell], edited: dict[int, list[_ResultingCell]]) -> str:
    array = _member(text, text.index("{"), "cells")
    spans = list(_values(text, array.start))
    indent = re.search(r"\n([ \t]+)", text)
    style = _Style(indent and indent[1], rewrite.line_end(text), text.isascii() and "\\u" in text)
    lead = text[array.start + 1 : spans[0].start]
    items = []
    for index, span in enumerate(spans):
        if index not in edited:
            items.append(text[span.start : span.end])
        for kind, source in edited.get(index, ()):
            if kind:
                items.append(style.dump(_new_cell(kind, source, "id" in cells[index]), depth=2))
            else:
                at = _member(text, span.start, "source")
                is_string = isinstance(cells[index]["source"], str)
                value = style.dump(source if is_string else _lines(source), depth=3)
                items.append(text[span.start : at.start] + value + text[at.end : span.end])
    separator = text[spans[0].end : spans[1].start] if len(spans) > 1 else "," + lead
    return text[: spans[0].start] + separator.join(items) + text[spans[-1].end :]


class _Style(NamedTuple):
    indent: str | None
    line_end: str
    escapes_unicode: bool

    def dump(self, value: object, depth: int) -> str:
        dumped = json.dumps(value, indent=self.indent, ensure_ascii=self.escapes_unicode)
        return dumped.replace("\n", self.line_end + (self.indent or "") * depth)


class _Span(NamedTuple):
    start: int
    end: int
    value: object


def _values(text: str, opening: int) -> Iterator[_Span]:
    """The items of the JSON array that opens there, or an object's keys and values in turn."""
    decoder, at = json.JSONDecoder(), opening + 1
    while (gap := _SEPARATORS.match(text, at)) and text[gap.end()] not in "]}":
        value, at = decoder.raw_decode(text, gap.end())
        yield _Span(gap.end(), at, value)


def _member(text: str, opening: int, key: str) -> _Span:
    spans = list(_values(text, opening))
    return {name.value: span for name, span in zip(spans[::2], spans[1::2], strict=True)}[key]


def _new_cell(kind: str, source: str, with_id: bool) -> Cell:
    cell: Cell = {"cell_type": kind, "metadata": {}, "source": _lines(source)}
    if with_id:
        cell["id"] = os.urandom(4).hex()
    if kind == "code":
        cell |= {"execution_count": None, "outputs": []}
    return dict(sorted(cell.items()))


def _lines(source: str) -> list[str]:
    return source.splitlines(keepends=True)


def _cells(text: str) -> list[Cell] | None:
    try:
        cells = json.loads(text)["cells"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    is_sound = cells == _dicts(cells) and all({"cell_type", "source"} <= c.keys() for c in cells)
    return cells if is_sound else None


def _dicts(value: object) -> list[Cell]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _joined(value: object) -> str:
    """Join a notebook's text, which the format allows to be one string or a list of them."""
    return "".join(map(str, value)) if isinstance(value, list) else str(value or "")


def _output_text(output: dict[str, Any]) -> str:
    if isinstance(trace := output.get("traceback"), list):
        text = "\n".join(map(str, trace)) or f"{output.get('ename')}: {output.get('evalue')}"
    elif isinstance(data := output.get("data"), dict):
        others = [kind for kind in data if kind != "text/plain"]
        text = _joined(data.get("text/plain")).rstrip("\n")
        if unseen := [kind for kind in others if not text or kind.startswith("image/")]:
            text = f"{text} [{', '.join(unseen)} not shown]".lstrip()
    else:
        text = _joined(output.get("text"))
    # Of a progress bar that redraws its line, only the last state matters.
    lines = with_lf(_COLOUR.sub("", text)).rstrip("\r\n").split("\n")
    return "\n".join(line.rpartition("\r")[2] for line in lines)


def _clipped(text: str) -> str:
    data = text.encode(errors="replace")
    if len(data) <= _OUTPUT_MAX_BYTES:
        return text
    head, used = truncation.head(data, _OUTPUT_MAX_BYTES // 2)
    tail, also_used = truncation.tail(data, _OUTPUT_MAX_BYTES // 2)
    return f"{head.rstrip()}\n[{len(data) - used - also_used:,} bytes of output not shown]\n{tail}"
