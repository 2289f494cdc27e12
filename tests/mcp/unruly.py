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


ODD_TOOLS = [
    {"name": "typeless", "inputSchema": {"properties": {"text": "string"}, "required": "text"}},
    {"name": "bare", "description": None, "annotations": "none", "outputSchema": {"type": "array"}},
    {"name": "cut", "description": "Half an emoji: \ud83d", "inputSchema": {"maximum": 1e999}},
    {"name": "deep", "inputSchema": json.loads('{"not":' * 300 + "{}" + "}" * 300)},
    {"description": "It has no name."},
    None,
]
PROMPTS = [
    {
        "name": "Review code",
        "description": "Reviews a file",
        "arguments": [{"name": "file", "required": True}, {"name": "focus"}, 7],
    },
    {"description": "It has no name."},
]
RESOURCES = {
    "note://plan": "Ship on Friday.",
    "note://my notes": "Buy cheese.",
    "note://long": "line\n" * 100_000,
    "note://token": f"The token is {os.environ.get('API_TOKEN')}.",
}


def prompt(arguments):
    text = f"Review {json.dumps(arguments)} with {os.environ.get('API_TOKEN')}."
    return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}


def resource(uri):
    if uri == "note://picture":
        return {"result": {"contents": [{"uri": uri, "blob": os.environ["PICTURE"]}]}}
    if uri not in RESOURCES:
        return {"error": {"code": -32002, "message": "No such note"}}
    return {"result": {"contents": [{"uri": uri, "text": RESOURCES[uri]}]}}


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
    if name == "verbatim":
        return json.loads(arguments["text"])
    said = actions[name]() if name in actions else f"{name}: {arguments.get('text')}"
    text = said if isinstance(said, str) else json.dumps(said)
    data = {"structuredContent": {"rows": [4711]}} if name == "rows" else {}
    return {"content": [{"type": "text", "text": text}], **data}


with open(os.environ.get("STARTS", os.devnull), "a") as starts:  # noqa: PTH123
    starts.write(".")
if manner == "crashes":
    sys.exit("No module named cheese")
for line in sys.stdin if manner != "mute" else ():
    if manner == "noisy":
        sys.stdout.buffer.write(b"Listening\xff\n{not json}\n[1, 2]\nloading... ")
        sys.stderr.write("chatter\n" * 20_000)
    match json.loads(line):
        case {"method": "server/discover"} if manner in ("exits", "ignores", "hangs"):
            if manner == "exits":
                sys.exit("Expected initialize.")
            time.sleep(600 if manner == "hangs" else 0)
        case {"method": "initialize", "id": number, "params": {"protocolVersion": version}}:
            offers = {"tools": {}, "prompts": {}, "resources": {}}
            about = {"capabilities": offers, "serverInfo": {"name": "u", "version": "1"}}
            send({"id": number, "result": {"protocolVersion": version, **about}})
        case {"method": "tools/list", "id": number}:
            odd = ODD_TOOLS if manner == "odd" else []
            send({"id": number, "result": {"tools": [*map(described, TOOLS), *odd]}})
        case {"method": "prompts/list", "id": number} if manner == "library":
            send({"id": number, "result": {"prompts": PROMPTS}})
        case {"method": "prompts/get", "id": number, "params": {"name": "Review code"} as params}:
            send({"id": number, "result": prompt(params["arguments"])})
        case {"method": "resources/list", "id": number} if manner == "library":
            listed = [{"uri": uri, "name": f"The {uri[7:]}"} for uri in RESOURCES]
            send({"id": number, "result": {"resources": [{"name": "No URI"}, *listed]}})
        case {"method": "resources/list", "id": number}:
            send({"id": number, "result": {"resources": "none"}})
        case {"method": "resources/read", "id": number, "params": {"uri": uri}}:
            send({"id": number, **resource(uri)})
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
