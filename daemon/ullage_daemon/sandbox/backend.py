"""The interface that each operating system's sandbox implements."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from ullage_daemon.protocol.records import record
from ullage_daemon.sandbox.connections import ConnectionGate
from ullage_daemon.sandbox.policy import Mount, Policy

Start = Callable[[], "subprocess.Popen[bytes]"]


@record
class Launcher:
    """How to start programs in the sandbox, under one policy."""

    prefix: list[str]
    """The start of their command line."""
    env: dict[str, str]
    descriptors: Sequence[int] = ()
    """The file descriptors that the programs must inherit."""
    supervise: Callable[[Start], "subprocess.Popen[bytes]"] = lambda start: start()
    """Starts a process, and has the connection gate decide on its connections."""
    close: Callable[[], None] = lambda: None


class Backend(Protocol):
    has_overlays: bool
    has_links: bool
    """Whether a symbolic link can stand in for a file."""

    @property
    def is_usable(self) -> bool: ...

    def own_mounts(self, env: Mapping[str, str], kept: Sequence[str]) -> dict[str, Mount]:
        """Return the backend's own mounts, such as /tmp. `kept` are the home and the project."""

    def enter(
        self,
        policy: Policy,
        env: Mapping[str, str],
        gate: ConnectionGate,
        *,
        terminal: int | None = None,
        supervised: bool = True,
    ) -> Launcher:
        """Prepare a launch. Programs not started through `supervise` connect only by a proxy."""

    def close(self) -> None: ...
