"""The project's secrets as they are known now, and the maskers that hide them in tools' answers."""

import dataclasses
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ullage_daemon import limits, truncation
from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.masking import parsing
from ullage_daemon.masking.detection import Detector, printed_alone
from ullage_daemon.masking.discovery import SecretFiles
from ullage_daemon.masking.source import Baseline, Quote, SourceSearch, is_source_file
from ullage_daemon.protocol import secret_values
from ullage_daemon.protocol.decodings import Span
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.secret_shapes import unknown_secrets
from ullage_daemon.protocol.secret_values import Secret, Strength
from ullage_daemon.protocol.secrets import Finding, Masker, as_bytes, findings, looks_random, merged
from ullage_daemon.protocol.sensitive import is_of_secret_kind, is_template
from ullage_daemon.protocol.tools import (
    ChangeRequest,
    PathRequest,
    ReadTerminal,
    Reprint,
    Terminal,
    ToolOutput,
    ToolRequest,
)
from ullage_daemon.snapshots.history import History
from ullage_daemon.workspace import Workspace

_FILE_MAX_BYTES = 4 * 2**20
# With one of these, a command can print a value from a file without the name before it.
_EXTRACTS = re.compile(r"\b(cut|awk|sed|jq|yq|cat|grep|rg|tr|xargs|perl|python[\d.]*|node)\b")
# This is far more commands than can be running, or have their output kept, at one time.
_COMMANDS_KEPT = 256
_COMMAND_CHARS = 10_000


@record
class _KnownSecrets:
    detector: Detector
    baselines: Mapping[bytes, Baseline]
    weak: Mapping[Secret, str]
    """Each weak secret, with the name of its file if it has one."""
    files: Mapping[bytes, str]
    """The name of the file that each other secret is from, if it is from one."""
    shown: Collection[bytes]
    """The values that the user lets the model see."""


class ProjectSecrets:
    """Learns the project's secrets. None is forgotten, even after its file has gone."""

    def __init__(self, workspace: Workspace, environment: Environment, history: History) -> None:
        repository = workspace.repository()
        top = repository.top if repository else workspace.root
        self._environment = environment
        self._files = SecretFiles(top, repository.shared_dir if repository else None, history)
        self._source = SourceSearch(workspace, top)
        self._lock = threading.Lock()
        self._secrets: dict[Secret, str] = {}
        self._key_pieces: set[bytes] = set()
        self._baselines: dict[bytes, Baseline] = {}
        self._variables: Mapping[str, str] = {}
        self._known = _KnownSecrets(Detector([], []), {}, {}, {}, ())
        self._unknown_baseline = Baseline(time.time_ns(), "HEAD")

    def refresh(
        self, *, for_command: bool = False, thoroughly: bool = False, wait_s: float | None = None
    ) -> None:
        """Learn what is new. `wait_s` limits the wait for the shell profile's variables."""
        variables = self._environment.all_variables(wait_s)
        with self._lock:
            count = len(self._secrets) + len(self._key_pieces)
            is_new = variables is not self._variables
            if is_new:
                self._variables = variables
                self._learn_variables(variables)
            for path in self._files.changed(for_command=for_command, thoroughly=thoroughly):
                with suppress(OSError):
                    self._learn_file(Path(path))
            if is_new or len(self._secrets) + len(self._key_pieces) > count:
                self._rebuild()

    def masker(
        self, *, file: Path | None = None, command: str = "", searches: bool = True
    ) -> Masker:
        """Return a masker for text from this file or this command, where that is known.

        One that never `searches` is always quick, and masks what is not yet known to be source.
        """
        known = self._known
        weak_values = [
            as_bytes(secret.value)
            for secret, file_name in (known.weak.items() if command else ())
            if _mentions(command, secret.name)
            or (_mentions(command, file_name) and _EXTRACTS.search(command))
        ]
        return _ProjectMasker(
            known, self._source, self._unknown_baseline, file, weak_values, searches
        )

    def note_written(self, text: str) -> None:
        """Note text that the model wrote, as into a test, whose key-like parts are no secrets."""
        for finding in unknown_secrets(as_bytes(text)):
            for quote in _quotes(finding):
                if quote.text not in self._baselines:
                    self._source.accept(quote)

    def _learn_variables(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            is_key = self._environment.is_provider_key(name, value)
            for secret in (
                secret_values.password(name, value)
                if is_key
                else secret_values.secrets_in(name, value)
            ):
                self._secrets.setdefault(secret, "")

    def _learn_file(self, path: Path) -> None:
        data = _read(path)
        if (text := parsing.as_text(data)) is None or text.count("\ufffd") > len(text) // 8:
            self._key_pieces.update(parsing.pieces_of_key_store(path.name, data))
            return
        is_git_settings = not is_of_secret_kind(path.name)
        found = set(
            parsing.secrets_of_git_settings(text)
            if is_git_settings
            else parsing.secrets_of(path.name, text)
        )
        if new := found - self._secrets.keys():
            # A template that is made from this file later can't turn its secrets into placeholders.
            new -= set() if is_git_settings else _placeholders(path.parent)
            public = _public_values(text, found)
            self._secrets |= {_weakened_if_public(secret, public): path.name for secret in new}

    def _rebuild(self) -> None:
        environment = self._environment
        shown = {
            secret.value
            for name in environment.allowed
            if not environment.is_provider_key(name, value := self._variables.get(name, ""))
            for secret in secret_values.secrets_in(name, value)
        }
        shown |= {
            s.value for s, file in self._secrets.items() if file and s.name in environment.allowed
        }
        secrets = {s: file for s, file in self._secrets.items() if s.value not in shown}
        if new := {as_bytes(secret.value) for secret in secrets} - self._baselines.keys():
            self._baselines = self._baselines | dict.fromkeys(new, self._source.baseline())
            self._source.forget(new)
        weak = {s: file for s, file in secrets.items() if s.strength is Strength.WORD}
        files = {as_bytes(s.value): file for s, file in secrets.items() if file and s not in weak}
        detector = Detector(secrets, self._key_pieces)
        shown_values = frozenset(map(as_bytes, shown))
        self._known = _KnownSecrets(detector, self._baselines, weak, files, shown_values)


class _ProjectMasker(Masker):
    def __init__(
        self,
        known: _KnownSecrets,
        source: SourceSearch,
        unknown_baseline: Baseline,
        file: Path | None,
        weak_values: Collection[bytes],
        searches: bool,
    ) -> None:
        self._known, self._source, self._unknown_baseline = known, source, unknown_baseline
        self._file, self._weak_values, self._searches = file, weak_values, searches

    def spans(self, data: bytes) -> list[Span]:
        found = findings(data, self._known.detector.find)
        found = [each for each in found if data[each.start : each.end] not in self._known.shown]
        found += self._weak_beside(found, data) if found and not self._file else ()
        found += (finding for value in self._weak_values for finding in printed_alone(data, value))
        if found and self._file and is_source_file(self._file) and self._file.is_file():
            # Even in a library, or any other ignored file, a word beside a name is only code.
            known = self._known.baselines
            found = [each for each in found if not each.is_guessable or known.keys() & each.quotes]
        if found and self._searches:
            quotes = {
                quote: self._known.baselines.get(finding.quotes[0], self._unknown_baseline)
                for finding in found
                for quote in _quotes(finding)
            }
            self._source.look_up(quotes, self._file)
        return merged(f for f in found if not any(map(self._source.is_source, _quotes(f))))

    def _weak_beside(self, found: list[Finding], data: bytes) -> list[Finding]:
        """Find weak secrets on bare lines, in output that has another secret of the same file."""
        files = {self._known.files.get(quote) for each in found for quote in each.quotes}
        weak = {as_bytes(s.value) for s, file in self._known.weak.items() if file in files}
        return [each for value in weak for each in printed_alone(data, value) if not each.quotes]

    def is_secret_prefix(self, ending: bytes) -> bool:
        return self._known.detector.is_secret_prefix(ending)


def _quotes(finding: Finding) -> Iterable[Quote]:
    return (Quote(text, finding.is_guessable) for text in finding.quotes)


def _mentions(command: str, name: str) -> bool:
    whole_word = rf"(?<![\w-]){re.escape(name)}(?![\w.-])"
    return bool(name) and name in command and bool(re.search(whole_word, command))


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_FILE_MAX_BYTES)


def _placeholders(folder: Path) -> set[Secret]:
    """What the templates beside a file, such as `.env.example`, set in the same way."""
    found: set[Secret] = set()
    for name in os.listdir(folder):  # noqa: PTH208
        if is_template(name) and (folder / name).is_file():
            with suppress(OSError):
                found.update(parsing.secrets_of(name, parsing.as_text(_read(folder / name)) or ""))
    return found


def _public_values(text: str, secrets: Collection[Secret]) -> set[str]:
    """Return the values in a file that are public, such as a database's name."""
    secret_names = {secret.name for secret in secrets}
    return {
        value.rpartition("/")[2]
        for name, value in parsing.assignments(text)
        if "://" in value or (name not in secret_names and secret_values.is_identifier_name(name))
    }


def _weakened_if_public(secret: Secret, public: Collection[str]) -> Secret:
    """Mark a secret as weak if it is also a public value, which can't be hidden everywhere."""
    is_public = secret.value in public and not looks_random(secret.value)
    return secret._replace(strength=Strength.WORD) if is_public else secret


class ResultMasker:
    """Masks the answer to a tool's request, knowing which file or command it came from."""

    def __init__(self, workspace: Workspace, secrets: ProjectSecrets) -> None:
        self._workspace = workspace
        self._secrets = secrets
        self._lock = threading.Lock()
        self._commands: dict[int, str] = {}
        """The text of each command, with what has been typed into it."""

    def answer(self, request: ToolRequest, run: Callable[[ToolRequest], ToolOutput]) -> ToolOutput:
        """Carry out a request with `run`, which must also take a `Reprint`."""
        if not isinstance(request, Terminal):  # A command does this itself, after its snapshot.
            self._secrets.refresh()
        output = run(request)
        if isinstance(request, Terminal) or output.command_id is not None:
            self._secrets.refresh(for_command=True)
        if isinstance(request, ChangeRequest) and not output.is_error:
            self._secrets.note_written("\n".join(_strings(dataclasses.astuple(request))))
        command = self._command_text(request, output)
        masker = self._secrets.masker(file=self._file(request), command=command)
        masked = masker.output(output)
        number, is_read = output.command_id, not isinstance(request, ChangeRequest)
        most = limits.READ_MAX_BYTES if number is None else limits.TERMINAL_MAX_BYTES
        cap = truncation.cap(request.max_bytes, most)
        # The mask is longer than a short password, so a full result may have to be made again.
        while is_read and masked.text != output.text and _size(masked) > cap:
            smaller = _size(output) * cap // _size(masked) - 1
            if smaller < limits.RESULT_MIN_BYTES:
                break
            again = request if number is None else Reprint(id=number)
            output, size = run(dataclasses.replace(again, max_bytes=smaller)), _size(output)
            masked = masker.output(output)
            if _size(output) >= size:
                break
        return masked

    def _file(self, request: ToolRequest) -> Path | None:
        with suppress(RefusedError, OSError, ValueError):  # The tool has already said so.
            if isinstance(request, PathRequest):
                return self._workspace.resolve(request.path)
        return None

    def _command_text(self, request: ToolRequest, output: ToolOutput) -> str:
        if (number := output.command_id) is None:
            return ""
        with self._lock:
            text = self._commands.pop(number, "")
            if isinstance(request, Terminal):
                text = request.command
            elif isinstance(request, ReadTerminal) and request.input:
                text = f"{text}\n{request.input}"[-_COMMAND_CHARS:]
            self._commands[number] = text
            if len(self._commands) > _COMMANDS_KEPT:
                del self._commands[next(iter(self._commands))]
        return text


def _size(output: ToolOutput) -> int:
    return len(as_bytes(output.text))


def _strings(fields: tuple[object, ...]) -> Iterator[str]:
    for value in fields:
        if isinstance(value, tuple):
            yield from _strings(value)
        elif isinstance(value, str):
            yield value
