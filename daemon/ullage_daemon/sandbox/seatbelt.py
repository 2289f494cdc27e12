"""The sandbox on macOS: a profile for `sandbox-exec`, in which the last rule that fits wins."""

import os
import subprocess
from pathlib import Path

from ullage_daemon import cuts
from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.launch import launch_in
from ullage_daemon.sandbox.policy import Policy

_PROGRAM = "/usr/bin/sandbox-exec"

# Denying by default keeps out launchd, Apple events and the keychain, each of them a way out.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork file-read* sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow user-preference-read)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|fd/[0-9]+)$"))
(allow file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
_NETWORK = """(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.networkd")
  (global-name "com.apple.trustd.agent"))
"""
_WRITABLE = (
    "(allow file-read* file-write* (subpath {0}))"
    "(allow network-bind network-inbound network-outbound (subpath {0}))"
)
_READ_ONLY = "(deny file-write* (subpath {0}))"
_HIDDEN = "(deny file-read-data file-write* (subpath {0}))"
_PINNED = "(deny file-write-unlink (literal {0}))"
_OWN_TERMINAL = '(allow file-write-data file-ioctl (literal {0}) (literal "/dev/tty"))'


class Seatbelt:
    def __init__(self) -> None:
        """Raises RefusedError unless a trial command runs."""
        trial = [_PROGRAM, "-p", _BASE + _NETWORK, "/usr/bin/true"]
        outcome = subprocess.run(trial, input=b"", capture_output=True, check=False)
        if outcome.returncode:
            raise RefusedError(
                f"The sandbox can't start ({cuts.as_text(outcome.stderr).strip()}). "
                "It can't run inside another sandbox: start Ullage by itself."
            )

    def launch(
        self, policy: Policy, arguments: list[str], env: dict[str, str], terminal: int | None
    ) -> "subprocess.Popen[bytes]":
        env = env | {"TMPDIR": str(policy.temp_dir)}
        rules = profile(policy, None if terminal is None else Path(os.ttyname(terminal)))
        return launch_in(policy.root, [_PROGRAM, *rules, "--", *arguments], env, terminal)

    def close(self) -> None:
        """Nothing is held between commands."""


def profile(policy: Policy, terminal: Path | None = None) -> list[str]:
    """The arguments that state a policy. Paths go as parameters, so none is read as a rule."""
    rules: list[tuple[Path, str]] = [
        *((path, _WRITABLE) for path in (*policy.writable, policy.temp_dir)),
        *((path, _PINNED) for path in (*policy.pinned(), *policy.writable)),
        *((path, _READ_ONLY) for path in policy.read_only),
        *((path, _HIDDEN) for path in policy.hidden),
        *([(terminal, _OWN_TERMINAL)] if terminal else []),
    ]
    rules.sort(key=lambda rule: len(rule[0].parts))
    text = _BASE + (_NETWORK if policy.network else "")
    text += "\n".join(rule.format(f'(param "P{index}")') for index, (_, rule) in enumerate(rules))
    return ["-p", text, *(f"-DP{index}={path}" for index, (path, _) in enumerate(rules))]
