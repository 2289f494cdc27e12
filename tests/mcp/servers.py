"""Ways to give Ullage a server, and to call its tools as a model does."""

import json
import sys
from pathlib import Path

from tests.fakes.provider import call
from ullage.domain.events import Notice
from ullage.domain.messages import ToolResult
from ullage.settings.config_file import edit_config

UNRULY = str(Path(__file__).with_name("unruly.py"))


def unruly(manner="plain", *tools, **keys):
    return {"command": sys.executable, "args": ["-S", UNRULY, manner, *tools], **keys}


def add_servers(home, **tables):
    edit_config(home.config_file, {("mcp_servers", name): table for name, table in tables.items()})


def declare(project, **entries):
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": entries}))


async def use(chat, provider, tool, /, **arguments):
    provider.script(call(tool, **arguments), "Done.")
    seen = await chat.ask()
    assert seen.outcome == "completed"
    return seen.last(ToolResult)


def notices(chat):
    return [n.message for n in chat.seen.all(Notice) if n.kind in ("mcp", "trust")]


def offered(request):
    return [tool["function"]["name"] for tool in request.body["tools"]]


async def until_running(conversation, name="s"):
    """Wait for a server for however long it takes. A list of its prompts waits only so long."""
    await (await conversation.files.mcp_servers()).member(name).server.ready()
