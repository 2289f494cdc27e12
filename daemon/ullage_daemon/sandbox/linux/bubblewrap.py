"""Turns a policy into a view of the files, and starts commands in it.

bubblewrap takes a quarter of a millisecond for each mount, and a policy has about fifty. So a view
is kept for as long as its policy holds, and a command only joins it.
"""

import contextlib
import functools
import itertools
import os
import re
import shutil
import socket
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ullage_daemon.git.index import small_file
from ullage_daemon.processes.dev_servers import listening_ports
from ullage_daemon.protocol.sandbox import Access
from ullage_daemon.sandbox.backend import Launcher, Start
from ullage_daemon.sandbox.connections import ConnectionGate, accept_each, relay, stop_listening
from ullage_daemon.sandbox.linux import seccomp
from ullage_daemon.sandbox.linux.helper import NamespaceHelper
from ullage_daemon.sandbox.linux.namespaces import Namespaces
from ullage_daemon.sandbox.linux.network import Network, outside_sockets
from ullage_daemon.sandbox.policy import (
    SHOWS_REAL,
    Exposure,
    Mount,
    Policy,
    is_within,
    mount_of_real,
)

assert sys.platform == "linux"

# Commands that run git, commands that install packages, and all others each have a policy.
_VIEWS_KEPT = 4
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
# Looking for outdated changes takes at most this share of the time, however many there are.
_PRUNING_SHARE = 0.005


class Bubblewrap:
    def __init__(self, namespaces: Namespaces, store: str, scratch: str, temp: str) -> None:
        self._namespaces, self._scratch, self._temp = namespaces, scratch, temp
        self._helper = NamespaceHelper(namespaces.enter("--mount", "--net"))
        self._overlays = Overlays(self._helper)
        self._network = Network(self._helper, namespaces.holder) if seccomp.is_supported() else None
        self._lock = threading.Lock()
        self._views: dict[frozenset[tuple[str, Mount]], tuple[int, int]] = {}
        """Each view's mount and user namespaces, as descriptors. The most recently used is last."""
        self.has_overlays = self._overlays.is_supported(f"{store}/trial")
        self.has_links = self._helper.can_mount_links()
        self._name_files = self._write_name_files()

    @property
    def is_usable(self) -> bool:
        return self._helper.is_running and self._namespaces.is_held

    def own_mounts(self, env: Mapping[str, str], kept: Sequence[str]) -> dict[str, Mount]:
        mounts = {"/tmp": Mount(Exposure.PRIVATE, self._temp)}
        for path, copy in self._name_files.items():
            real = os.path.realpath(path) if os.path.islink(path) else path
            mounts |= mount_of_real(real, Exposure.COPY, copy)
        for name, path in (("var-tmp", "/var/tmp"), ("runtime", env.get("XDG_RUNTIME_DIR", ""))):
            if os.path.isabs(path):
                mounts[path] = Mount(Exposure.PRIVATE, f"{self._scratch}/{name}")
        # Beside a project under /tmp, a write would otherwise seem to succeed.
        for path in kept:
            if re.match(r"(/var)?/tmp/.+/", path):
                mounts[os.path.dirname(path)] = Mount(Exposure.HIDDEN)
        return mounts

    def enter(
        self,
        policy: Policy,
        env: Mapping[str, str],
        gate: ConnectionGate,
        *,
        terminal: int | None = None,
        supervised: bool = True,
    ) -> Launcher:
        network, namespaces = self._network if supervised else None, self._namespaces
        with contextlib.ExitStack() as cleanup:
            with self._lock:
                mounts, user = map(os.dup, self._view(policy))
            cleanup.callback(os.close, mounts)
            cleanup.callback(os.close, user)
            env = {**env, "TMPDIR": "/tmp"}
            if network is None or any(map(env.get, _PROXY_VARIABLES)):
                from ullage_daemon.sandbox.proxy import HttpProxy  # Most commands need none.

                listener = self._helper.open_socket(socket.AF_INET, socket.SOCK_STREAM, 0)
                proxy = HttpProxy(listener, gate, env)
                cleanup.callback(proxy.close)
                env |= proxy.variables()
            if network:
                cleanup.callback(network.ports.sweep)
            else:
                self._open_granted_ports(gate, cleanup)
            close = cleanup.pop_all().close

        def supervise(start: Start) -> "subprocess.Popen[bytes]":
            if network is None:
                return start()
            listener, process = seccomp.with_listener(start)
            network.supervise(listener, policy, gate)
            return process

        prefix = namespaces.enter("--net", "--pid", "--ipc", f"--mount=/proc/self/fd/{mounts}")
        prefix += [namespaces.nsenter, "--preserve-credentials", f"--user=/proc/self/fd/{user}"]
        prefix += namespaces.drop_privileges
        # These could make nsenter, which runs outside the sandbox, load a library of the project's.
        if loading := [f"{name}={env.pop(name)}" for name in list(env) if name.startswith("LD_")]:
            prefix += ["/usr/bin/env", *loading]
        return Launcher(prefix, env, (mounts, user), supervise, close)

    def close(self) -> None:
        if self._network:
            self._network.close()
        self._helper.close()
        for descriptors in self._views.values():
            _close(descriptors)

    def _open_granted_ports(self, gate: ConnectionGate, cleanup: contextlib.ExitStack) -> None:
        """Relay the user's services that were granted in advance, where seccomp can't be used."""

        def forward(port: int, client: socket.socket) -> None:
            relay(client, gate.connect("localhost", port))

        gate.is_proxy_only = True
        for port in listening_ports():
            if Access("port", str(port)) not in gate.granted:
                gate.closed_ports.add(port)
                continue
            with contextlib.suppress(OSError):  # Another command may be holding it open.
                listener = self._helper.open_socket(socket.AF_INET, socket.SOCK_STREAM, port)
                cleanup.callback(stop_listening, listener)
                listener.listen()
                accept_each(listener, functools.partial(forward, port))

    def _view(self, policy: Policy) -> tuple[int, int]:
        shown = self._overlays.prepare(policy.mounts)
        mounts = policy.mounts | _socket_covers(policy)
        key = frozenset(mounts.items())
        is_kept = key in self._views
        self._views[key] = self._views.pop(key) if is_kept else self._build(policy, mounts, shown)
        for old in list(self._views)[:-_VIEWS_KEPT]:
            _close(self._views.pop(old))
        return self._views[key]

    def _build(
        self, policy: Policy, mounts: dict[str, Mount], shown: dict[str, str]
    ) -> tuple[int, int]:
        arguments = ["--dev", "/dev", "--proc", "/proc"]
        for path, mount in sorted(mounts.items()):
            _clear_mount_point(
                policy, path, mount.exposure is Exposure.PRIVATE or os.path.isdir(path)
            )
            options = _options(path, mount.exposure, shown.get(path, mount.source))
            arguments = options + arguments if path == "/" else arguments + options
        emptied = [after for word, after in itertools.pairwise(arguments) if word == "--tmpfs"]
        if "/" not in mounts:
            arguments += ["--dir", policy.home, "--dir", "/run", *_links_to_home(policy)]
            arguments += ["--symlink", "../run", "/var/run"] * ("/var" not in mounts)
            emptied.append("/")
        arguments += [word for path in emptied for word in ("--remount-ro", path)]
        links = {
            path: each.source for path, each in mounts.items() if each.exposure is Exposure.LINK
        }
        with self._namespaces.view(arguments) as folder:
            view = os.open(f"{folder}/mnt", os.O_RDONLY), os.open(f"{folder}/user", os.O_RDONLY)
        try:
            if links:
                self._helper.mount_links(view[0], links)
        except OSError:
            _close(view)
            raise
        return view

    def _write_name_files(self) -> dict[str, str]:
        """Send every name but the machine's own to the sandbox's name server."""
        hosts = os.fsdecode(small_file(Path("/etc/hosts")))
        lookups = os.fsdecode(small_file(Path("/etc/nsswitch.conf")))
        own_names = re.findall(r"(?m)^\s*(?:127\.|::1\s).*\n?", hosts)
        other_lookups = re.sub(r"(?m)^hosts:.*", "", lookups)
        texts = {
            "hosts": "".join(own_names),
            "nsswitch.conf": f"{other_lookups}\nhosts: files dns\n",
            "resolv.conf": "nameserver 127.0.0.1\n",
        }
        copies = {}
        for name, text in texts.items():
            with open(f"{self._scratch}/{name}", "wb") as copy:
                copy.write(os.fsencode(text))
            copies[f"/etc/{name}"] = copy.name
        return copies


def _options(path: str, exposure: Exposure, source: str) -> list[str]:
    """bubblewrap's options for one mount."""
    match exposure:
        case Exposure.READ if os.path.islink(path) and os.path.dirname(path) == "/":
            return ["--symlink", os.readlink(path), path]
        case Exposure.READ | Exposure.PROTECTED | Exposure.COPY:
            return ["--ro-bind-try", source or path, path]
        case Exposure.WRITE:
            return ["--bind", path, path]
        case Exposure.CACHE | Exposure.PRIVATE:
            os.makedirs(source, mode=0o700, exist_ok=True)
            return ["--bind", source, path]
        case Exposure.HIDDEN:
            return ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
        case Exposure.LINK:
            return []  # bubblewrap follows links, so the helper mounts these.


def _socket_covers(policy: Policy) -> dict[str, Mount]:
    """Cover the user's sockets that lie in plain view, since a read-only one still connects."""
    covers = {}
    for name in outside_sockets():
        if name.startswith("/") and policy.exposure(name) in SHOWS_REAL:
            with contextlib.suppress(OSError):
                path, status = os.path.realpath(name), os.stat(name)
                if stat.S_ISSOCK(status.st_mode) and policy.exposure(path) in SHOWS_REAL:
                    covers[path] = Mount(Exposure.HIDDEN, identity=(status.st_ctime_ns,))
    return covers


def _clear_mount_point(policy: Policy, path: str, is_folder: bool) -> None:
    """In a private folder, delete any link or file that a command has put in a mount's way."""
    top, around = policy.mount_of(os.path.dirname(path))
    if around.exposure is not Exposure.PRIVATE:
        return
    place, parts = around.source, path[len(top) + 1 :].split("/")
    for depth, part in enumerate(parts, 1):
        place = f"{place}/{part}"
        needs_folder = is_folder or depth < len(parts)
        with contextlib.suppress(OSError):
            if os.path.islink(place) or (needs_folder and not os.path.isdir(place)):
                os.unlink(place)
            elif not needs_folder and os.path.isdir(place):
                os.rename(place, f"{place}.{os.urandom(3).hex()}")


def _links_to_home(policy: Policy) -> list[str]:
    """Return options that recreate a link on the way to `$HOME`, as where /home is one."""
    path = os.path.expanduser("~")
    while path != "/" and not os.path.islink(path):
        path = os.path.dirname(path)
    is_free = policy.exposure(path) is Exposure.HIDDEN and not any(
        is_within(m, path) for m in policy.mounts
    )
    return ["--symlink", os.path.realpath(path), path] if path != "/" and is_free else []


def _close(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


class Overlays:
    """Lets commands use the user's real caches, while what they write there goes somewhere else.

    Each overlay is mounted once, outside every command's view, and shared by all of them.
    """

    def __init__(self, helper: NamespaceHelper) -> None:
        self._helper = helper
        self._mounted: dict[str, tuple[tuple[int, ...], str]] = {}
        """By its folder of changes: the real folder's identity, and what commands are shown."""
        self._next_pruning_s = 0.0

    def is_supported(self, folder: str) -> bool:
        """Try an overlay in a folder. It takes Linux 5.11, and a suitable file system."""
        with contextlib.suppress(OSError):
            os.makedirs(f"{folder}/empty")
        return self._mount(f"{folder}/empty", f"{folder}/changes") is not None

    def prepare(self, mounts: Mapping[str, Mount]) -> dict[str, str]:
        """Bring the overlays up to date, and return the folder to show for each cache."""
        caches = {path: each for path, each in mounts.items() if each.exposure is Exposure.CACHE}
        if (started_s := time.monotonic()) >= self._next_pruning_s:
            for path, mount in caches.items():
                _drop_outdated(mount.source, path)
            self._next_pruning_s = started_s + (time.monotonic() - started_s) / _PRUNING_SHARE
        for path, (_, changes, identity) in caches.items():
            if changes not in self._mounted or self._mounted[changes][0] != identity:
                # Where no overlay can be mounted over a cache, commands get an empty one.
                self._mounted[changes] = identity, self._mount(path, changes) or changes
        if merged := [shown for changes, (_, shown) in self._mounted.items() if shown != changes]:
            self._helper.refresh_overlays(merged)
        return {path: self._mounted[mount.source][1] for path, mount in caches.items()}

    def _mount(self, real: str, changes: str) -> str | None:
        folder = os.path.dirname(changes)
        try:
            shutil.rmtree(f"{folder}/work", ignore_errors=True)
            for name in ("changes", "work", "merged"):
                os.makedirs(f"{folder}/{name}", exist_ok=True)
            with contextlib.suppress(FileExistsError):
                os.symlink(os.path.realpath(real), f"{folder}/real")
            self._helper.mount_overlay(folder)
        except OSError:
            return None
        return f"{folder}/merged"


def _drop_outdated(changes: str, real: str) -> None:
    """Delete each change to a file that the user has changed since, so that theirs shows."""
    with contextlib.suppress(OSError), os.scandir(changes) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                real_status = os.lstat(f"{real}/{entry.name}")
                is_folder = entry.is_dir(follow_symlinks=False)
                if is_folder and not _hides_real_folder(entry.path):
                    _drop_outdated(entry.path, f"{real}/{entry.name}")
                elif real_status.st_ctime_ns > entry.stat(follow_symlinks=False).st_ctime_ns:
                    (shutil.rmtree if is_folder else os.unlink)(entry.path)


def _hides_real_folder(path: str) -> bool:
    return "user.overlay.opaque" in os.listxattr(path)
