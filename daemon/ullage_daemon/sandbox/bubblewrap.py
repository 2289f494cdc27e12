"""The sandbox on Linux.

One idle process holds a network and a process namespace, which every command joins with
`nsenter` before bubblewrap gives it its own view of the files. So a command can reach, list and
kill the server that an earlier one started, and nothing of the user's.
"""

import json
import os
import subprocess
import threading
from pathlib import Path

from ullage_daemon import cuts
from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.launch import launch_in, python_call
from ullage_daemon.sandbox.policy import Policy
from ullage_daemon.workspace import Workspace

_TMP, _RUN = Path("/tmp"), Path("/run")
_ISOLATION = ("--unshare-user", "--unshare-ipc", "--cap-drop", "ALL")
_ADVICE = (
    "This system may restrict user namespaces, as containers and Ubuntu 24.04 do. On Ubuntu, "
    "install apparmor-profiles and enable its bwrap-userns-restrict profile."
)


class Bubblewrap:
    def __init__(self, workspace: Workspace, shell: str) -> None:
        """Raises RefusedError, saying what to do, unless a trial command runs."""
        self._shell = shell
        self._bwrap = _require(workspace, "bwrap", "bubblewrap")
        self._nsenter = _require(workspace, "nsenter", "util-linux")
        self._lock = threading.Lock()
        self._holder: subprocess.Popen[bytes] | None = None
        self._holder_pid = 0
        trial = [*self._enter(network=False), "--ro-bind", "/", "/", shell, "-c", ""]
        outcome = subprocess.run(trial, env={}, input=b"", capture_output=True, check=False)
        if outcome.returncode:
            self.close()
            raise _unusable(outcome.stderr)

    def launch(
        self, policy: Policy, arguments: list[str], env: dict[str, str], terminal: int | None
    ) -> "subprocess.Popen[bytes]":
        prefix = [*self._enter(policy.network), *_mounts(policy, env), "--chdir", str(policy.root)]
        env = env | {"TMPDIR": str(_TMP)}
        return launch_in(policy.root, [*prefix, "--", *arguments], env, terminal)

    def close(self) -> None:
        """The kernel then ends whatever is left in the namespace, as it does if we are killed."""
        if self._holder:
            self._holder.communicate()
            self._holder = None

    def _enter(self, network: bool) -> list[str]:
        with self._lock:
            if self._holder is None or self._holder.poll() is not None:
                self._hold()
        enter = [self._nsenter, f"--target={self._holder_pid}", "--preserve-credentials"]
        enter += ["--user", "--mount", "--pid"]
        enter += python_call("sandbox.abstract_sockets", "run_bubblewrap") if network else ["--net"]
        return [*enter, self._bwrap, *_ISOLATION]

    def _hold(self) -> None:
        reading, writing = os.pipe()
        with os.fdopen(reading, "rb") as info:
            try:
                holder = subprocess.Popen(
                    [
                        *(self._bwrap, "--unshare-user", "--unshare-net", "--unshare-pid"),
                        *("--dev-bind", "/", "/", "--proc", "/proc", "--info-fd", str(writing)),
                        # As process 1 it reaps orphans, and no command's `pkill` can end it.
                        *("--as-pid-1", self._shell, "-c", "echo; read -r _"),
                    ],
                    env={},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[writing],
                )
            finally:
                os.close(writing)
            assert holder.stdout is not None
            if not holder.stdout.readline():
                raise _unusable(holder.communicate()[1])
            self._holder, self._holder_pid = holder, json.load(info)["child-pid"]


def _require(workspace: Workspace, program: str, package: str) -> str:
    if found := workspace.find_program(program):
        return found
    raise RefusedError(
        f"The sandbox needs {package}, which is not installed. Install it, for example with "
        f"`sudo apt install {package}`, and open the folder again."
    )


def _unusable(complaint: bytes) -> RefusedError:
    return RefusedError(f"The sandbox can't start ({cuts.as_text(complaint).strip()}). {_ADVICE}")


def _mounts(policy: Policy, env: dict[str, str]) -> list[str]:
    """bubblewrap's arguments, with each folder before what is inside it."""
    mounts = {
        Path("/"): ["--ro-bind", "/"],
        Path("/dev"): ["--dev"],
        Path("/proc"): ["--proc"],
        # Between them these hold the desktop's, Docker's and ssh-agent's sockets.
        _RUN: ["--tmpfs"],
        _TMP: ["--bind", str(policy.temp_dir)],
    }
    for path in _still_needed(policy, env):
        mounts[path] = ["--ro-bind-try", str(path)]
    for path in (*policy.writable, *policy.pinned()):
        mounts[path] = ["--bind", str(path)]
    for path in policy.read_only:
        mounts[path] = ["--ro-bind-try", str(path)]
    for path in sorted([*policy.hidden, *_listening_sockets()], key=_depth):
        cover = next(folder for folder in path.parents if folder in mounts)
        if mounts[cover][-1] == str(cover):  # Otherwise it is out of sight already.
            mounts[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
    arguments = [word for path in sorted(mounts, key=_depth) for word in (*mounts[path], str(path))]
    emptied = [str(path) for path, mount in mounts.items() if mount == ["--tmpfs"]]
    return arguments + [word for path in emptied for word in ("--remount-ro", path)]


def _depth(path: Path) -> int:
    return len(path.parts)


def _still_needed(policy: Policy, env: dict[str, str]) -> list[Path]:
    """What commands use from under the folders that are replaced: tools, the home, DNS settings."""
    paths = [policy.home, Path(os.path.realpath("/etc/resolv.conf"))]
    for folder in map(Path, env.get("PATH", "").split(os.pathsep)):
        is_in_prefix = folder.name == "bin" and _depth(folder) > 3
        paths.append(folder.parent if is_in_prefix else folder)
    return [
        path
        for path in paths
        if path.parts[:2] in (_TMP.parts, _RUN.parts)
        and _depth(path) > 2
        and policy.deepest_rule(path) is None
    ]


def _listening_sockets() -> list[Path]:
    """Wherever they are: a read-only mount does not stop a connection."""
    rows = (row.split(None, 7) for row in Path("/proc/net/unix").read_bytes().splitlines())
    names = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    paths = (Path(os.path.realpath(name)) for name in names if os.access(name, os.W_OK))
    return [path for path in paths if path.is_socket()]
