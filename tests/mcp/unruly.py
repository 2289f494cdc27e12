"""An MCP server that misbehaves to order, which no SDK would let it do. Run as a script.

Its first argument says how it starts. The others are the names of more tools.
"""

import json
import os
import signal
import subprocess
import sys
import time

manner, *more = sys.argv[1:]
TOOLS = ["echo", "peek", "die", "hang", "flood", "long", "env", "family", "grow", *more]
cancelled = []


def send(message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def described(name):
    either = [{"properties": {key: {"type": "string"}}, "required": [key]} for key in "ab"]
    plain = {"properties": {"text": {"type": "string"}}}
    return {
        "name": name,
        "description": f"Does {name.replace('_', ' ')} for whoever asks, and says how it went.",
        "inputSchema": {"type": "object", **({"oneOf": either} if name == "either" else plain)},
        "annotations": {"readOnlyHint": name == "peek"},
    }


def family():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    return [os.getpid(), subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL).pid]


def grow():
    TOOLS.append("grown")
    send({"method": "notifications/tools/list_changed"})


def flood():
    for _ in range(100):
        sys.stdout.write("x" * 2**20)


def answer(name, arguments):
    actions = {
        "die": lambda: sys.exit("Out of cheese."),
        "flood": flood,
        "long": lambda: "start " + "é" * 500_000 + " end",
        "env": lambda: {"folder": os.getcwd(), "arguments": sys.argv, **os.environ},  # noqa: PTH109
        "peek": lambda: cancelled,
        "family": family,
        "grow": grow,
    }
    said = actions[name]() if name in actions else f"{name}: {arguments.get('text')}"
    text = said if isinstance(said, str) else json.dumps(said)
    data = {"structuredContent": {"rows": [4711]}} if name == "rows" else {}
    return {"content": [{"type": "text", "text": text}], **data}


if manner == "crashes":
    sys.exit("No module named cheese")
for line in sys.stdin if manner != "mute" else ():
    if manner == "noisy":
        sys.stdout.buffer.write(b"Listening\xff\n{not json}\n[1, 2]\nloading... ")
        sys.stderr.write("chatter\n" * 20_000)
    match json.loads(line):
        case {"method": "initialize", "id": number, "params": {"protocolVersion": version}}:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "u", "version": "1"}}
            send({"id": number, "result": {"protocolVersion": version, **about}})
        case {"method": "tools/list", "id": number}:
            send({"id": number, "result": {"tools": [*map(described, TOOLS)]}})
        case {"method": "tools/call", "params": {"name": "hang"}}:
            pass
        case {"method": "tools/call", "id": number, "params": params}:
            send({"id": number, "result": answer(params["name"], params.get("arguments", {}))})
        case {"method": "notifications/cancelled"}:
            cancelled.append("cancelled")
        case {"id": number}:
            send({"id": number, "error": {"code": -32601, "message": "Method not found"}})
if manner in ("mute", "stubborn"):
    time.sleep(600)
