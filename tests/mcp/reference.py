"""The reference servers, from PyPI and npm. Each is installed once, into .cache/."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from filelock import FileLock

from ullage.domain.errors import UllageError
from ullage.settings.home import Home
from ullage.settings.programs import fetch_program, plan_fetch, program_path

CACHE = Path(__file__).parents[2] / ".cache"
# Later releases of GitPython refuse any git before 2.52.
GIT = ("mcp-server-git==2026.10.19", "gitpython==3.1.62")
EVERYTHING = "@modelcontextprotocol/server-everything@2026.8.31"

# Before any test has changed HOME, under which pip and npm keep the names of their registries.
_ENVIRON = dict(os.environ)
_OFFLINE = ("ENOTFOUND", "EAI_AGAIN", "ECONNREFUSED", "ENETUNREACH", "NewConnectionError")

# The server would listen on every interface, and one of its tools prints its environment.
_LOOPBACK_ONLY = """data:text/javascript,import net from "node:net";
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, done) {
  return listen.call(this, port, "127.0.0.1", done);
};"""

# Its command line offers only stdio.
_GIT_OVER_HTTP = """import os; from mcp_server_git.server import create_server
create_server(None).run("streamable-http", host="127.0.0.1", port=int(os.environ["PORT"]))"""


def git_server():
    """In an environment of its own, so that its version of the SDK need not be ours."""
    folder = CACHE / "mcp" / "-".join(GIT).replace("==", "-")
    python = folder / "bin" / "python"
    _install(folder, [sys.executable, "-m", "venv", folder], [python, "-m", "pip", "install", *GIT])
    return {"command": str(python), "args": ["-m", "mcp_server_git"]}


def everything_server():
    command, script = node_program(EVERYTHING, "dist/index.js")
    return {"command": command, "args": [script]}


def node_program(release, script, least_node=(20,)):
    """The command that runs a script of an npm package."""
    package, _, version = release.rpartition("@")
    folder, node = CACHE / "mcp" / f"{package.rpartition('/')[2]}-{version}", _node(least_node)
    npm = [node.with_name("npm"), "install", "--ignore-scripts", "--prefix", folder, release]
    _install(folder, npm, path=f"{node.parent}{os.pathsep}{_ENVIRON['PATH']}")
    return [str(node), str(folder / "node_modules" / package / script)]


def everything_listening(transport):
    table = everything_server()
    return _listening([table["command"], "--import", _LOOPBACK_ONLY, *table["args"], transport])


def git_listening():
    return _listening([git_server()["command"], "-c", _GIT_OVER_HTTP])


@contextmanager
def _listening(command):
    """Gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {"PORT": str(port), "PATH": os.defpath}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as server:
        try:
            while True:
                assert server.poll() is None
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield port
        finally:
            server.kill()


def _node(least):
    if (node := shutil.which("node")) and Path(node).with_name("npm").exists():
        version = subprocess.check_output([node, "-p", "process.versions.node"], text=True)
        if tuple(map(int, version.split(".")[:2])) >= least:
            return Path(node)
    home = Home.at(CACHE / "home")

    async def fetch():
        await fetch_program(home, await plan_fetch(home, "nodejs"))

    if not (node := program_path(home, "nodejs", "node")).exists():
        try:
            asyncio.run(fetch())
        except UllageError as error:
            pytest.skip(f"{error.message} ({error.detail})")
    return node


def _install(folder, *commands, path=_ENVIRON["PATH"]):
    with FileLock(f"{folder}.lock"):
        for command in () if (folder / "installed").exists() else commands:
            env = _ENVIRON | {"PATH": path}
            done = subprocess.run(command, env=env, capture_output=True, text=True)
            if done.returncode and any(sign in done.stderr for sign in _OFFLINE):
                pytest.skip(f"The registry can't be reached: {done.stderr[-300:]}")
            assert done.returncode == 0, done.stderr
        (folder / "installed").touch()
