"""Starts the daemon on another machine through the user's own `ssh`, sending it along."""

import functools
import hashlib
import io
import shlex
import zipfile
from collections.abc import Sequence
from pathlib import Path

from ullage.domain.errors import UllageError
from ullage.domain.locations import folder_of, ssh_destination
from ullage.executor.launch import DaemonLaunch, keyless_environment
from ullage_daemon import limits
from ullage_daemon.protocol.session import VERSION, Initialize
from ullage_daemon.protocol.shell_environment import SetEnvRules

_OPTIONS = (
    "BatchMode=yes",  # There is no terminal at which to type a password.
    "ConnectTimeout=15",
    "ServerAliveInterval=15",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
# The other machine's sshd may take hours to notice a silent link, and with a shared connection
# ours may never do so. The app and the daemon therefore each give up after this long.
_SILENCE_LIMIT_S = 60
_NO_PYTHON = 87
_SSH_FAILED = 255

# One line with no `!` or backslash, so that any login shell hands it to `sh` unchanged.
_FIND_PYTHON = (
    "for p in python3 python3.14 python3.13 python3.12 python3.11 python3.10 python; do "
    '$p -ISc "import sys; sys.exit(sys.version_info < (3, 10))" </dev/null 2>/dev/null && '
    'exec $p -ISc "import sys; exec(eval(sys.stdin.buffer.readline()))"; '
    f"done; exit {_NO_PYTHON}"
)
# The empty line ends whatever the login shell has printed.
_BOOTSTRAP = """
import os, runpy
print(flush=True)
path = os.path.expanduser("~/.cache/ullage/daemon-{name}.pyz")
os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
with open(f"{{path}}.{{os.getpid()}}", "wb") as draft:
    draft.write(sys.stdin.buffer.read({size}))
os.replace(draft.name, path)
runpy.run_path(path, run_name="__main__")
"""
_ADVICE = {
    "Host key verification failed": "Connect once with ssh in a terminal, and check its host key.",
    "Permission denied": "Ullage can't type a password: add your key to ssh-agent, or ssh-copy-id.",
}


def ssh_command(location: str, script: str, options: Sequence[str] = ()) -> list[str]:
    """The command that runs `script` in `sh` on the project's machine. `options` overrule ours."""
    destination, port = ssh_destination(location)
    return [
        *("ssh", "-T", *options, *(f"-o{option}" for option in _OPTIONS)),
        *(["-p", str(port)] if port else []),
        *("--", destination, f"sh -c {shlex.quote(script)}"),
    ]


def ssh_launch(location: str, rules: SetEnvRules) -> DaemonLaunch:
    destination, _ = ssh_destination(location)
    archive = zipapp()
    bootstrap = _BOOTSTRAP.format(name=hashlib.sha256(archive).hexdigest()[:16], size=len(archive))
    return DaemonLaunch(
        arguments=ssh_command(location, _FIND_PYTHON),
        env=keyless_environment(rules),
        preamble=f"{bootstrap!r}\n".encode() + archive,
        initialize=Initialize(
            version=VERSION,
            root=folder_of(location),
            config_dir="~/.config/ullage",
            data_dir="~/.local/share/ullage",
            cache_dir="~/.cache/ullage",
            fetched_ripgrep=None,
            **vars(rules),
            read_profile=True,
            silence_limit_s=_SILENCE_LIMIT_S,
        ),
        failure=functools.partial(_failure, destination),
        loss=(
            f"The connection to {destination} was lost. Its commands may still be running there. "
            f"They are ended before the next call runs, or else within about {_SILENCE_LIMIT_S} s."
        ),
    )


@functools.cache
def zipapp() -> bytes:
    """The daemon as one file that Python runs. The same sources give the same bytes."""
    package = Path(limits.__file__).parent
    members = {
        path.relative_to(package.parent).as_posix(): path for path in sorted(package.rglob("*.py"))
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, path in {**members, "__main__.py": package / "__main__.py"}.items():
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _failure(destination: str, status: int | None, stderr_tail: str) -> UllageError:
    if status is None:
        message = "The ssh program could not be run. Install the OpenSSH client."
    elif status == _NO_PYTHON:
        message = f"{destination} has no Python 3.10 or later on its PATH. Install python3 there."
        return UllageError("remote_python", message, stderr_tail)
    elif status == _SSH_FAILED:
        advice = next(
            (advice for sign, advice in _ADVICE.items() if sign in stderr_tail),
            f"Check that `ssh {destination}` works in a terminal.",
        )
        reason = stderr_tail.rpartition("\n")[2].rstrip(".")
        message = f"ssh could not connect to {destination}: {reason}. {advice}"
    else:
        message = (
            f"The exec daemon could not start on {destination}. "
            "It needs a POSIX shell there, and room to write in ~/.cache."
        )
    return UllageError("ssh", message, stderr_tail)
