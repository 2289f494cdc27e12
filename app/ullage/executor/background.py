"""What the app knows of the commands that outlast their calls, and who has yet to hear of them."""

from collections.abc import Callable
from typing import get_args

from ullage_daemon.protocol.tools import BackgroundCommand, CommandExit, CommandState, ToolOutput

_STATES = get_args(CommandState)


class BackgroundCommands:
    """A command's owner is the conversation that started it, which is told of its exit once."""

    def __init__(self, on_change: Callable[[tuple[BackgroundCommand, ...]], None]) -> None:
        self._on_change = on_change
        self._listed: tuple[BackgroundCommand, ...] = ()
        self._unfinished: dict[int, BackgroundCommand] = {}
        self._exits: dict[int, CommandExit] = {}
        self._told: dict[str, dict[int, CommandState]] = {}
        """For each owner, the latest state that it was given of each of its commands."""

    def find(self, number: int) -> BackgroundCommand | None:
        return self._unfinished.get(number)

    def note_start(self, owner: str, result: ToolOutput) -> None:
        if result.command_id is not None and result.command_state in ("running", "exited"):
            self._told.setdefault(owner, {})[result.command_id] = result.command_state

    def note_read(self, owner: str, result: ToolOutput) -> None:
        told = self._told.get(owner, {})
        if result.command_state and result.command_id in told:
            told[result.command_id] = result.command_state

    def take_exits(self, owner: str) -> list[str]:
        """The exits that are news to the owner, in words for its model."""
        news, told = [], self._told.get(owner, {})
        for number in [number for number in told if number in self._exits]:
            report = self._exits.pop(number)
            if _STATES.index(report.state) > _STATES.index(told[number]):
                news.append(report.text)
                told[number] = report.state
            if report.state == "finished":
                del told[number]
        return news

    def set_listed(self, commands: tuple[BackgroundCommand, ...]) -> None:
        self._listed = commands
        self._unfinished |= {command.id: command for command in commands}
        self._on_change(commands)

    def add_exit(self, report: CommandExit) -> None:
        self._exits[report.id] = report
        if report.state == "finished":
            self._unfinished.pop(report.id, None)

    def lose_all(self, reason: str) -> None:
        """The daemon is out of reach for good. `reason` says what has become of its commands."""
        for number in list(self._unfinished):
            text = f"Background command id={number} is lost, with its output. {reason}"
            self.add_exit(CommandExit(number, "finished", text))
        if self._listed:
            self.set_listed(())
