"""A process that does what takes privileges inside the sandbox's namespaces.

The daemon has threads, so it can't join a user namespace itself. The helper stays out of the
namespace for processes, where commands could see it and signal it.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence

from ullage_daemon.processes.launch import python_call
from ullage_daemon.sandbox.linux import libc

assert sys.platform == "linux"

_MESSAGE_MAX_BYTES = 2**17
_MS_REMOUNT, _MNT_DETACH, _CLONE_NEWNS = 32, 2, 0x20000
_OPEN_TREE, _MOVE_MOUNT = 428, 429
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _OPEN_TREE_CLONE, _MOVE_MOUNT_F_EMPTY_PATH = -100, 0x100, 1, 4
_SIOCSIFADDR, _SIOCSIFNETMASK = 0x8916, 0x891C


class NamespaceHelper:
    """The daemon's end. Each method raises the OSError that the helper met."""

    def __init__(self, enter: Sequence[str]) -> None:
        """`enter` is the start of a command line that runs a program in the namespaces."""
        self._lock = threading.Lock()
        self._channel, helper_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with helper_end:
            self._process = subprocess.Popen(
                [*enter, *python_call("sandbox.linux.helper", "serve")],
                stdin=helper_end.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def open_socket(self, family: int, kind: int, port: int | None = None) -> socket.socket:
        """A socket of the sandbox's network, bound to its loopback if a port is given."""
        return socket.socket(fileno=self._ask(_open_socket, family, kind, port)[0])

    def add_address(self, address: str) -> None:
        self._ask(_add_address, address)

    def mount_overlay(self, folder: str) -> None:
        """Show `real` and `changes` in a folder as its `merged`, in place of what was there."""
        self._ask(_mount_overlay, folder)

    def refresh_overlays(self, merged: Sequence[str]) -> None:
        """Make overlays forget what they have looked up, so that changes under them show."""
        self._ask(_refresh_overlays, *merged)

    def can_mount_links(self) -> bool:
        """Whether symbolic links can be mounted, which takes Linux 5.2."""
        try:
            self._ask(_try_open_tree)
        except OSError:
            return False
        return True

    def mount_links(self, namespace: int, links: dict[str, str]) -> None:
        """In a mount namespace, cover each file with a symbolic link."""
        self._ask(_mount_links, links, descriptors=[namespace])

    def close(self) -> None:
        self._channel.close()
        self._process.wait()

    def _ask(
        self, job: Callable[..., object], *arguments: object, descriptors: Sequence[int] = ()
    ) -> list[int]:
        with self._lock:
            request = json.dumps([job.__name__, *arguments]).encode()
            socket.send_fds(self._channel, [request], descriptors)
            reply, received, _, _ = socket.recv_fds(self._channel, _MESSAGE_MAX_BYTES, 1)
        if not reply:
            raise OSError("the sandbox's helper process has ended")
        if number := int(reply):
            raise OSError(number, os.strerror(number))
        return received


def serve() -> None:
    """The helper's end, which lasts until the daemon closes the channel."""
    channel = socket.socket(fileno=0)
    while True:
        request, descriptors, _, _ = socket.recv_fds(channel, _MESSAGE_MAX_BYTES, 1)
        if not request:
            return
        name, *arguments = json.loads(request)
        try:
            results = _JOBS[name](*descriptors, *arguments) or []
        except OSError as error:
            channel.send(b"%d" % (error.errno or 1))
        else:
            socket.send_fds(channel, [b"0"], results)
            descriptors += results
        for descriptor in descriptors:
            os.close(descriptor)


def _open_socket(family: int, kind: int, port: int | None) -> list[int]:
    with socket.socket(family, kind) as made:
        if port is not None:
            made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
            made.bind(("127.0.0.1" if family == socket.AF_INET else "::1", port))
        return [made.detach()]


def _add_address(address: str) -> None:
    with socket.socket() as any_socket:
        for operation, value in ((_SIOCSIFADDR, address), (_SIOCSIFNETMASK, "255.255.255.255")):
            request = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(value))
            fcntl.ioctl(any_socket, operation, request)


def _mount_overlay(folder: str) -> None:
    os.chdir(folder)  # Relative names need no escaping in the options.
    if os.path.ismount("merged"):
        libc.call("umount2", b"merged", _MNT_DETACH)
    # Without `volatile`, closing the project would wait for the whole disk to be written out.
    options = b"lowerdir=real,upperdir=changes,workdir=work,userxattr,volatile"
    libc.call("mount", b"overlay", b"merged", b"overlay", 0, options)
    # The kernel makes these unreadable, which would keep the user from deleting the folder.
    for name in ("work/work", "work/work/incompat", "work/work/incompat/volatile"):
        os.chmod(name, 0o700)


def _refresh_overlays(*merged: str) -> None:
    for path in merged:
        libc.call("mount", None, os.fsencode(path), None, _MS_REMOUNT, None)


def _try_open_tree() -> None:
    os.close(libc.call("syscall", _OPEN_TREE, _AT_FDCWD, b"/dev/null", _OPEN_TREE_CLONE))


def _mount_links(namespace: int, links: dict[str, str]) -> None:
    if child := os.fork():  # Joining the namespace changes what every path means.
        if number := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            raise OSError(number, "")
        return
    number = 1
    try:
        flags = _OPEN_TREE_CLONE | _AT_SYMLINK_NOFOLLOW
        trees = {
            os.fsencode(path): libc.call("syscall", _OPEN_TREE, _AT_FDCWD, os.fsencode(link), flags)
            for path, link in links.items()
        }
        libc.call("setns", namespace, _CLONE_NEWNS)
        for path, tree in trees.items():
            libc.call("syscall", _MOVE_MOUNT, tree, b"", _AT_FDCWD, path, _MOVE_MOUNT_F_EMPTY_PATH)
        number = 0
    except OSError as error:
        number = error.errno or 1
    finally:
        os._exit(number)


_JOBS: dict[str, Callable[..., list[int] | None]] = {
    job.__name__: job
    for job in (
        _open_socket,
        _add_address,
        _mount_overlay,
        _refresh_overlays,
        _try_open_tree,
        _mount_links,
    )
}
