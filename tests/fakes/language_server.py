"""A language server that misbehaves on demand, for what real ones can't be made to do.

It pushes an error for each line that has `ERROR message`, and acts on the capitalised words in
`react`. It runs in the sandbox, so it uses only the standard library.
"""

import json
import socket
import sys
import time
from pathlib import Path

out = sys.stdout.buffer


def send(**message):
    body = json.dumps(message).encode()
    out.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    out.flush()


def attempt(name, action):
    try:
        action()
    except OSError:
        return f"ERROR can't {name}"
    return f"ERROR can {name}"


def react(text):
    while "HOLD" in text and not Path("go").exists():
        time.sleep(0.01)
    if "DIE" in text:
        sys.exit("error: out of luck")
    while "FLOOD" in text:
        send(method="window/logMessage", params={"message": "more"})
    while "SHOUT" in text:
        sys.stderr.write("more\n")
    if "HUGE" in text:
        send(method="window/logMessage", params={"message": "x" * 10**7})
    if "GARBLE" in text:
        out.write(b"Content-Length: 3\r\n\r\n{{{")
    if "LEAK" in text:
        return f"ERROR {'word ' * 44}{Path('.env').read_text().partition('=')[2]}"
    if text.startswith("PROBE"):
        _, port, private = text.split()
        actions = {
            "write": lambda: Path("planted").write_text("x"),
            "write to git": lambda: Path(".git/planted").write_text("x"),
            "read": Path(private).read_text,
            "connect": lambda: socket.create_connection(("127.0.0.1", int(port))),
        }
        return "\n".join(attempt(*each) for each in actions.items())
    return text


def publish(document, text):
    errors = [
        {"range": {"start": {"line": number}}, "message": line.partition("ERROR ")[2]}
        for number, line in enumerate(react(text).splitlines())
        if "ERROR " in line
    ]
    ignored = [
        None,
        {"message": 1},
        {"range": {"start": {"line": 0}}, "message": text, "severity": 2},
    ]
    method, place = "textDocument/publishDiagnostics", {"uri": document["uri"]}
    send(
        method=method,
        params={**place, "version": document["version"], "diagnostics": errors + ignored},
    )
    send(method=method, params={**place, "version": -1, "diagnostics": []})


if __name__ == "__main__":
    out.write(b"A wrapper's greeting\n")
    while header := sys.stdin.buffer.readline():
        sys.stdin.buffer.readline()
        match json.loads(sys.stdin.buffer.read(int(header.split()[1]))):
            case {"method": "initialize", "id": number}:
                send(id=number, result={"capabilities": {}})
            case {"method": "textDocument/didOpen", "params": {"textDocument": document}}:
                publish(document, document["text"])
            case {"method": "textDocument/didChange", "params": params}:
                publish(params["textDocument"], params["contentChanges"][0]["text"])
