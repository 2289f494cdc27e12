"""The sandbox on macOS: a profile for `sandbox-exec`, in which the last rule that fits wins.

Nothing can be mounted there. So commands get a home of their own, with a link to each thing that
the policy shows of the real one, and reach the network through a proxy.
"""

import contextlib
import os
import re
import socket
import subprocess
from collections.abc import Collection, Mapping, Sequence

from ullage_daemon import truncation
from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.sandbox import Access
from ullage_daemon.sandbox.backend import Launcher
from ullage_daemon.sandbox.connections import ConnectionGate
from ullage_daemon.sandbox.policy import Exposure, Mount, Policy, is_within
from ullage_daemon.sandbox.proxy import HttpProxy

_PROGRAM = "/usr/bin/sandbox-exec"
_DARWIN_USER_TEMP_DIR = 65537

# Denying by default keeps out launchd, Apple events and the keychain, each of them a way out.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow file-read-metadata)
(allow file-read-data (literal "/"))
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
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.FSEvents"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
_WRITABLE = "(allow file-read* file-map-executable file-write* (subpath {0}))"
_SOCKETS = "(allow network-bind network-inbound network-outbound (subpath {0}))"
_READABLE = "(allow file-read* file-map-executable (subpath {0}))"
_READ_ONLY = "(deny file-write* (subpath {0}))"
_HIDDEN = "(deny file-read-data file-write* (subpath {0}))"
# A rule goes by path, so a protected file would leave it behind if a folder above were renamed.
_PINNED = "(deny file-write-unlink (literal {0}))"
# `getcwd` lists each folder on the way to the project.
_LISTABLE = "(allow file-read-data (require-all (literal {0}) (vnode-type DIRECTORY)))"
_OWN_TERMINAL = '(allow file-write-data file-ioctl (literal {0}) (literal "/dev/tty"))'
_GRANTED_SOCKET = "(allow network-outbound (literal {0}))"
_RULES = {
    Exposure.HIDDEN: (_HIDDEN,),
    Exposure.READ: (_READABLE,),
    Exposure.WRITE: (_WRITABLE, _SOCKETS, _PINNED),
    Exposure.PROTECTED: (_READABLE, _READ_ONLY),
    Exposure.PRIVATE: (_WRITABLE, _SOCKETS),
    Exposure.COPY: (_READABLE,),
}


def check_seatbelt() -> None:
    """Raises RefusedError unless a trial command runs."""
    trial = [_PROGRAM, "-p", _BASE + "(allow file-read* file-map-executable)", "/usr/bin/true"]
    outcome = subprocess.run(trial, input=b"", capture_output=True, check=False)
    if outcome.returncode:
        raise RefusedError(
            f"The sandbox can't start ({truncation.as_text(outcome.stderr).strip()}). "
            "It can't run inside another sandbox: start Ullage by itself."
        )


class Seatbelt:
    has_overlays = has_links = False
    is_usable = True

    def __init__(self, store: str, temp: str) -> None:
        self._home, self._temp = f"{store}/home", temp
        self._running: set[HttpProxy] = set()
        self._users_ports: set[int] = set()

    def own_mounts(self, env: Mapping[str, str], kept: Sequence[str]) -> dict[str, Mount]:
        return {self._temp: Mount(Exposure.PRIVATE, self._temp)}

    def enter(
        self,
        policy: Policy,
        env: Mapping[str, str],
        gate: ConnectionGate,
        *,
        terminal: int | None = None,
        supervised: bool = True,
    ) -> Launcher:
        # The loopback is shared. While no command runs, whatever listens on it is the user's.
        if not self._running:
            self._users_ports = _listening_ports()
        gate.is_proxy_only = True
        gate.closed_ports = {
            p for p in self._users_ports if Access("port", str(p)) not in gate.granted
        }
        proxy = HttpProxy(socket.create_server(("127.0.0.1", 0)), gate, env)
        self._running.add(proxy)
        link_home(policy, self._home)
        rules = profile(
            policy,
            self._home,
            system_temp=os.path.realpath(os.confstr(_DARWIN_USER_TEMP_DIR) or self._temp),
            closed_ports=gate.closed_ports,
            sockets=[access.target for access in gate.granted if access.kind == "socket"],
            terminal=None if terminal is None else os.ttyname(terminal),
        )

        def close() -> None:
            self._running.discard(proxy)
            proxy.close()

        own = {"HOME": self._home, "TMPDIR": self._temp, **proxy.variables()}
        return Launcher([_PROGRAM, *rules, "--"], redirected(policy, env) | own, close=close)

    def close(self) -> None:
        """Nothing is held between commands."""


def profile(
    policy: Policy,
    own_home: str,
    *,
    system_temp: str,
    closed_ports: Collection[int] = (),
    sockets: Collection[str] = (),
    terminal: str | None = None,
) -> list[str]:
    """The arguments that state a policy. Paths go as parameters, so none is read as a rule."""
    # A bare `mktemp` and Apple's git use the system's folder whatever TMPDIR says. Sockets in
    # these two, such as ssh-agent's, stay out of reach.
    rules = [(own_home, _READABLE), ("/private/tmp", _WRITABLE), (system_temp, _WRITABLE)]
    for path, (exposure, source, _) in policy.mounts.items():
        # Seatbelt judges a file by where it really is.
        rules += [(os.path.realpath(source or path), rule) for rule in _RULES[exposure]]
        while exposure in (Exposure.WRITE, Exposure.PROTECTED) and path != "/":
            path = os.path.dirname(path)
            rules.append((path, _PINNED if policy.exposure(path) is Exposure.WRITE else _LISTABLE))
    rules = sorted(dict.fromkeys(rules), key=lambda rule: rule[0].count("/"))
    rules += [(path, _GRANTED_SOCKET) for path in sockets]
    rules += [(terminal, _OWN_TERMINAL)] if terminal else []
    lines = [f'(deny network-outbound (remote ip "localhost:{p}"))' for p in sorted(closed_ports)]
    lines += (rule.format(f'(param "P{index}")') for index, (_, rule) in enumerate(rules))
    parameters = (f"-DP{index}={path}" for index, (path, _) in enumerate(rules))
    return ["-p", _BASE + "\n".join(lines), *parameters]


def link_home(policy: Policy, own_home: str) -> None:
    """Link each path of the policy that is in the real home from the same place in `own_home`."""
    os.makedirs(own_home, exist_ok=True)
    for path, (exposure, source, _) in policy.mounts.items():
        if exposure is Exposure.PRIVATE:
            os.makedirs(source, exist_ok=True)
        if exposure is Exposure.HIDDEN or not is_within(os.path.dirname(path), policy.home):
            continue
        top, around = policy.mount_of(os.path.dirname(path))
        if around.exposure is Exposure.PRIVATE:
            folder, link = around.source, around.source + path[len(top) :]
        elif around.exposure is Exposure.HIDDEN or top == policy.home:
            folder, link = own_home, own_home + path[len(policy.home) :]
        else:
            continue
        # A command may have put a link on the way, which would lead this out of the sandbox.
        if is_within(os.path.realpath(os.path.dirname(link)), os.path.realpath(folder)):
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(link), exist_ok=True)
                if os.path.islink(link) and os.readlink(link) != (source or path):
                    os.unlink(link)
                os.symlink(source or path, link)


def redirected(policy: Policy, env: Mapping[str, str]) -> dict[str, str]:
    """The variables, with each one that names a cache or a settings file naming its stand-in."""

    def redirect(value: str) -> str:
        if not value.startswith("/") or os.pathsep in value:
            return value
        top, mount = policy.mount_of(value)
        return mount.source + value[len(top) :] if mount.source else value

    return {name: redirect(value) for name, value in env.items()}


def _listening_ports() -> set[int]:
    netstat = ["/usr/sbin/netstat", "-anp", "tcp"]
    table = subprocess.run(netstat, capture_output=True, text=True, check=False).stdout
    return set(map(int, re.findall(r"(?m)\.(\d+)\s+\S+\s+LISTEN\b", table)))
