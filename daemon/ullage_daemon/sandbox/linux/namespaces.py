"""The namespaces that all of a project's sandboxed commands share.

One idle process holds a network and a list of processes. So a command can reach, list and kill the
server that an earlier one started, and nothing of the user's.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ullage_daemon import truncation
from ullage_daemon.errors import RefusedError
from ullage_daemon.workspace import Workspace

assert sys.platform == "linux"

_ADVICE = (
    "This system may restrict user namespaces, as containers and Ubuntu 24.04 do. On Ubuntu, "
    "install apparmor-profiles and enable its bwrap-userns-restrict profile."
)


class Namespaces:
    """A project's namespaces. A joiner is root there, so commands go on to an unprivileged one."""

    def __init__(self, workspace: Workspace, shell: str) -> None:
        """Create the namespaces. Raise RefusedError, with advice, unless a trial command runs."""
        self.bwrap = _require(workspace, "bwrap", "bubblewrap")
        self.nsenter = _require(workspace, "nsenter", "util-linux")
        # The real root would get its privileges back with each program that it starts.
        self.drop_privileges = (
            [_require(workspace, "setpriv", "util-linux"), "--bounding-set=-all", "--inh-caps=-all"]
            if os.getuid() == 0
            else []
        )
        self._shell = shell
        self._held = ExitStack()
        options = ["--unshare-user", "--uid", "0", "--gid", "0", "--dev-bind", "/", "/"]
        options += ["--unshare-net", "--unshare-pid", "--unshare-ipc", "--proc", "/proc"]
        # As process 1 it reaps orphans, and no command's `pkill` can end it.
        self.holder = self._held.enter_context(self._idle([self.bwrap, *options, "--as-pid-1"]))
        try:
            with self.view(["--ro-bind", "/", "/"]):
                pass
        except RefusedError as error:
            self.close()
            raise RefusedError(f"{error} {_ADVICE}") from None

    @property
    def is_held(self) -> bool:
        return os.path.exists(f"/proc/{self.holder}/ns/net")

    def enter(self, *namespaces: str) -> list[str]:
        """The start of a command line that joins these, as nsenter's options name them."""
        target = f"--target={self.holder}"
        return [self.nsenter, target, "--preserve-credentials", "-U", *namespaces]

    @contextmanager
    def view(self, mounts: Sequence[str]) -> Iterator[str]:
        """Have bubblewrap make the mounts, and yield the folder of the resulting namespaces."""
        user = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
        bwrap = [*self.enter("--mount", "--pid"), self.bwrap, *user, "--cap-drop", "ALL", *mounts]
        with self._idle(bwrap) as process:
            yield f"/proc/{self.holder}/root/proc/{process}/ns"

    def close(self) -> None:
        """Release the namespaces. The kernel ends what is left, as when the daemon is killed."""
        self._held.close()

    @contextmanager
    def _idle(self, bwrap: list[str]) -> Iterator[int]:
        """Keep a shell waiting in bubblewrap, and yield its process id as bubblewrap sees it."""
        reading, writing = os.pipe()
        with open(reading, "rb", buffering=0) as info:
            with open(writing, "wb"):
                process = subprocess.Popen(
                    [*bwrap, "--info-fd", str(writing), self._shell, "-c", "echo; read -r _"],
                    env={},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[writing],
                    start_new_session=True,
                )
            with process:
                assert process.stdout is not None
                if not process.stdout.readline():
                    stderr = truncation.as_text(process.communicate()[1]).strip()
                    advice = f" {_ADVICE}" if bwrap[0] == self.bwrap else ""
                    raise RefusedError(f"The sandbox can't start ({stderr}).{advice}")
                yield json.loads(info.read(4096))["child-pid"]


def _require(workspace: Workspace, program: str, package: str) -> str:
    if found := workspace.find_program(program):
        return found
    raise RefusedError(
        f"The sandbox needs {package}, which is not installed. Install it, for example with "
        f"`sudo apt install {package}`, and open the folder again."
    )
