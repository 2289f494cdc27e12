"""`ullage conversations`."""

import json
import sys
from datetime import datetime

from ullage.agent.api import MAX_HITS, Agent, ConversationLibrary, SearchHit, row_fields
from ullage.cli.arguments import Conversations
from ullage.cli.started_agent import started_agent
from ullage.cli.status import ExitStatus
from ullage.domain.conversations import ConversationRow
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.text import printable
from ullage.settings.blocking import on_own_thread


async def run_conversations(request: Conversations) -> int:
    async with started_agent() as agent:
        commands = {"list": _list, "search": _search, "export": _export}
        if request.verb == "import":
            await _import(agent, request)
        else:
            await commands.get(request.verb, _change)(agent.library, request)
    return ExitStatus.DONE


async def _list(library: ConversationLibrary, request: Conversations) -> None:
    rows = [row for row in await library.everything() if row.is_archived == request.archived]
    _write(request, list(map(row_fields, rows)), "".join(map(_line, rows)))
    if not rows:
        sys.stderr.write(f"There are no {'archived ' * request.archived}conversations.\n")


async def _search(library: ConversationLibrary, request: Conversations) -> None:
    hits = await library.search(" ".join(request.words))
    _write(request, list(map(_hit_fields, hits)), "".join(map(_lines, hits)))
    if not hits:
        sys.stderr.write("Nothing matches. Try fewer words.\n")
    elif len(hits) == MAX_HITS:
        sys.stderr.write(f"These are the latest {MAX_HITS}. Add a word to find earlier ones.\n")


async def _export(library: ConversationLibrary, request: Conversations) -> None:
    async for piece in library.export(request.id, "json" if request.as_json else "markdown"):
        sys.stdout.buffer.write((printable(piece) if sys.stdout.isatty() else piece).encode())


async def _import(agent: Agent, request: Conversations) -> None:
    report = await agent.importer.run(request.source, dry_run=request.is_dry_run)
    sys.stderr.writelines(printable(f"warning: {warning}\n") for warning in report.warnings)
    lines = [
        f"{each.id}  {each.status:8}  {each.title}  ({each.workspace})"
        for each in report.conversations
        if each.status != "unchanged"
    ]
    lines += [report.headline, *report.cost_lines]
    _write(request, report.fields(), "".join(f"{line}\n" for line in lines))


async def _change(library: ConversationLibrary, request: Conversations) -> None:
    row = await library.row(request.id)
    if request.verb == "delete":
        if not request.is_confirmed:
            await _confirm(row)
        if kept := await library.delete(row.id):
            sys.stderr.write(printable(f"warning: {kept}\n"))
        await library.scrub()
    else:
        if request.verb == "rename":
            await library.rename(row.id, " ".join(request.words))
        else:
            await library.set_archived(row.id, request.verb == "archive")
        row = await library.row(row.id)
    _write(request, row_fields(row), f"{request.verb.capitalize()}d: {row.title}\n")


async def _confirm(row: ConversationRow) -> None:
    if not sys.stdin.isatty():
        raise SetupError("not_confirmed", "Deleting can't be undone. Add --yes to go ahead.")
    sys.stderr.write(printable(f"Delete “{row.title}”? This can't be undone. [y/N] "))
    sys.stderr.flush()
    if (await on_own_thread(sys.stdin.readline)).strip().lower() not in ("y", "yes"):
        raise UllageError("not_confirmed", "Nothing was deleted.")


def _write(request: Conversations, value: object, text: str) -> None:
    sys.stdout.write(f"{json.dumps(value)}\n" if request.as_json else printable(text))


def _hit_fields(hit: SearchHit) -> dict[str, object]:
    return row_fields(hit.row) | {"seq": hit.seq, "excerpt": hit.excerpt and str(hit.excerpt)}


def _line(row: ConversationRow) -> str:
    updated_at = datetime.fromtimestamp(row.updated_at_s).astimezone()
    return f"{row.id}  {updated_at:%Y-%m-%d %H:%M}  {row.title}  ({row.project})\n"


def _lines(hit: SearchHit) -> str:
    return _line(hit.row) + (f"    {hit.excerpt}\n" if hit.excerpt else "")
