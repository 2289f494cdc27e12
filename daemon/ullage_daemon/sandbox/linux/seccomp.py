"""Has the kernel hold a command's `connect` and `listen` calls until the daemon has answered.

This is how the daemon learns what a command wants. It is no barrier: a call that gets past it
finds a network with nothing in it.
"""

import contextlib
import errno
import fcntl
import os
import re
import select
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ullage_daemon.protocol.records import record
from ullage_daemon.sandbox.linux import libc

assert sys.platform == "linux"

T = TypeVar("T")

# For each machine: its name to seccomp, and its numbers for `seccomp`, `connect` and `listen`.
_MACHINES = {"x86_64": (0xC000003E, 317, 42, 50), "aarch64": (0xC00000B7, 277, 203, 201)}
_ARCHITECTURE, _SECCOMP, _CONNECT, _LISTEN = _MACHINES.get(os.uname().machine, (0, -1, 0, 0))
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
_PR_SET_NO_NEW_PRIVS, _SET_MODE_FILTER = 38, 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 4, 8, 32
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_ADDRESS_MAX_BYTES = 128

_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
# Each step is an operation, how far to jump if true and if false, and an operand.
_STEPS = [
    (_LOAD, 0, 0, 4),
    (_JUMP_IF_EQUAL, 0, 3, _ARCHITECTURE),
    (_LOAD, 0, 0, 0),
    (_JUMP_IF_EQUAL, 2, 0, _CONNECT),
    (_JUMP_IF_EQUAL, 1, 0, _LISTEN),
    (_RETURN, 0, 0, 0x7FFF0000),  # Allow the call.
    (_RETURN, 0, 0, 0x7FC00000),  # Notify the listener.
]
_PROGRAM = b"".join(struct.pack("HBBI", *step) for step in _STEPS)


@record
class HeldCall:
    """A paused system call. It must be answered once, by `proceed` or `finish`, on any thread."""

    listener: int
    id: int
    thread: int
    is_connect: bool
    arguments: tuple[int, ...]

    def address(self) -> bytes:
        """The `sockaddr` that was given to `connect`."""
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            size = min(self.arguments[2] & 0xFFFFFFFF, _ADDRESS_MAX_BYTES)
            return os.pread(memory, size, self.arguments[1] & (2**56 - 1))
        finally:
            os.close(memory)

    def take_socket(self) -> socket.socket:
        """The caller's own socket: what is done to it here is done for the caller."""
        with open(f"/proc/{self.thread}/status", "rb") as status:
            process = int(re.findall(rb"\nTgid:\s*(\d+)", status.read())[0])
        descriptor = _copy_descriptor(process, self.arguments[0])
        try:
            return socket.socket(fileno=descriptor)
        except OSError:
            os.close(descriptor)
            raise

    def proceed(self) -> None:
        """Let the kernel carry the call out, inside the sandbox."""
        self._send(0, _CONTINUE)

    def finish(self, error_number: int = 0) -> None:
        self._send(-error_number, 0)

    def _send(self, error: int, flags: int) -> None:
        with contextlib.suppress(OSError):  # The caller may have been killed meanwhile.
            fcntl.ioctl(self.listener, _SEND, struct.pack("QqiI", self.id, 0, error, flags))


def is_supported() -> bool:
    """Whether calls can be held. It takes Linux 5.8, and no listener above the daemon."""
    try:
        os.close(_copy_descriptor(os.getpid(), 0))
        os.close(with_listener(lambda: None)[0])
    except OSError:
        return False
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 8)


def with_listener(start: Callable[[], T]) -> tuple[int, T]:
    """Call `start`, and return a listener for every process that descends from those it starts."""

    def on_own_thread() -> tuple[int, T]:
        listener = _install_filter()
        try:
            return listener, start()
        except BaseException:
            os.close(listener)
            raise

    # A filter binds the thread that installs it for good, and no other thread.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(on_own_thread).result()


def held_calls(listener: int) -> Iterator[HeldCall]:
    """Yield calls until the last process with the filter has gone."""
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    while poll.poll()[0][1] & select.POLLIN:
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, notification)
        except OSError:
            continue  # A signal has interrupted the call.
        number, thread, _, call, _, _, *arguments = _NOTIFICATION.unpack(notification)
        yield HeldCall(listener, number, thread, call == _CONNECT, tuple(arguments))


def _install_filter() -> int:
    libc.call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    program = struct.pack("HP", len(_STEPS), libc.address_of(_PROGRAM))
    flags = _NEW_LISTENER | _SPEC_ALLOW
    try:
        # From Linux 5.19, this flag keeps signals from interrupting a call that is being held.
        return libc.call(
            "syscall", _SECCOMP, _SET_MODE_FILTER, flags | _WAIT_KILLABLE_RECV, program
        )
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    return libc.call("syscall", _SECCOMP, _SET_MODE_FILTER, flags, program)


def _copy_descriptor(process: int, descriptor: int) -> int:
    handle = libc.call("syscall", _PIDFD_OPEN, process, 0)
    try:
        return libc.call("syscall", _PIDFD_GETFD, handle, descriptor, 0)
    finally:
        os.close(handle)
