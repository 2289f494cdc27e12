"""Hands each edit to the servers for its files, and gives each conversation their findings once."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ullage_daemon import limits
from ullage_daemon.environment import Environment
from ullage_daemon.language_servers.table import (
    InstalledServer,
    ServerSpec,
    configured_servers,
    servers_for,
)
from ullage_daemon.masking.project import ProjectSecrets
from ullage_daemon.protocol.tools import ChangeRequest, ToolOutput
from ullage_daemon.sandbox.sandbox import Sandbox
from ullage_daemon.snapshots.history import History
from ullage_daemon.tools.pending import PendingFile
from ullage_daemon.workspace import Workspace, real_path

if TYPE_CHECKING:
    from ullage_daemon.language_servers.worker import PendingCheck, ServerWorker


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
        ripgrep: Callable[[], str | None],
    ) -> None:
        self._workspace, self._environment, self._secrets = workspace, environment, secrets
        self._history, self._sandbox, self._shell = history, sandbox, shell
        self._ripgrep = ripgrep
        self._lock = threading.Lock()
        self._workers: dict[InstalledServer, ServerWorker] = {}
        """The most recently used is last."""
        self._checks: dict[str, dict[InstalledServer, PendingCheck]] = {}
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
        found = [(server, check) for server, check in done.items() if any(check.errors.values())]
        text = "\n".join(filter(None, [self._report(owner, *each, edited) for each in found]))
        return ToolOutput(text, is_checking=owner in self._checks, notices=notices)

    def close(self) -> None:
        with self._lock:
            workers, self._workers = self._workers, {}
        for worker in workers.values():
            worker.close()

    def _by_server(
        self, files: Sequence[PendingFile], servers_json: str
    ) -> dict[InstalledServer, list[PendingFile]]:
        workspace, specs = self._workspace, self._usable_specs(servers_json)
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

    def _usable_specs(self, servers_json: str) -> list[ServerSpec]:
        specs = configured_servers(servers_json)
        for spec in (spec for spec in specs if not (spec.command and spec.extensions)):
            self._notify_once(
                (repr(spec), ""),
                f"[language_servers.{spec.name}] in config.toml is not used, because it needs both "
                "a command and extensions.",
            )
        return [spec for spec in specs if spec.command]

    def _submit(
        self, owner: str, server: InstalledServer, files: Sequence[PendingFile]
    ) -> "PendingCheck":
        """Start a check. It takes in the one before, whose errors these edits may have mended."""
        from ullage_daemon.language_servers.sources import source_text
        from ullage_daemon.language_servers.worker import PendingCheck, Revision

        checks, revisions = self._checks.setdefault(owner, {}), {}
        if earlier := checks.get(server):
            earlier.is_superseded, revisions = True, dict(earlier.files)
        for file in files:
            before = source_text(_origin(file).before)
            if (last := revisions.pop(_origin(file).path, None)) and last.after == before:
                before = last.before
            revisions[file.path] = Revision(before, source_text(file.after) or "")
        check = PendingCheck(dict(list(revisions.items())[-limits.EDIT_CHECK_MAX_FILES :]))
        checks[server] = check
        self._worker(server).submit(check)
        return check

    def _worker(self, server: InstalledServer) -> "ServerWorker":
        from ullage_daemon.language_servers.worker import ServerHost, ServerWorker

        host = ServerHost(
            self._sandbox,
            self._shell,
            self._environment.variables,
            self._ripgrep,
            self._secrets,
            self._history,
            self._note_failure,
        )
        is_known = server in self._workers
        self._workers[server] = (
            self._workers.pop(server) if is_known else ServerWorker(server, host)
        )
        for oldest in list(self._workers)[: -limits.LANGUAGE_SERVERS_AT_ONCE]:
            threading.Thread(target=self._workers.pop(oldest).close, daemon=True).start()
        return self._workers[server]

    def _report(
        self, owner: str, server: InstalledServer, check: "PendingCheck", edited: Sequence[Path]
    ) -> str:
        from ullage_daemon.language_servers.diagnostics import report
        from ullage_daemon.language_servers.sources import read_source

        # A formatter, a command or the user may have changed a file since, and perhaps mended it.
        texts = {path: each.after for path, each in check.files.items()}
        same = [path for path in texts if path in edited or read_source(path) == texts[path]]
        if len(same) == len(texts):
            same += [path for path, text in check.dependents.items() if read_source(path) == text]
        else:
            self._check_again(owner, server, check, [path for path in texts if path not in same])
        current = {path: check.errors.get(path, []) for path in same}
        lines = [
            f"{self._workspace.name(path)}:{error.line}: {error.message}"
            for path, errors in current.items()
            for error in errors[: limits.EDIT_ERRORS_SHOWN]
        ]
        cause = "this edit" if set(texts) <= set(edited) else "your recent edits"
        heading = f"{server.spec.name} finds new errors after {cause}:"
        return report(heading, lines, sum(map(len, current.values()))) if lines else ""

    def _check_again(
        self, owner: str, server: InstalledServer, earlier: "PendingCheck", paths: Sequence[Path]
    ) -> None:
        from ullage_daemon.language_servers.sources import read_source
        from ullage_daemon.language_servers.worker import PendingCheck

        files = {
            path: replace(earlier.files[path], after=text)
            for path in paths
            # A file that has become a link may lead to what the server must not see.
            if real_path(path) == path and (text := read_source(path))
        }
        with self._lock:
            if files and (worker := self._workers.get(server)):
                worker.submit(
                    self._checks.setdefault(owner, {}).setdefault(server, PendingCheck(files))
                )

    def _note_changes(self, folder: str, names: list[str]) -> None:
        for worker in list(self._workers.values()):
            worker.note_changes(folder, names)

    def _note_failure(self, server: InstalledServer, problem: str | None) -> None:
        with self._lock:
            self._workers.pop(server, None)
        name = server.spec.name
        self._notify_once(
            (server.settings, server.program),
            problem
            and f"The language server {name} {problem}. It won't check edits until you open the "
            f"project again. To leave it out for good, set enabled = false under "
            f"[language_servers.{name}] in config.toml.",
        )

    def _notify_once(self, failure: tuple[str, str], notice: str | None) -> None:
        with self._lock:
            if notice and failure not in self._failed:
                self._notices.append(notice)
            self._failed.add(failure)


def _origin(file: PendingFile) -> PendingFile:
    """A file that was moved brings its old errors with it."""
    return file.moved_from or file
