"""Hands each edit to the servers for its files, and gives each conversation their findings once."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ullage_daemon import limits
from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.language_servers.table import InstalledServer, configured_servers, servers_for
from ullage_daemon.masking.project import ProjectSecrets
from ullage_daemon.protocol.tools import ChangeRequest, ToolOutput
from ullage_daemon.sandbox.sandbox import Sandbox
from ullage_daemon.snapshots.history import History
from ullage_daemon.tools.pending import PendingFile
from ullage_daemon.tools.textfile import Encoding, open_regular, read_bounded
from ullage_daemon.workspace import Workspace

if TYPE_CHECKING:
    from ullage_daemon.language_servers.worker import Check, Worker


class EditChecker:
    """It is thread-safe. Until a file has a server, it starts nothing and loads nothing more."""

    def __init__(
        self,
        workspace: Workspace,
        environment: Environment,
        secrets: ProjectSecrets,
        history: History,
        sandbox: Sandbox,
        shell: str,
    ) -> None:
        self._workspace, self._environment, self._secrets = workspace, environment, secrets
        self._history, self._sandbox, self._shell = history, sandbox, shell
        self._lock = threading.RLock()
        self._workers: dict[InstalledServer, Worker] = {}
        """The most recently used is last."""
        self._checks: dict[str, dict[InstalledServer, Check]] = {}
        """By conversation, the checks whose findings it has not been given."""
        self._failed: set[tuple[str, str]] = set()
        self._notices: list[str] = []
        history.subscribe(self._note_changes)

    def check(
        self, request: ChangeRequest, files: Sequence[PendingFile], output: ToolOutput
    ) -> ToolOutput:
        """Add to a change's output the new errors that are found while it can wait."""
        deadline_s = time.monotonic() + limits.EDIT_CHECK_WAIT_S
        for file in files:
            self._note_changes(str(file.path.parent), [file.path.name])
        owner, awaited = request.check_for, []
        for server, its_files in self._by_server(files, request.servers_json).items():
            with self._lock:
                earlier = self._checks.get(owner, {}).get(server)
                check = self._submit(owner, server, its_files)
            # A server that is behind, as when it is loading, would cost every edit the full wait.
            if earlier is None or earlier.is_done.is_set():
                awaited.append(check)
        for check in awaited:
            check.is_done.wait(deadline_s - time.monotonic())
        found = self.take(owner, edited=[file.path for file in files])
        return replace(
            output,
            text="\n".join(filter(None, [output.text, found.text])),
            is_checking=found.is_checking,
            notices=found.notices,
        )

    def take(self, owner: str, edited: Sequence[Path] = ()) -> ToolOutput:
        """Return the findings that are ready for a conversation, without waiting for more."""
        with self._lock:
            checks = self._checks.pop(owner, {})
            done = {server: each for server, each in checks.items() if each.is_done.is_set()}
            if left := {server: each for server, each in checks.items() if server not in done}:
                self._checks[owner] = left
            notices, self._notices = tuple(self._notices), []
        reports = (self._report(server, check, edited) for server, check in done.items())
        return ToolOutput("\n".join(filter(None, reports)), is_checking=bool(left), notices=notices)

    def close(self) -> None:
        with self._lock:
            workers, self._workers = self._workers, {}
        for worker in workers.values():
            worker.close()

    def _by_server(
        self, files: Sequence[PendingFile], servers_json: str
    ) -> dict[InstalledServer, list[PendingFile]]:
        workspace, specs = self._workspace, configured_servers(servers_json)
        search_path = self._environment.variables().get("PATH")
        found: dict[InstalledServer, list[PendingFile]] = {}
        for file in [file for file in files if file.after][: limits.EDIT_CHECK_MAX_FILES]:
            size_bytes = max(len(_origin(file).before or b""), len(file.after or b""))
            if size_bytes > limits.EDIT_CHECK_MAX_BYTES or workspace.relative(file.path) is None:
                continue
            with suppress(OSError):  # The edit has been made, whatever goes wrong here.
                for server in servers_for(file.path, specs, workspace, search_path, self._failed):
                    if not workspace.holds_secrets(str(file.path)):
                        found.setdefault(server, []).append(file)
        return found

    def _submit(self, owner: str, server: InstalledServer, files: Sequence[PendingFile]) -> "Check":
        """Start a check. It takes in the one before, whose errors these edits may have mended."""
        from ullage_daemon.language_servers.worker import Check, Revision

        checks, revisions = self._checks.setdefault(owner, {}), {}
        if earlier := checks.get(server):
            earlier.is_superseded, revisions = True, dict(earlier.files)
        for file in files:
            before = _text(_origin(file).before)
            if (last := revisions.pop(_origin(file).path, None)) and last.after == before:
                before = last.before
            revisions[file.path] = Revision(before, _text(file.after) or "")
        check = Check(dict(list(revisions.items())[-limits.EDIT_CHECK_MAX_FILES :]))
        checks[server] = check
        self._worker(server).submit(check)
        return check

    def _worker(self, server: InstalledServer) -> "Worker":
        from ullage_daemon.language_servers.worker import ServerHost, Worker

        variables = self._environment.variables
        host = ServerHost(
            self._sandbox, self._shell, variables, self._secrets, self._history, self._note_failure
        )
        is_known = server in self._workers
        self._workers[server] = self._workers.pop(server) if is_known else Worker(server, host)
        for oldest in list(self._workers)[: -limits.LANGUAGE_SERVERS_AT_ONCE]:
            threading.Thread(target=self._workers.pop(oldest).close, daemon=True).start()
        return self._workers[server]

    def _report(self, server: InstalledServer, check: "Check", edited: Sequence[Path]) -> str:
        from ullage_daemon.language_servers.diagnostics import report

        # A command, an undo or the user may have changed a file since, and mended it.
        current = {
            path: errors
            for path, errors in check.errors.items()
            if errors and (path in edited or _read(path) == check.files[path].after)
        }
        lines = [
            f"{self._workspace.name(path)}:{error.line}: {error.message}"
            for path, errors in current.items()
            for error in errors[: limits.EDIT_ERRORS_SHOWN]
        ]
        cause = "this edit" if set(current) <= set(edited) else "your recent edits"
        heading = f"{server.spec.name} finds new errors after {cause}:"
        return report(heading, lines, sum(map(len, current.values()))) if lines else ""

    def _note_changes(self, folder: str, names: list[str]) -> None:
        for worker in list(self._workers.values()):
            worker.note_changes(folder, names)

    def _note_failure(self, server: InstalledServer, problem: str | None) -> None:
        with self._lock:
            self._workers.pop(server, None)
            if problem and (server.settings, server.program) not in self._failed:
                self._notices.append(
                    f"The language server {server.spec.name} {problem}. It won't check edits "
                    "until you open the project again. To leave it out for good, set "
                    f"enabled = false under [language_servers.{server.spec.name}] in config.toml."
                )
            self._failed.add((server.settings, server.program))


def _origin(file: PendingFile) -> PendingFile:
    """A file that was moved brings its old errors with it."""
    return file.moved_from or file


def _text(data: bytes | None) -> str | None:
    """Decode a file for a server, which takes only valid Unicode."""
    if data is None or (encoding := Encoding.of(data)) is None:
        return None
    return data[len(encoding.mark) :].decode(encoding.name, "replace")


def _read(path: Path) -> str | None:
    with suppress(OSError, RefusedError), open_regular(path, path.name) as file:
        return _text(read_bounded(file, limits.EDIT_CHECK_MAX_BYTES)[0])
    return None
