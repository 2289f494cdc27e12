"""The daemon's commands: each one from its launch until its last process has gone, and the table
of those that run or whose output is kept.
"""

import itertools
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ullage_daemon import limits
from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.crash_cleanup import Watchdog
from ullage_daemon.processes.launch import Invocation, shell_exit_code
from ullage_daemon.processes.output import Output
from ullage_daemon.protocol.tools import BackgroundCommand, CommandState

if sys.platform == "win32":
    from ullage_daemon.processes.windows import WindowsProcessTree as ProcessTree
    from ullage_daemon.processes.windows import find_shell
else:
    from ullage_daemon.processes.posix import PosixProcessTree as ProcessTree
    from ullage_daemon.processes.posix import find_shell

__all__ = ["Command", "CommandTable", "find_shell"]

# A process substitution or a helper may outlive the shell by a moment without being left behind.
_STRAGGLER_S = 0.1
_POLL_S = 0.25
_STOP_S = 3
_CHUNK_BYTES = 65_536
# A server usually says where it listens soon after it starts, so the polls grow further apart.
_MIN_ADDRESS_POLL_S, _MAX_ADDRESS_POLL_S = 0.1, 2.0


class Command:
    def __init__(self, listing: BackgroundCommand, tree: ProcessTree) -> None:
        self.id = listing.id
        self.listing = listing
        """What the app is told of the command if it outlasts its call."""
        self.tree = tree
        self.output = Output()
        self.given = self.output.nothing
        """The output that the model has been given."""
        self.status_given = ""
        self.searched = self.output.nothing
        """The output that a `read_terminal` has had, in which a later one looks for no text."""
        self.exit_code: int | None = None
        """None while the shell runs, and if it was stopped."""
        self.was_stopped = False
        self.stop_reason = ""
        """Why the daemon stopped it of its own accord."""
        self.exited = threading.Event()
        """The shell has gone, and what it printed is in `output`."""
        self.finished = threading.Event()
        """The shell and everything that it started have gone."""
        self._span = threading.Event()

    @property
    def state(self) -> CommandState:
        if self.finished.is_set():
            return "finished"
        return "exited" if self.exited.is_set() else "running"

    def begin_span(self) -> threading.Event:
        """End the current span of the command's work, and return the end of the next.

        What an interactive command does belongs to the call that last typed into it.
        """
        ended, self._span = self._span, threading.Event()
        ended.set()
        if self.finished.is_set():
            self._span.set()
        return self._span

    def follow(self, on_finished: Callable[[], None]) -> None:
        pump = threading.Thread(target=self._pump, daemon=True)
        pump.start()
        threading.Thread(target=self._watch, args=(pump, on_finished), daemon=True).start()

    def stop(self, *, at_once: bool = False) -> None:
        """Stop the command. Unless `at_once` is set, its programs get a moment to clean up."""
        if not self.finished.is_set():
            self.was_stopped = True
            self.tree.end(at_once=at_once)
            self.finished.wait(_STOP_S)

    def _pump(self) -> None:
        if terminal := self.tree.terminal:
            while chunk := terminal.read(_CHUNK_BYTES):
                if answers := self.output.write(chunk):
                    terminal.send(answers, timeout_s=0)
            # Closing the terminal sooner would hang up on a shell that only closed its streams.
            self.tree.process.wait()
            terminal.close()
        else:
            stream = self.tree.process.stdout or self.tree.process.stderr
            assert stream is not None
            with stream as pipe:
                while chunk := pipe.read(_CHUNK_BYTES):
                    self.output.write(chunk)
        self.output.end()

    def _watch(self, pump: threading.Thread, on_finished: Callable[[], None]) -> None:
        status = self.tree.process.wait()
        if not self.was_stopped:
            self.exit_code = shell_exit_code(status)
        straggler_deadline_s = time.monotonic() + _STRAGGLER_S
        while self.tree.is_alive():
            if time.monotonic() > straggler_deadline_s:
                self.exited.set()
            time.sleep(_POLL_S if self.exited.is_set() else _STRAGGLER_S / 5)
        pump.join(1)
        self.tree.close()
        try:
            on_finished()
        finally:
            self.finished.set()
            self._span.set()
            self.exited.set()


class CommandTable:
    def __init__(
        self,
        shell: str,
        scratch_dir: Path,
        first_id: int,
        on_background: Callable[[list[BackgroundCommand]], None],
    ) -> None:
        self._shell = shell
        self._on_background = on_background
        self._watchdog = Watchdog(scratch_dir)
        self._lock = threading.Lock()
        self._numbers = itertools.count(first_id)
        self._running: dict[int, Command] = {}
        self._background: dict[int, BackgroundCommand] = {}
        self._kept: dict[int, Command] = {}
        self._closed = False

    def start(
        self,
        invocation: Invocation,
        listing: Callable[[int], BackgroundCommand],
        on_finished: Callable[[], object],
    ) -> Command:
        """Start a command. `listing` describes it, given its id."""
        with self._lock:
            if self._closed:
                raise RefusedError("Ullage is closing, so the command was not run.")
            tree = ProcessTree(self._shell, invocation, self._tell_watchdog)
            command = Command(listing(next(self._numbers)), tree)
            self._running[command.id] = command

        def finish() -> None:
            self._forget(command)
            on_finished()

        command.follow(finish)
        return command

    def keep(self, command: Command) -> None:
        """Let `read_terminal` find a command, and list it to the app for as long as it runs."""
        with self._lock:
            self._kept[command.id] = command
            over = [number for number in self._kept if number not in self._running]
            for number in over[: -limits.SPOOLS_KEPT]:
                self._kept.pop(number).output.discard()
            if command.id in self._running and command.id not in self._background:
                self._background[command.id] = command.listing
                self._on_background(list(self._background.values()))
                threading.Thread(target=self._list_addresses, args=(command,), daemon=True).start()

    def find(self, number: int) -> Command:
        if command := self._kept.get(number):
            return command
        raise RefusedError(
            f"No output is kept under id {number}: it is too old, or Ullage has restarted since. "
            "Run the command again."
        )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            stops = [threading.Thread(target=command.stop) for command in self._running.values()]
        for stop in stops:
            stop.start()
        for stop in stops:
            stop.join()
        with self._lock:
            self._watchdog.dismiss()

    def _list_addresses(self, command: Command) -> None:
        """Keep the app told of where a background command can be opened in a browser."""
        from ullage_daemon.processes.dev_servers import DevServers

        servers, offset, wait_s, listed = DevServers(), 0, _MIN_ADDRESS_POLL_S, command.listing
        while not command.finished.wait(wait_s):
            wait_s, view = min(1.5 * wait_s, _MAX_ADDRESS_POLL_S), command.output.view()
            start, data = view.read(offset, 16 * _CHUNK_BYTES)
            offset = min(start + len(data), view.final_bytes)  # The screen may yet be redrawn.
            servers.read(data.decode(errors="replace") + "\n")
            if (found := servers.addresses(command.tree.pids)) != listed.addresses:
                with self._lock:
                    if command.id in self._background:
                        self._background[command.id] = listed = replace(listed, addresses=found)
                        self._on_background(list(self._background.values()))

    def _forget(self, command: Command) -> None:
        with self._lock:
            del self._running[command.id]
            self._tell_watchdog()
            if self._background.pop(command.id, None):
                self._on_background(list(self._background.values()))

    def _tell_watchdog(self, *new_marks: int) -> None:
        self._watchdog.watch([*(each.tree.mark for each in self._running.values()), *new_marks])
