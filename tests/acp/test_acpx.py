"""acpx, a client that is built on the protocol's TypeScript SDK, drives the real command."""

import json
import shlex
import subprocess

import pytest

from tests.fakes.provider import call
from tests.harness import ULLAGE
from tests.mcp.reference import node_program


@pytest.fixture(scope="module")
def acpx():
    try:
        return node_program("acpx@0.19.1", "dist/cli.js", least_node=(22, 13))
    except AssertionError as error:
        pytest.skip(f"acpx can't be installed: {error}")


@pytest.mark.timeout(600)  # The first run downloads Node.
def test_acpx_runs_a_turn_and_approves_its_edit(acpx, provider, home, project):
    provider.configure(home, context_window=200_000)
    provider.script(call("write_file", path="a.txt", content="new\n"), "Done.")
    agent = shlex.join([*ULLAGE, "acp", "--permissions", "ask"])

    done = subprocess.run(
        [*acpx, "--agent", agent, "--approve-all", "--format", "json", "exec", "Write it."],
        cwd=project,
        input="",
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    assert "session/request_permission" in [message.get("method") for message in messages]
    assert {"stopReason": "end_turn"} in [message.get("result") for message in messages]
    assert (project / "a.txt").read_text() == "new\n"
