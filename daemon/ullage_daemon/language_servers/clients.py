"""Asks a server for a file's errors, in the Language Server Protocol or in tsserver's own."""

import itertools
import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from ullage_daemon.language_servers.diagnostics import Diagnostic
from ullage_daemon.language_servers.process import ServerError, ServerProcess
from ullage_daemon.language_servers.table import InstalledServer

_ERROR_SEVERITY = 1
# With these codes, a server says that it was interrupted and can be asked again.
_INTERRUPTED, _TRIES, _RETRY_S = (-32800, -32801, -32802), 20, 0.05
# Some servers that push their findings send nothing when those have not changed.
_PUSH_TIMEOUT_S = 30
# Findings with no version may be of the text before, so the server gets a moment to send others.
_SETTLE_S = 0.1
_CAPABILITIES = {
    "textDocument": {
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {"dynamicRegistration": True},
    },
    "workspace": {"configuration": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
    "experimental": {"serverStatusNotification": True},
}
# The protocol's name for a language, where that is not the file's extension.
_LANGUAGES = {
    **dict.fromkeys(("py", "pyi"), "python"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    **dict.fromkeys(("js", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("cc", "cxx", "h", "hh", "hpp", "hxx"), "cpp"),
    "tsx": "typescriptreact",
    "jsx": "javascriptreact",
    "rs": "rust",
    "rb": "ruby",
    "sh": "shellscript",
    "kt": "kotlin",
    "cs": "csharp",
    "hs": "haskell",
    "yml": "yaml",
}


class FileEvent(IntEnum):
    CREATED = 1
    CHANGED = 2
    DELETED = 3


class LanguageClient(ABC):
    """The worker's thread calls the methods, and the process's reader calls `_receive`."""

    def __init__(self, process: ServerProcess, server: InstalledServer) -> None:
        self._process, self._server = process, server
        self.can_pull = server.spec.protocol == "tsserver"
        """Whether the server answers when asked. Others report only on a file that has changed."""
        self.texts: dict[Path, str] = {}
        """The files that are open. The server reads all others from the disk."""
        self._numbers = itertools.count(1)
        self._answers: dict[int, dict[str, Any]] = {}

    def start(self) -> None:
        self._process.listen(self._receive)

    @abstractmethod
    def set_text(self, path: Path, text: str) -> None: ...

    @abstractmethod
    def close(self, path: Path) -> None: ...

    @abstractmethod
    def report_changes(self, events: Sequence[tuple[Path, FileEvent]]) -> None: ...

    @abstractmethod
    def errors(self, path: Path) -> list[Diagnostic] | None:
        """Return the errors in an open file, or None if the server did not say."""

    @abstractmethod
    def _receive(self, message: Any) -> None: ...

    def _answer_to(self, number: int) -> dict[str, Any]:
        self._process.require(lambda: number in self._answers)
        return self._answers.pop(number)


class LspClient(LanguageClient):
    def __init__(self, process: ServerProcess, server: InstalledServer) -> None:
        super().__init__(process, server)
        self._versions: dict[Path, int] = {}
        self._pushed: dict[Path, list[Any]] = {}
        self._pushes_versions = False
        self._is_loaded = not server.spec.reports_status

    def start(self) -> None:
        super().start()
        root = self._server.root
        answer = self._request(
            "initialize",
            processId=None,  # The server can't see the daemon, and would take it for dead.
            rootUri=root.as_uri(),
            workspaceFolders=[{"uri": root.as_uri(), "name": root.name}],
            capabilities=_CAPABILITIES,
            initializationOptions=self._server.spec.initialization_options,
        )
        match answer:
            case {"result": {"capabilities": dict() as capabilities}}:
                self.can_pull |= capabilities.get("diagnosticProvider") not in (None, False)
            case _:
                raise ServerError("refused to start")
        self._send(method="initialized", params={})

    def set_text(self, path: Path, text: str) -> None:
        with self._process.condition:
            self._versions[path] = version = next(self._numbers)
            self._pushed.pop(path, None)
        document = {"uri": path.as_uri(), "version": version}
        if path in self.texts:
            # Without `wantDiagnostics`, clangd first waits for more typing.
            change = {"contentChanges": [{"text": text}], "wantDiagnostics": True}
            self._send(method="textDocument/didChange", params={"textDocument": document, **change})
        else:
            extension = path.suffix[1:].lower()
            document |= {"languageId": _LANGUAGES.get(extension, extension), "text": text}
            self._send(method="textDocument/didOpen", params={"textDocument": document})
        self.texts[path] = text

    def close(self, path: Path) -> None:
        with self._process.condition:
            del self.texts[path], self._versions[path]
            self._pushed.pop(path, None)
        self._send(method="textDocument/didClose", params={"textDocument": {"uri": path.as_uri()}})

    def report_changes(self, events: Sequence[tuple[Path, FileEvent]]) -> None:
        changes = [{"uri": path.as_uri(), "type": event} for path, event in events]
        self._send(method="workspace/didChangeWatchedFiles", params={"changes": changes})

    def errors(self, path: Path) -> list[Diagnostic] | None:
        process = self._process
        process.require(lambda: self._is_loaded)
        # A server may offer to be asked only some time after its start.
        if not process.wait_for(lambda: self.can_pull or path in self._pushed, _PUSH_TIMEOUT_S):
            return None
        if self.can_pull:
            return self._pull(path)
        if not self._pushes_versions:
            time.sleep(_SETTLE_S)
        return _errors_among(self._pushed[path])

    def _pull(self, path: Path) -> list[Diagnostic] | None:
        for _ in range(_TRIES):
            match self._request("textDocument/diagnostic", textDocument={"uri": path.as_uri()}):
                case {"result": {"items": list() as items}}:
                    return _errors_among(items)
                case {"error": {"code": code}} if code in _INTERRUPTED:
                    time.sleep(_RETRY_S)
                case _:
                    break
        return None

    def _request(self, method: str, **params: object) -> dict[str, Any]:
        self._send(id=(number := next(self._numbers)), method=method, params=params)
        return self._answer_to(number)

    def _send(self, **members: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", **members}).encode()
        self._process.send(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _receive(self, message: Any) -> None:
        match message:
            case {"id": number, "method": method}:
                self._send(id=number, result=self._serve(method, message.get("params")))
            case {"id": int() as number}:
                self._answers = {number: message}  # Only one request is open at a time.
            case {"method": "experimental/serverStatus", "params": {"quiescent": is_quiet}}:
                self._is_loaded = bool(is_quiet)
            case {
                "method": "textDocument/publishDiagnostics",
                "params": {"uri": str() as uri, "diagnostics": list() as items} as params,
            }:
                path = Path(os.fsdecode(unquote_to_bytes(urlsplit(uri).path)))
                self._pushes_versions |= (version := params.get("version")) is not None
                is_current = version == self._versions.get(path) or not self._pushes_versions
                if path in self._versions and is_current:
                    self._pushed[path] = items

    def _serve(self, method: object, params: Any) -> object:
        """Answer a request of the server's. Nothing that one asks for is ever carried out."""
        match method, params:
            case "workspace/configuration", {"items": list() as items}:
                return [self._server.spec.initialization_options] * len(items)
            case "client/registerCapability", {"registrations": list() as registrations}:
                methods = (each.get("method") for each in registrations if isinstance(each, dict))
                self.can_pull |= "textDocument/diagnostic" in methods
        return None


def _errors_among(items: Sequence[Any]) -> list[Diagnostic]:
    errors = []
    for item in items:
        match item:
            case {"range": {"start": {"line": int() as line}}, "message": str() as message}:
                if item.get("severity") in (_ERROR_SEVERITY, None):
                    errors.append(Diagnostic(line + 1, message))
    return errors


class TsserverClient(LanguageClient):
    """Most TypeScript projects have tsserver and no language server, and tsserver predates LSP."""

    def set_text(self, path: Path, text: str) -> None:
        self.texts[path] = text
        self._request("updateOpen", openFiles=[{"file": str(path), "fileContent": text}])

    def close(self, path: Path) -> None:
        del self.texts[path]
        self._request("updateOpen", closedFiles=[str(path)])

    def report_changes(self, events: Sequence[tuple[Path, FileEvent]]) -> None:
        """Do nothing, because tsserver watches the files itself."""

    def errors(self, path: Path) -> list[Diagnostic] | None:
        errors = []
        for command in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
            if not isinstance(items := self._request(command, file=str(path)).get("body"), list):
                return None
            for item in items:
                match item:
                    case {"category": "error", "start": {"line": int(line)}, "text": str(text)}:
                        errors.append(Diagnostic(line, text))
        return errors

    def _request(self, command: str, **arguments: object) -> dict[str, Any]:
        number = next(self._numbers)
        request = {"seq": number, "type": "request", "command": command, "arguments": arguments}
        self._process.send(json.dumps(request).encode() + b"\n")
        return self._answer_to(number)

    def _receive(self, message: Any) -> None:
        match message:
            case {"type": "response", "request_seq": int() as number}:
                self._answers = {number: message}


CLIENTS: Mapping[str, type[LanguageClient]] = {"lsp": LspClient, "tsserver": TsserverClient}
