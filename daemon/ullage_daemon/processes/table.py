"""The commands that the daemon has started: those running, and those whose output is kept."""

import itertools
import threading
from collections.abc import Callable
from pathlib import Path

from ullage_daemon import limits
from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.command import Command, ProcessTree
from ullage_daemon.processes.launch import Invocation
from ullage_daemon.processes.watchdog import Watchdog
from ullage_daemon.protocol.tools import BackgroundCommand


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

    def _forget(self, command: Command) -> None:
        with self._lock:
            del self._running[command.id]
            self._tell_watchdog()
            if self._background.pop(command.id, None):
                self._on_background(list(self._background.values()))

    def _tell_watchdog(self, *new_marks: int) -> None:
        self._watchdog.watch([*(each.tree.mark for each in self._running.values()), *new_marks])
