"""Carries out the requests that change files, and has language servers check the result."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from ullage_daemon.protocol.tools import ApplyPatch, EditFile, ToolOutput, WriteFile
from ullage_daemon.sandbox.sandbox import Sandbox
from ullage_daemon.snapshots.history import History
from ullage_daemon.workspace import Workspace

if TYPE_CHECKING:
    from ullage_daemon.language_servers.checker import EditChecker
    from ullage_daemon.tools.pending import PendingFile


class FileEditor:
    def __init__(
        self,
        workspace: Workspace,
        history: History,
        sandbox: Sandbox,
        new_checker: Callable[[], "EditChecker"],
    ) -> None:
        self._workspace, self._history, self._sandbox = workspace, history, sandbox
        self._new_checker = new_checker
        self._lock = threading.Lock()
        self._checker: EditChecker | None = None

    def run(self, request: WriteFile | EditFile | ApplyPatch) -> ToolOutput:
        from ullage_daemon.tools import change, patch  # They would add a tenth to the start.

        workspace, history = self._workspace, self._history
        written: list[PendingFile] = []
        # The user has approved what a request does to a guarded file.
        with self._sandbox.accepting_changes():
            if isinstance(request, WriteFile):
                output = change.write_file(workspace, history, request, written.extend)
            elif isinstance(request, EditFile):
                output = change.edit_file(workspace, history, request, written.extend)
            else:
                output = patch.apply_patch(workspace, history, request, written.extend)
        # A server may run the project's own code, so none runs where there is no sandbox.
        if not (written and request.check_for) or self._sandbox.unavailable:
            return output
        with self._lock:
            self._checker = self._checker or self._new_checker()
        return self._checker.check(request, written, output)

    def take_errors(self, owner: str) -> ToolOutput:
        return self._checker.take(owner) if self._checker else ToolOutput("")

    def close(self) -> None:
        if self._checker:
            self._checker.close()
