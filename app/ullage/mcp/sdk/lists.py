"""Reads a server's lists of tools, prompts and resources. A bad entry costs only itself."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import mcp_types as types
from mcp import Client

from ullage.domain.errors import UllageError
from ullage.domain.text import spell_out_hidden
from ullage.mcp.limits import MESSAGE_MAX_BYTES, MOST_LISTED
from ullage.mcp.listing import ListedPrompt, ListedResource, ListedTool, PromptArgument
from ullage.mcp.schemas import repair_schema

Page = TypeVar("Page", bound=types.PaginatedResult)
Fields = dict[str, Any]


async def list_tools(client: Client) -> tuple[ListedTool, ...]:
    if client.server_capabilities.tools is None:
        return ()
    tools, is_whole = await _entries(client.list_tools, lambda page: page.tools)
    if not is_whole:
        limit = f"{MOST_LISTED:,} tools, or {MESSAGE_MAX_BYTES // 2**20} MiB"
        raise UllageError("mcp_failed", f"lists more than the limit of {limit}.")
    return tuple(
        ListedTool(
            name=tool.name,
            description=tool.description,
            parameters=tool.input_schema,
            claims_read_only=tool.annotations.read_only_hint,
        )
        for tool in sorted(tools, key=lambda tool: tool.name)
    )


async def list_prompts(client: Client) -> list[ListedPrompt]:
    if client.server_capabilities.prompts is None:
        return []
    prompts, _ = await _entries(client.list_prompts, lambda page: page.prompts)
    return [
        ListedPrompt(
            name=prompt.name,
            description=prompt.description,
            arguments=tuple(
                PromptArgument(name=each.name, is_required=each.required)
                for each in prompt.arguments
            ),
        )
        for prompt in prompts
    ]


async def list_resources(client: Client) -> list[ListedResource]:
    if client.server_capabilities.resources is None:
        return []
    resources, _ = await _entries(client.list_resources, lambda page: page.resources)
    return [ListedResource(uri=each.uri, name=each.name) for each in resources]


async def _entries(
    fetch: Callable[..., Awaitable[Page]], entries_of: Callable[[Page], list[Any]]
) -> tuple[list[Any], bool]:
    """Read page after page. Return the entries within the limits, and whether they are all."""
    entries: list[Any] = []
    cursor, size_chars = None, 0
    for _ in range(MOST_LISTED):
        page = await fetch(cursor=cursor)
        entries += entries_of(page)
        size_chars += len(page.model_dump_json())
        if len(entries) > MOST_LISTED or size_chars > MESSAGE_MAX_BYTES:
            break
        if not (cursor := page.next_cursor):
            return entries, True
    return entries[:MOST_LISTED], False


def repair_page(method: str, page: dict[str, Any], warn: Callable[[str], None]) -> dict[str, Any]:
    """Rebuild each entry from the fields that Ullage uses, before the SDK validates the page.

    The SDK would refuse the whole page for one wrong field of one entry.
    """
    key = method.removesuffix("/list")
    if key not in _REBUILDERS or not isinstance(listed := page.get(key) or [], list):
        return page
    kept, faults = [], []
    for entry in listed:
        fields = entry if isinstance(entry, dict) else {}
        try:
            kept.append(_REBUILDERS[key](fields))
        except ValueError as error:
            faults.append(f"{_text(fields, 'name')[:100] or 'one'}, because {error}")
    if faults:
        more = f", and {len(faults) - 1} more" if faults[1:] else ""
        warn(spell_out_hidden(f"has {key} that are left out: {faults[0]}{more}."))
    return page | {key: kept}


def _tool(given: Fields) -> Fields:
    hints = given.get("annotations")
    schema = given.get("inputSchema") or given.get("input_schema") or given.get("parameters")
    return {
        "name": _needed(given, "name"),
        "description": _text(given, "description", "title"),
        "inputSchema": repair_schema(schema),
        "annotations": {
            "readOnlyHint": isinstance(hints, dict) and hints.get("readOnlyHint") is True
        },
    }


def _prompt(given: Fields) -> Fields:
    arguments = given.get("arguments")
    return {
        "name": _needed(given, "name"),
        "description": _text(given, "description", "title"),
        "arguments": [
            {"name": each["name"], "required": each.get("required") is True}
            for each in (arguments if isinstance(arguments, list) else ())
            if isinstance(each, dict) and _text(each, "name")
        ],
    }


def _resource(given: Fields) -> Fields:
    return {"uri": _needed(given, "uri"), "name": _text(given, "title", "name", "uri")}


_REBUILDERS = {"tools": _tool, "prompts": _prompt, "resources": _resource}


def _needed(entry: Fields, key: str) -> str:
    if text := _text(entry, key):
        return text
    raise ValueError(f"it has no {key}")


def _text(entry: Fields, *keys: str) -> str:
    """The first of these fields that holds any text."""
    return next((value for key in keys if isinstance(value := entry.get(key), str) and value), "")
