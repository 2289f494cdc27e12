"""A language server's process in the sandbox, and the messages on its standard streams."""

import contextlib
import json
import queue
import re
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import IO, Any

from ullage_daemon import limits
from ullage_daemon.language_servers.table import InstalledServer
from ullage_daemon.processes.launch import Invocation, shell_exit_code
from ullage_daemon.processes.posix import PosixProcessTree
from ullage_daemon.sandbox.layout import CommandSpec
from ullage_daemon.sandbox.sandbox import Sandbox

assert sys.platform != "win32"

_LENGTH = re.compile(rb"content-length: *(\d{1,12})\s*", re.IGNORECASE)
_HEADER_MAX_BYTES = 1024
_STDERR_KEPT_BYTES = 4096
_EXIT_S = 1
# A server floods if it sends more than this in one period. Each read counts as at least a page,
# since many small messages cost the daemon as much as a few large ones.
_FLOOD_BYTES, _FLOOD_PERIOD_S, _PAGE_BYTES = 128 * 2**20, 30, 4096


class ServerError(Exception):
    """A server can't be used any more. The text reads on from the server's name."""


class ServerProcess:
    """Reads and writes on threads of its own, so that a stuck server can hold up nothing."""

    def __init__(
        self,
        server: InstalledServer,
        sandbox: Sandbox,
        shell: str,
        variables: Mapping[str, str],
    ) -> None:
        self.condition = threading.Condition()
        """Held while a message is handled, and notified after that."""
        self.stderr_tail = b""
        self._failure: str | None = None
        self._outgoing = queue.SimpleQueue[bytes | None]()
        self._period_start_s, self._period_bytes = 0.0, 0
        self._is_ending = threading.Lock()
        command = shlex.join(["exec", server.program, *server.spec.command[1:]])
        spec = CommandSpec(server.spec.name, server.root, variables, read_only=True)

        def launch(arguments: list[str], env: dict[str, str], _: object) -> subprocess.Popen[bytes]:
            confinement = sandbox.confine(spec)
            confinement.gate.close()  # Every connection is refused, and nobody is asked.
            try:
                launcher = confinement.enter(env)
                return launcher.supervise(
                    lambda: subprocess.Popen(
                        [*launcher.prefix, *arguments],
                        cwd=server.root,
                        env=launcher.env,
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        stderr=subprocess.PIPE,
                        pass_fds=launcher.descriptors,
                        start_new_session=True,
                    )
                )
            finally:
                confinement.finish()  # It can change and reach nothing, so nothing need follow it.

        env = server.environment(variables)
        invocation = Invocation(command=command, folder=str(server.root), env=env, launch=launch)
        self._tree = PosixProcessTree(shell, invocation, announce=lambda _: None)

    def listen(self, receive: Callable[[Any], None]) -> None:
        """Begin to pass each of the server's messages to `receive`."""
        process = self._tree.process
        self._stderr_reader = _start_thread(self._read_stderr, process.stderr)
        _start_thread(self._write, process.stdin)
        _start_thread(self._read, process.stdout, receive)

    def send(self, data: bytes) -> None:
        self._outgoing.put(data)

    def wait_for(self, is_done: Callable[[], object], timeout_s: float) -> bool:
        """Return whether the condition came about in time. Raise if the server has failed."""
        with self.condition:
            outcome = self.condition.wait_for(lambda: self._failure or is_done(), timeout_s)
        if self._failure:
            raise ServerError(self._failure)
        return bool(outcome)

    def require(self, is_done: Callable[[], object]) -> None:
        if not self.wait_for(is_done, limits.LANGUAGE_SERVER_TIMEOUT_S):
            raise ServerError(f"gave no answer in {limits.LANGUAGE_SERVER_TIMEOUT_S} s")

    def end(self, reason: str = "was stopped") -> None:
        """End the server and all that it started. It has nothing to save."""
        with self.condition:
            self._failure = self._failure or reason
            self.condition.notify_all()
        with self._is_ending:
            self._outgoing.put(None)
            self._tree.end(at_once=True)
            self._tree.process.wait()

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:  # The reader reports a server that has gone.
            for data in iter(self._outgoing.get, None):
                pipe.write(data)
                pipe.flush()

    def _read(self, pipe: IO[bytes], receive: Callable[[Any], None]) -> None:
        with pipe:
            try:
                while (body := self._read_body(pipe)) is not None:
                    message = json.loads(body)
                    with self.condition:
                        receive(message)
                        self.condition.notify_all()
                self.end(self._describe_exit())
            except ServerError as error:
                self.end(str(error))
            except (ValueError, RecursionError):
                self.end("sent a message that can't be read")

    def _read_body(self, pipe: IO[bytes]) -> bytes | None:
        """Return the next message, or None at the end. Lines that are no header are skipped."""
        size = None
        while line := pipe.readline(_HEADER_MAX_BYTES):
            if length := _LENGTH.fullmatch(line):
                size = int(length[1])
            elif size is None or not line.isspace():
                self._count(len(line))
            elif size > limits.LANGUAGE_SERVER_MESSAGE_MAX_BYTES:
                raise ServerError(f"sent a message of {size:,} bytes, which is too large")
            else:
                self._count(size)
                return body if len(body := pipe.read(size)) == size else None
        return None

    def _read_stderr(self, pipe: IO[bytes]) -> None:
        with pipe:
            try:
                while line := pipe.readline(_STDERR_KEPT_BYTES):
                    self.stderr_tail = (self.stderr_tail + line)[-_STDERR_KEPT_BYTES:]
                    self._count(len(line))
            except ServerError as error:
                self.end(str(error))

    def _count(self, size_bytes: int) -> None:
        with self.condition:
            if (now_s := time.monotonic()) > self._period_start_s + _FLOOD_PERIOD_S:
                self._period_start_s, self._period_bytes = now_s, 0
            self._period_bytes += max(size_bytes, _PAGE_BYTES)
            if self._period_bytes > _FLOOD_BYTES:
                raise ServerError("flooded Ullage with output")

    def _describe_exit(self) -> str:
        self._stderr_reader.join(_EXIT_S)
        try:
            status = self._tree.process.wait(_EXIT_S)
        except subprocess.TimeoutExpired:
            return "closed its output"
        return f"exited with status {shell_exit_code(status)}"


def _start_thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
