"""Builds the daemon's parts at the handshake, and routes each later request to one of them."""

import contextlib
import dataclasses
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ullage_daemon import limits, truncation
from ullage_daemon.atomic import note_drafts_in
from ullage_daemon.documents import file_digest, read_documents, with_rules_folders
from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError, explain
from ullage_daemon.git.running import read_checkout
from ullage_daemon.masking.project import ProjectSecrets, ResultMasker
from ullage_daemon.mentions import FileList
from ullage_daemon.processes.command import CommandTable, find_shell
from ullage_daemon.protocol import session, tools
from ullage_daemon.protocol.mentions import FindFiles, ListFiles
from ullage_daemon.protocol.sandbox import AnswerQuestion
from ullage_daemon.protocol.shell_environment import SetEnvRules
from ullage_daemon.protocol.tools import PathRequest, ToolOutput, ToolRequest
from ullage_daemon.protocol.undo import Undo
from ullage_daemon.protocol.workspace import (
    DigestFiles,
    FindSecretFiles,
    InitializeResult,
    PrepareUndo,
    ReadCheckout,
    ReadDocuments,
    Resolve,
)
from ullage_daemon.sandbox.sandbox import Sandbox, remove_idle_folders
from ullage_daemon.server import RESTART_ADVICE, Handlers, RequestContext, Server
from ullage_daemon.snapshots.history import History
from ullage_daemon.tools.editing import FileEditor
from ullage_daemon.tools.lookalikes import as_on_disk
from ullage_daemon.tools.read import read_bytes, read_file, text_page
from ullage_daemon.tools.search import RipgrepSearch
from ullage_daemon.tools.terminal import TerminalRunner
from ullage_daemon.workspace import Workspace, folder_id

if TYPE_CHECKING:
    from ullage_daemon.language_servers.checker import EditChecker

Tool = Callable[[Any, RequestContext], ToolOutput]

# How long the handshake waits for the shell profile when ripgrep is nowhere else.
_FIND_RIPGREP_S = 0.5

# The first snapshot keeps a core busy, so it lets the app's first request to the model get away.
_PREPARE_AFTER_S = 0.02
_CLEAN_UP_AFTER_S = 0.05


class Service:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._cleanup = contextlib.ExitStack()
        server.route({session.Initialize: self._open})

    def close(self) -> None:
        self._cleanup.close()

    def _open(self, hello: session.Initialize, _: RequestContext) -> InitializeResult:
        if hello.version != session.VERSION:
            raise RefusedError(
                f"The app speaks version {hello.version} of the protocol and its daemon version "
                f"{session.VERSION}. {RESTART_ADVICE}"
            )
        os.environ.update(hello.environment)
        prefix = f"ullage-{hello.client_id}"
        scratch_dir = Path(tempfile.mkdtemp(prefix=prefix)).resolve()
        self._cleanup.callback(shutil.rmtree, scratch_dir, ignore_errors=True)
        if sys.platform != "win32" and hello.client_id and hello.silence_limit_s:
            from ullage_daemon import remote_lifetime  # Only a daemon on another machine needs it.

            remote_lifetime.end_after_silence(self._server, hello.silence_limit_s)
            remote_lifetime.take_over(scratch_dir, prefix)
        note_drafts_in(scratch_dir)
        workspace = Workspace(hello, scratch_dir)
        environment = Environment(hello)
        history = History(
            workspace.root,
            workspace.state_dir,
            repository=workspace.repository,
            git_program=lambda: workspace.find_program("git"),
            private=[*workspace.private, scratch_dir],
        )
        self._cleanup.callback(history.close)
        secrets = ProjectSecrets(workspace, environment, history)
        results = ResultMasker(workspace, secrets)
        shell = find_shell(workspace.find_program)
        sandbox = Sandbox(workspace, environment, history, shell)
        self._cleanup.callback(sandbox.close)
        table = CommandTable(
            shell,
            scratch_dir,
            hello.first_command_id,
            lambda commands: self._server.notify(session.BACKGROUND, commands=commands),
        )
        self._cleanup.callback(table.close)
        terminals = TerminalRunner(
            workspace,
            environment,
            secrets,
            sandbox,
            table,
            history,
            lambda report: self._server.notify(session.EXIT, **vars(report)),
        )
        search = RipgrepSearch(workspace, environment, hello.fetched_ripgrep)
        files = FileList(workspace.root, search.program)
        self._cleanup.callback(files.close)

        def new_checker() -> "EditChecker":
            from ullage_daemon.language_servers.checker import EditChecker

            return EditChecker(
                workspace, environment, secrets, history, sandbox, shell, search.program
            )

        editor = FileEditor(workspace, history, sandbox, new_checker)
        self._cleanup.callback(editor.close)
        handlers: dict[type, Tool] = {
            tools.ReadFile: lambda request, _: read_file(workspace, request),
            tools.PageText: lambda request, _: text_page(request.text, request),
            **dict.fromkeys(
                (tools.WriteFile, tools.EditFile, tools.ApplyPatch),
                lambda request, _: editor.run(request),
            ),
            tools.Terminal: terminals.run,
            tools.ReadTerminal: terminals.read,
            tools.Reprint: lambda request, _: terminals.reprint(request),
            tools.Ripgrep: lambda request, call: search.run(request, call.cancelled),
        }
        self._server.route(
            {
                **dict.fromkeys(handlers, _as_model_tool(handlers, workspace, results)),
                tools.ReadBytes: lambda request, _: read_bytes(workspace, request),
                AnswerQuestion: lambda request, _: sandbox.questions.answer(request),
                ReadCheckout: lambda _, call: read_checkout(workspace, environment, call.cancelled),
                ListFiles: lambda *_: files.refresh(),
                FindFiles: lambda request, _: files.find(request),
                SetEnvRules: lambda request, _: environment.set_rules(request),
                Resolve: lambda request, _: with_rules_folders(
                    workspace, workspace.describe_path(as_on_disk(workspace, request.path))
                ),
                FindSecretFiles: lambda request, _: workspace.secret_files(request.patterns),
                DigestFiles: lambda request, _: [file_digest(workspace, p) for p in request.paths],
                ReadDocuments: lambda request, _: read_documents(workspace, secrets, request),
                PrepareUndo: lambda *_: _in_background(history.prepare, _PREPARE_AFTER_S),
            },
            lambda: {
                **_hook_handlers(workspace, environment, sandbox, table, history),
                **_lazy_handlers(workspace, environment, secrets, history, sandbox),
                **self._pane_handlers(workspace, environment, history, files),
                **_edit_check_handlers(editor),
            },
        )
        result = InitializeResult(
            root=str(workspace.root),
            home=str(workspace.home),
            platform=sys.platform,
            shell=shell,
            has_ripgrep=search.program(_FIND_RIPGREP_S) is not None,
            no_sandbox_reason=sandbox.unavailable,
            holds_home=workspace.holds_home,
            folder_id=folder_id(workspace.root),
        )
        _in_background(history.remove_idle_stores, _CLEAN_UP_AFTER_S)
        _in_background(lambda: remove_idle_folders(workspace.cache_dir), _CLEAN_UP_AFTER_S)
        return result

    def _pane_handlers(
        self, workspace: Workspace, environment: Environment, history: History, files: FileList
    ) -> Handlers:
        from ullage_daemon.browsing import browsing_routes
        from ullage_daemon.processes.user_shell import UserShells

        shells = UserShells(workspace, environment, history.terminal)
        self._cleanup.callback(shells.close)
        return {**browsing_routes(workspace, files), **shells.routes()}


def _in_background(job: Callable[[], None], delay_s: float) -> None:
    timer = threading.Timer(delay_s, job)
    timer.daemon = True
    timer.start()


def _edit_check_handlers(editor: FileEditor) -> Handlers:
    from ullage_daemon.protocol.edit_checks import TakeEditErrors

    return {TakeEditErrors: lambda request, _: editor.take_errors(request.owner)}


def _lazy_handlers(
    workspace: Workspace,
    environment: Environment,
    secrets: ProjectSecrets,
    history: History,
    sandbox: Sandbox,
) -> Handlers:
    from ullage_daemon.git.routes import GitRequests
    from ullage_daemon.review.reviews import Reviews
    from ullage_daemon.snapshots.undo import undo_routes

    reviews = Reviews(workspace, environment, secrets, history)
    undo = dict(undo_routes(history))
    undo[Undo] = sandbox.accepting_changes()(undo[Undo])
    return {**reviews.routes(), **undo, **GitRequests(workspace, environment, sandbox).routes()}


def _hook_handlers(
    workspace: Workspace,
    environment: Environment,
    sandbox: Sandbox,
    table: CommandTable,
    history: History,
) -> Handlers:
    from ullage_daemon.hooks import HookRunner
    from ullage_daemon.protocol.hooks import RunHook

    return {RunHook: HookRunner(workspace, environment, sandbox, table, history).run}


def _as_model_tool(handlers: dict[type, Tool], workspace: Workspace, results: ResultMasker) -> Tool:
    """Makes a tool's failure an answer that the model can act on, and masks every answer."""

    def run(request: ToolRequest, call: RequestContext) -> ToolOutput:
        try:
            if call.cancelled.is_set() and not isinstance(request, tools.Reprint):
                raise RefusedError("Stopped before it began.")
            if isinstance(request, PathRequest):
                shortest = workspace.name(workspace.resolve(request.path))
                request = dataclasses.replace(request, path=shortest)
            return handlers[type(request)](request, call)
        except RefusedError as error:
            message = str(error)
        except OSError as error:
            message = explain(error, request.path if isinstance(request, PathRequest) else None)
        except ValueError as error:
            message = f"That holds a character which can't be used here: {error}."
        most = truncation.cap(request.max_bytes, limits.READ_MAX_BYTES)
        text, _ = truncation.head(message.encode(errors="replace"), most)
        return ToolOutput(text, is_error=True)

    return lambda request, call: results.answer(request, lambda each: run(each, call))
