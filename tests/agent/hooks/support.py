"""Ways to declare hooks, and to see what they were given."""

import json
import shlex
from pathlib import Path

from ullage.domain.events import Notice
from ullage.domain.messages import ToolResult

RECORD = "cat >> seen.jsonl"


def hook(command, matcher=None, **more):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}


def declare(folder=None, name=".claude/settings.json", **events):
    """Write a file of hooks, by default the user's own."""
    path = (folder or Path.home()) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    groups = {event: each if isinstance(each, list) else [each] for event, each in events.items()}
    path.write_text(json.dumps({"hooks": groups}))


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def answering(**fields):
    return f"echo {shlex.quote(json.dumps(fields))}"


def deciding(decision, **more):
    return answering(hookSpecificOutput={"permissionDecision": decision, **more})


def recorded(project):
    path = project / "seen.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def notices(seen):
    return [notice.message for notice in seen.all(Notice)]


def results(seen):
    return [result.text for result in seen.all(ToolResult)]


async def trust(chat):
    shown = await chat.command("/trust")
    assert "Trusted" in await chat.command(f"/trust {shown.split()[-1]}")
    return shown
