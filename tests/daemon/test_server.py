import dataclasses
import json
import subprocess

import pytest

from ullage.executor.launch import env_rules, local_launch
from ullage_daemon import limits
from ullage_daemon.protocol import wire


@pytest.fixture
def daemon(harness):
    route = local_launch(str(harness.root), harness.home, env_rules([], [], []))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(route.arguments, cwd=harness.root, **pipes) as process:

        def ask(line):
            process.stdin.write(line)
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield ask, route.initialize


def test_bad_messages_get_errors_and_the_daemon_keeps_serving(daemon):
    ask, hello = daemon
    resolve = wire.frame(id=1, method="resolve", params={"path": "f"})
    assert ask(resolve)["error"]["code"] == wire.METHOD_NOT_FOUND
    assert "result" in ask(wire.frame(id=1, method="hello", params=hello))
    for line, code in [
        (b"{not json\n", wire.PARSE_ERROR),
        (b"\xff\xfe\xfd\n", wire.PARSE_ERROR),
        (b"[" * 100_000 + b"\n", wire.PARSE_ERROR),
        (b"[1]\n", wire.INVALID_REQUEST),
        (wire.frame(id=[], method="resolve"), wire.INVALID_REQUEST),
        (b"x" * (limits.MESSAGE_MAX_BYTES + 10) + b"\n", wire.INVALID_REQUEST),
        (wire.frame(id=2, method="nope"), wire.METHOD_NOT_FOUND),
        (wire.frame(id=2, method="resolve"), wire.INVALID_PARAMS),
        (wire.frame(id=2, method="resolve", params=["f"]), wire.INVALID_PARAMS),
        (wire.frame(id=2, method="resolve", params={"path": 1}), wire.INVALID_PARAMS),
        (wire.frame(id=2, method="resolve", params={"path": "f", "x": 1}), wire.INVALID_PARAMS),
    ]:
        assert ask(line)["error"]["code"] == code
        assert ask(resolve)["result"]["relative"] == "f"


def test_another_version_is_told_to_restart(daemon):
    ask, hello = daemon
    for params in (dataclasses.replace(hello, version=0), {"version": 0, "new_field": 1}):
        answer = ask(wire.frame(id=1, method="hello", params=params))
        assert "Restart Ullage" in answer["error"]["message"]
