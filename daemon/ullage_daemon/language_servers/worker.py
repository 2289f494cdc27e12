"""One server's thread: it starts the server, runs its checks in turn, and ends it when idle."""

import itertools
import os
import queue
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ullage_daemon import limits
from ullage_daemon.errors import RefusedError
from ullage_daemon.language_servers.clients import CLIENTS, FileEvent, LanguageClient
from ullage_daemon.language_servers.diagnostics import Diagnostic, new_errors, one_line
from ullage_daemon.language_servers.process import ServerError, ServerProcess
from ullage_daemon.language_servers.sources import changed_names, files_using
from ullage_daemon.language_servers.table import InstalledServer
from ullage_daemon.masking.project import ProjectSecrets
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sensitive import has_secret_name
from ullage_daemon.sandbox.sandbox import Sandbox
from ullage_daemon.snapshots.history import History

# After more changes than this, as from a switch of branches, a new start is the surer way.
_MOST_FILE_EVENTS = 2000
# File systems keep time more coarsely than the clock does.
_CLOCK_SLACK_NS = 2 * 10**9
# Version managers put a stand-in on the PATH for a program that may not be installed.
_NOT_INSTALLED = re.compile(
    r"Unknown binary|is not installed for|pyenv: .*: command not found|No (preset )?version is"
)


@record
class Revision:
    """A file's text before and after edits. A new file has none before."""

    before: str | None
    after: str


@dataclass(eq=False)
class PendingCheck:
    """The edits of one conversation that one server has not yet reported on."""

    files: dict[Path, Revision]
    dependents: dict[Path, str] = field(default_factory=dict)
    """The text of each other file that was checked, because it uses what the edits changed."""
    errors: dict[Path, list[Diagnostic]] = field(default_factory=dict)
    """The new errors, once `is_done` is set. Those that can be shown are masked and cut."""
    is_done: threading.Event = field(default_factory=threading.Event)
    is_superseded: bool = False


@record
class ServerHost:
    """What the workers need of the daemon."""

    sandbox: Sandbox
    shell: str
    variables: Callable[[], Mapping[str, str]]
    ripgrep: Callable[[], str | None]
    secrets: ProjectSecrets
    history: History
    on_failure: Callable[[InstalledServer, str | None], None]
    """Is given what went wrong, or None if the server turned out not to be installed."""


class ServerWorker:
    def __init__(self, server: InstalledServer, host: ServerHost) -> None:
        self._server, self._host = server, host
        self._checks = queue.SimpleQueue[PendingCheck | None]()
        self._lock = threading.Lock()
        self._process: ServerProcess | None = None
        self._client: LanguageClient | None = None
        self._is_closed = False
        self._packages: list[int] = []
        self._started_ns = 0
        self._touched: dict[str, set[str]] = {}
        """By folder, the names that may have changed since the server was last told."""
        self._reported: dict[Path, int | None] = {}
        """The time of each file's change that the server knows of, or None for its deletion."""
        self._latest: dict[Path, list[Diagnostic] | None] = {}
        """The errors in the files that are open."""
        threading.Thread(target=self._run, daemon=True).start()

    def submit(self, check: PendingCheck) -> None:
        with self._lock:
            if self._is_closed:
                check.is_done.set()
            else:
                self._checks.put(check)

    def note_changes(self, folder: str, names: Iterable[str]) -> None:
        with self._lock:
            if self._process and "/.git/" not in f"{folder}/":
                self._touched.setdefault(folder, set()).update(names)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._checks.put(None)
        self._stop()

    def _run(self) -> None:
        while check := self._next_check():
            self._carry_out(check)

    def _carry_out(self, check: PendingCheck) -> None:
        try:
            if not (check.is_superseded or self._is_closed):
                self._find_new_errors(check)
        except ServerError as error:
            self._fail(str(error))
        except (RefusedError, OSError, ValueError) as error:
            self._fail(f"could not be run ({error})")
        finally:
            check.is_done.set()

    def _next_check(self) -> PendingCheck | None:
        try:
            return self._checks.get(timeout=self._server.spec.idle_timeout_sec)
        except queue.Empty:
            self._stop()
            return self._checks.get()

    def _find_new_errors(self, check: PendingCheck) -> None:
        client, files = self._updated_client(check.files), check.files
        old_texts = {path: each.before for path, each in files.items() if each.before is not None}
        old = self._errors_with(client, old_texts)
        if client.can_pull and (others := self._dependents(files)):
            for path, text in others.items():
                client.set_text(path, text)
            old |= {path: client.errors(path) for path in others}
            check.dependents = others
            files = files | {path: Revision(text, text) for path, text in others.items()}
        new = self._errors_with(client, {path: each.after for path, each in files.items()})
        for path, each in files.items():
            found = new_errors(each.before or "", old.get(path, []), each.after, new[path] or [])
            check.errors[path] = self._fit_to_show(path, found) if found else []

    def _errors_with(
        self, client: LanguageClient, texts: Mapping[Path, str]
    ) -> dict[Path, list[Diagnostic] | None]:
        """Return the errors that these files have when they hold these texts."""
        if changed := [path for path, text in texts.items() if client.texts.get(path) != text]:
            for path in changed:
                client.set_text(path, texts[path])
            self._latest |= {p: client.errors(p) for p in (texts if client.can_pull else changed)}
        return {path: self._latest[path] for path in texts}

    def _dependents(self, files: Mapping[Path, Revision]) -> dict[Path, str]:
        spec, root = self._server.spec, self._server.root
        found = (
            (path, text)
            for origin, each in files.items()
            if each.before and not spec.reads_one_file
            if (names := changed_names(each.before, each.after)) and (rg := self._host.ripgrep())
            for path, text in files_using(names, origin, root, spec.extensions, rg)
            if path not in files and not has_secret_name(path)
        )
        return dict(itertools.islice(found, limits.EDIT_CHECK_MAX_DEPENDENTS))

    def _updated_client(self, files: Mapping[Path, Revision]) -> LanguageClient:
        """Return the client of a running server that knows the project as it is now."""
        self._host.history.refresh()
        events = self._take_events(files)
        packages = self._server.packages_stamp(self._host.variables())
        if len(events) > _MOST_FILE_EVENTS or packages != self._packages:
            self._stop()
        self._packages = packages
        if (client := self._client) is None:
            return self._start()
        # One file stays open for the next edit to it, unless its errors may have changed since.
        if len({*client.texts, *files, *(path for path, _ in events)}) > 1:
            for path in list(client.texts):
                client.close(path)
            self._latest.clear()
        if events:
            client.report_changes(events)
        return client

    def _take_events(self, files: Mapping[Path, Revision]) -> list[tuple[Path, FileEvent]]:
        with self._lock:
            touched, self._touched = self._touched, {}
        events = []
        for name in (f"{folder}/{name}" for folder, names in touched.items() for name in names):
            try:
                changed_ns = os.lstat(name).st_ctime_ns
            except OSError:
                changed_ns = None
            if changed_ns is not None and changed_ns < self._started_ns - _CLOCK_SLACK_NS:
                continue
            known_ns = self._reported.get(path := Path(name))
            if changed_ns is None:
                events.append((path, FileEvent.DELETED))
            elif changed_ns != known_ns:
                # The daemon can't tell whether the server has met the file, so it may say both.
                if known_ns is None and (path not in files or files[path].before is None):
                    events.append((path, FileEvent.CREATED))
                events.append((path, FileEvent.CHANGED))
            self._reported[path] = changed_ns
        return events

    def _fit_to_show(self, path: Path, errors: list[Diagnostic]) -> list[Diagnostic]:
        masker, shown = self._host.secrets.masker(file=path), limits.EDIT_ERRORS_SHOWN
        masked = [Diagnostic(e.line, one_line(masker.text(e.message))) for e in errors[:shown]]
        return masked + errors[shown:]

    def _start(self) -> LanguageClient:
        host, self._started_ns = self._host, time.time_ns()
        self._reported.clear()
        self._latest.clear()
        process = ServerProcess(self._server, host.sandbox, host.shell, host.variables())
        client = CLIENTS[self._server.spec.protocol](process, self._server)
        with self._lock:
            self._process, self._client = process, client
        if self._is_closed:
            process.end()
        client.start()
        return client

    def _stop(self) -> None:
        with self._lock:
            process, self._process, self._client, self._touched = self._process, None, None, {}
        if process:
            process.end()

    def _fail(self, problem: str) -> None:
        process, was_closed = self._process, self._is_closed
        self.close()
        if was_closed:
            return
        stderr = process.stderr_tail.decode(errors="replace") if process else ""
        if problem.startswith("exited") and stderr.strip():
            lines = self._host.secrets.masker().text(stderr).strip().splitlines()
            cause = next((line for line in lines if "error" in line.lower()), lines[-1])
            problem += f' ("{one_line(cause)}")'
        self._host.on_failure(self._server, None if _NOT_INSTALLED.search(stderr) else problem)
