"""The hooks in force in one project: their files, their trust, their switches and last results."""

import asyncio
import os
import posixpath
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from ullage.agent.hooks.definition import (
    DIALECTS,
    Hook,
    HookEvent,
    HookFile,
    HookSource,
    read_hooks,
    unreadable,
)
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.frozen import Frozen
from ullage.domain.hooks import HookListing, HookStatus
from ullage.domain.text import spell_out_hidden
from ullage.executor.client import Executor
from ullage.settings.agent_folders import HOOK_FILES, user_folders
from ullage.settings.files import read_text_file, write_private_file
from ullage.settings.home import Home
from ullage.settings.trust import TrustPrompt, check_code, record_trust, trust_code, trusted_digests
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.file_finder import FileFinder
from ullage_daemon.protocol.workspace import DigestFiles, Document, ReadDocuments

_IN_PROJECT = [f"{folder}/{name}" for folder, names in HOOK_FILES.items() for name in names]


class HookRecord(Frozen):
    """What is stored of a hook, in a file of its own."""

    is_on: bool = True
    unsandboxed_digest: str = ""
    """The hook's digest when the user let it run outside the sandbox."""
    last_result: str = ""
    was_blocked: bool = False


class ProjectHooks:
    def __init__(
        self,
        home: Home,
        location: str,
        origin: str,
        executor: Executor,
        on_change: Callable[[], None],
    ) -> None:
        self.listing = HookListing()
        self.problems: list[str] = []
        self._home, self._executor, self._on_change = home, executor, on_change
        self._origin = origin
        self._trust_names = (f"hooks in {location}", f"hooks in {origin}")
        """A worktree has its project's trust too, where nothing differs."""
        self._hooks: list[Hook] = []
        self._records: dict[str, HookRecord] = {}
        self._trusted = frozenset[str]()
        self._changing = asyncio.Lock()

    @property
    def untrusted(self) -> list[Hook]:
        return [hook for hook in self._hooks if self._is_on(hook) and not self._is_trusted(hook)]

    def of(self, event: HookEvent) -> list[Hook]:
        """The hooks that may run at an event."""
        return [
            hook
            for hook in self._hooks
            if hook.event is event and self._is_on(hook) and self._is_trusted(hook)
        ]

    async def load(self) -> None:
        """Read the files again. What is shown, trusted and run all comes from this one reading."""
        async with self._changing:
            request = ReadDocuments(_IN_PROJECT, READ_MAX_BYTES, masked=False, inherited=True)
            documents = await self._executor.call(request)
            hooks, self.problems = await asyncio.to_thread(self._read_files, documents)
            hooks = await self._with_digests(hooks)
            self._records, self._trusted = await asyncio.to_thread(self._read_stored, hooks)
            self._hooks = hooks
            self._publish()

    async def may_leave_sandbox(self, hook: Hook) -> bool:
        """Whether the user has allowed that, and the model has not changed its scripts since."""
        if not self._is_unsandboxed(hook):
            return False
        return (await self._with_digests([hook]))[0].digest == hook.digest

    async def switch(self, key: str, is_on: bool) -> None:
        await self._change(self._named(key), is_on=is_on)

    async def set_unsandboxed(self, key: str, is_allowed: bool) -> None:
        hook = self._named(key)
        if is_allowed and not self._is_trusted(hook):
            raise SetupError("bad_command", "That hook is not trusted yet. Review it first.")
        digest = hook.digest if is_allowed else ""
        await self._change(hook, unsandboxed_digest=digest, was_blocked=False, last_result="")

    async def note_result(self, hook: Hook, result: str, *, was_blocked: bool) -> None:
        known = self._record(hook)
        if (known.last_result, known.was_blocked) != (result, was_blocked):
            with suppress(UllageError):  # A full disk must not fail the call that the hook is for.
                await self._change(hook, last_result=result, was_blocked=was_blocked)

    async def disclosure(self) -> TrustPrompt | None:
        if not (hooks := self.untrusted):
            return None
        return TrustPrompt(
            "\n\n".join(map(self._disclosed, hooks)), trust_code(h.digest for h in hooks)
        )

    async def trust(self, code: str) -> None:
        async with self._changing:
            check_code(code, trust_code(hook.digest for hook in self.untrusted))
            used = (h for h in self._hooks if self._is_on(h) or self._is_trusted(h))
            digests = frozenset(hook.digest for hook in used if hook.from_project)
            await asyncio.to_thread(record_trust, self._home, self._trust_names[0], digests)
            self._trusted = digests
            self._publish()

    async def revoke(self) -> None:
        async with self._changing:
            for name in self._trust_names:
                await asyncio.to_thread(record_trust, self._home, name, ())
            self._trusted = frozenset()
            self._publish()

    def _read_files(self, documents: list[Document]) -> tuple[list[Hook], list[str]]:
        own, finder = [], FileFinder()
        for name, folder in user_folders(self._home.config_dir, os.environ).items():
            paths = (
                p for pattern in HOOK_FILES.get(name, ()) for p in finder.find(folder, pattern)
            )
            own += [_user_file(path, name) for path in paths]
        projects = [_project_file(document, self._origin) for document in documents]
        problems = [problem for file in own + projects for problem in file.problems]
        hooks: dict[object, Hook] = {}
        # Claude Code's `disableAllHooks` in a project must not switch off the user's own guards.
        for files, switching in ((own, own), (projects, own + projects)):
            is_disabled = any(file.disables_all for file in switching)
            for hook in (hook for file in files for hook in file.hooks):
                if not (is_disabled and "settings" in posixpath.basename(hook.source.name)):
                    # People give one hook to several agents, and it should run once.
                    when = (hook.event, hook.matcher, hook.condition)
                    hooks.setdefault((*when, hook.source.folder, hook.command), hook)
        return list(hooks.values()), problems

    async def _with_digests(self, hooks: list[Hook]) -> list[Hook]:
        paths = [hook.script_paths if hook.from_project else [] for hook in hooks]
        if not (names := sorted({path for each in paths for path in each})):
            return hooks
        digests = dict(zip(names, await self._executor.call(DigestFiles(names)), strict=True))
        return [
            replace(hook, scripts={path: digests[path] for path in each})
            for hook, each in zip(hooks, paths, strict=True)
        ]

    def _read_stored(self, hooks: list[Hook]) -> tuple[dict[str, HookRecord], frozenset[str]]:
        own, shared = (trusted_digests(self._home, name) for name in self._trust_names)
        return {hook.key: _read_record(self._file_of(hook)) for hook in hooks}, own | shared

    async def _change(self, hook: Hook, **values: object) -> None:
        def change() -> HookRecord:
            # It is read afresh, since another project or process may have changed it.
            record = _read_record(self._file_of(hook)).model_copy(update=values)
            write_private_file(self._file_of(hook), record.model_dump_json())
            return record

        async with self._changing:
            self._records[hook.key] = await asyncio.to_thread(change)
            self._publish()

    def _publish(self) -> None:
        statuses = tuple(map(self._status, self._hooks))
        self.listing = HookListing(statuses, tuple(self.problems), bool(self._trusted))
        self._on_change()

    def _status(self, hook: Hook) -> HookStatus:
        record, is_trusted = self._record(hook), self._is_trusted(hook)
        return HookStatus(
            key=hook.key,
            trigger=hook.trigger,
            command=spell_out_hidden(hook.command, keep_lines=True),
            source=spell_out_hidden(_with_tilde(hook.source.name)),
            from_project=hook.from_project,
            is_on=record.is_on,
            awaits_trust=record.is_on and not is_trusted,
            is_unsandboxed=self._is_unsandboxed(hook),
            is_blocked=record.is_on and is_trusted and record.was_blocked,
            last_result=record.last_result,
        )

    def _disclosed(self, hook: Hook) -> str:
        scripts = [path for path, digest in hook.scripts.items() if digest]
        lines = [
            f"{hook.trigger}, a hook in {hook.source.name}",
            f"Runs {hook.command}",
            *(f"Runs the file {path}, and whatever that loads. Read it first." for path in scripts),
            "It runs outside the sandbox, as you once allowed."
            if self._is_unsandboxed(hook)
            else "It runs in the sandbox, except under Full access. It can change the project's "
            "files, and refuse or rewrite calls, but it can't approve any.",
        ]
        return "\n  ".join(map(spell_out_hidden, lines))

    def _named(self, key: str) -> Hook:
        if hook := next((hook for hook in self._hooks if hook.key == key), None):
            return hook
        raise SetupError("bad_command", f"There is no hook {key!r}. /hooks lists them.")

    def _record(self, hook: Hook) -> HookRecord:
        return self._records.get(hook.key) or HookRecord()

    def _is_on(self, hook: Hook) -> bool:
        return self._record(hook).is_on

    def _is_trusted(self, hook: Hook) -> bool:
        return not hook.from_project or hook.digest in self._trusted

    def _is_unsandboxed(self, hook: Hook) -> bool:
        return self._record(hook).unsandboxed_digest == hook.digest

    def _file_of(self, hook: Hook) -> Path:
        return self._home.data_dir / "hook-records" / f"{hook.key}.json"


def _user_file(path: Path, folder_name: str) -> HookFile:
    try:
        text = read_text_file(path)
    except SetupError as error:
        return unreadable(error.message)
    return _hooks_in(HookSource(path.as_posix(), DIALECTS.get(folder_name, "claude")), text)


def _project_file(document: Document, origin: str) -> HookFile:
    if document.problem or document.truncated:
        return unreadable(document.problem or f"{document.name} is over {READ_MAX_BYTES:,} bytes.")
    folder_name = document.name.replace("../", "").partition("/")[0].lower()
    source = HookSource(document.name, DIALECTS.get(folder_name, "claude"), origin)
    return _hooks_in(source, document.text)


def _hooks_in(source: HookSource, text: str) -> HookFile:
    """Parse a file only if it mentions hooks, so that no other file's mistake is reported."""
    return read_hooks(source, text) if "hooks" in text.lower() else HookFile([], [])


def _read_record(path: Path) -> HookRecord:
    with suppress(SetupError, ValidationError):
        return HookRecord.model_validate_json(read_text_file(path))
    return HookRecord()


def _with_tilde(name: str) -> str:
    home = Path.home().as_posix()
    return f"~{name.removeprefix(home)}" if name.startswith(f"{home}/") else name
