"""Checks all that Ullage relies on, and says what to do about each lack."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

from ullage.domain.errors import UllageError
from ullage.domain.text import printable
from ullage.executor.client import Executor
from ullage.models import specs
from ullage.models.entries import ModelListing
from ullage.models.local import server
from ullage.models.provider_server import ProviderServer
from ullage.models.services import ModelServices
from ullage.providers.addresses import host_of
from ullage.providers.interface import ErrorCode
from ullage.settings.bundle import module_command
from ullage.settings.config_file import load_config, suggest
from ullage.settings.home import Home
from ullage.settings.programs import CHANNEL, fetch_program, plan_fetch, size_label
from ullage.settings.schema import Config, ModelTable
from ullage_daemon.protocol.workspace import InitializeResult

_TRAY_TIMEOUT_S = 15


class CheckLevel(StrEnum):
    OK = auto()
    WARNING = auto()
    """Ullage works, with less."""
    PROBLEM = auto()


@dataclass(frozen=True)
class CheckResult:
    level: CheckLevel
    subject: str
    words: str

    @property
    def line(self) -> str:
        return printable(f"{self.level:<8} {self.subject:<10} {self.words}\n")


def run_checks(*, fix: bool = False, channel: str = CHANNEL) -> AsyncIterator[CheckResult]:
    """Each finding as it is made. Only with `fix` is anything changed or fetched."""
    return _Checks(Home.find(), fix, channel).findings()


@dataclass(frozen=True)
class _Checks:
    home: Home
    fix: bool
    channel: str

    async def findings(self) -> AsyncIterator[CheckResult]:
        config = None
        try:
            loaded = load_config(self.home.config_file)
        except UllageError as error:
            yield CheckResult(CheckLevel.PROBLEM, "config", error.message)
        else:
            config = loaded.config
            yield CheckResult(CheckLevel.OK, "config", str(self.home.config_file))
            for notice in loaded.notices:
                yield CheckResult(CheckLevel.WARNING, "config", notice)
        for finding in await self._project():
            yield finding
        yield await asyncio.to_thread(_undo_stores, self.home)
        yield await asyncio.to_thread(_keyring)
        yield await _tray()
        if config:
            for finding in await self._models(config):
                yield finding

    async def _project(self) -> list[CheckResult]:
        try:
            welcome = await _welcome(self.home)
        except UllageError as error:
            return [_problem("daemon", error)]
        reason = welcome.no_sandbox_reason
        return [
            await self._program("ripgrep", "The model can't search", welcome.has_ripgrep),
            CheckResult(
                CheckLevel.WARNING if reason else CheckLevel.OK, "sandbox", reason or "Available."
            ),
        ]

    async def _program(self, package: str, loss: str, is_there: bool) -> CheckResult:
        if is_there:
            return CheckResult(CheckLevel.OK, package, "Installed.")
        if not self.fix:
            advice = f"{loss} without it. Run `ullage doctor --fix` to fetch it."
            return CheckResult(CheckLevel.PROBLEM, package, advice)
        try:
            plan = await plan_fetch(self.home, package, channel=self.channel)
            sys.stderr.write(f"Fetching {package}, {size_label(plan.download_bytes)}…\n")
            await fetch_program(self.home, plan)
        except UllageError as error:
            return _problem(package, error)
        return CheckResult(
            CheckLevel.OK, package, f"Fetched into {self.home.programs_dir / package}."
        )

    async def _models(self, config: Config) -> list[CheckResult]:
        """Each configured model, and the first model of each other provider that has a key."""
        offered = specs.offered(config, os.environ, lambda _: None, keyless=False)
        default = config.models.default
        if default and (spec := specs.spec_for(config, default, ModelTable())).place:
            offered.setdefault(default, spec)
        chosen: list[specs.ModelSpec] = []
        for spec in offered.values():
            named = spec.id in config.model or spec.id == default
            if named or all(spec.place != other.place for other in chosen):
                chosen.append(spec)
        if not chosen:
            return [
                CheckResult(
                    CheckLevel.PROBLEM, "model", "None is set up. Run `ullage` to choose one."
                )
            ]
        around = ModelServices(self.home, os.environ, None, time.time, config.budget)
        findings = await asyncio.gather(*(_model(spec, config, around) for spec in chosen))
        await around.close()
        if default and default not in offered:
            words = f"The default, {default}, has no table.{suggest(default, list(offered))}"
            findings.append(CheckResult(CheckLevel.WARNING, "model", words))
        if any(spec.table.gguf for spec in chosen):
            is_there = server.find_server(self.home) is not None
            findings.append(await self._program(server.PACKAGE, "A model file can't run", is_there))
        return findings


async def _welcome(home: Home) -> InitializeResult:
    with tempfile.TemporaryDirectory() as folder:
        executor = Executor(folder, home, allow_env=(), secrets=list, on_background=lambda _: None)
        try:
            return await executor.welcome()
        finally:
            await executor.close()


def _undo_stores(home: Home) -> CheckResult:
    folder = home.data_dir / "workspaces"
    size_bytes = 0
    for file in folder.rglob("*"):
        with suppress(OSError):  # A daemon may be at work there.
            size_bytes += file.stat().st_size if file.is_file() else 0
    stores = {file.parent for file in folder.glob("*/undo-*")}
    projects = "1 project" if len(stores) == 1 else f"{len(stores)} projects"
    return CheckResult(
        CheckLevel.OK, "undo", f"{size_label(size_bytes)} for {projects}, in {folder}"
    )


def _keyring() -> CheckResult:
    import keyring  # Slow to import.

    backend = keyring.get_keyring()
    if backend.priority > 0:
        return CheckResult(CheckLevel.OK, "keyring", f"{backend.name}.")
    advice = "There is none. Keep keys in environment variables, or install one."
    return CheckResult(CheckLevel.WARNING, "keyring", advice)


async def _tray() -> CheckResult:
    """Only a Qt application can tell, and it aborts if it can't start, so a child is asked."""
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        return CheckResult(
            CheckLevel.WARNING, "tray", "There is no display. `ullage --print` needs none."
        )
    probe = await asyncio.create_subprocess_exec(
        *module_command("ullage.ui.setup.tray_probe"),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    try:
        answer, complaint = await asyncio.wait_for(probe.communicate(), _TRAY_TIMEOUT_S)
    except TimeoutError:
        probe.kill()
        await probe.wait()
        return CheckResult(CheckLevel.WARNING, "tray", "The desktop does not answer.")
    if probe.returncode:
        words = " ".join(complaint.decode(errors="replace").split())
        return CheckResult(CheckLevel.PROBLEM, "tray", f"The window can't open. Qt says: {words}")
    if answer.strip() == b"True":
        return CheckResult(CheckLevel.OK, "tray", "Available.")
    return CheckResult(
        CheckLevel.WARNING, "tray", "This desktop has none. Ullage works without it."
    )


async def _model(spec: specs.ModelSpec, config: Config, around: ModelServices) -> CheckResult:
    """Asks only for the server's list, so that a check costs no tokens."""

    def finding(level: CheckLevel, words: str) -> CheckResult:
        return CheckResult(level, "model", f"{spec.id}: {words}")

    place = host_of(spec.place)
    try:
        spec.check(config)
        if spec.table.gguf:
            server.check_gguf(await asyncio.to_thread(Path(spec.table.gguf).expanduser))
            return finding(CheckLevel.OK, spec.table.gguf)
        host = ProviderServer(spec.table, around)
        await host.update(cached=False)
        if host.failure:
            raise host.failure
    except UllageError as error:
        if error.code == ErrorCode.NOT_FOUND:
            return finding(
                CheckLevel.WARNING, f"{place} answers, but has no list of models to check."
            )
        return finding(CheckLevel.PROBLEM, _problem("model", error).words)
    listing = host.listing or ModelListing()
    if listing.find(spec.model):
        return finding(CheckLevel.OK, f"{place} lists it.")
    hint = suggest(spec.model, [model.id for model in listing.models])
    return finding(CheckLevel.WARNING, f"{place} answers, but does not list {spec.model}.{hint}")


def _problem(subject: str, error: UllageError) -> CheckResult:
    detail = " ".join(error.detail.split())
    return CheckResult(
        CheckLevel.PROBLEM, subject, error.message + (f" ({detail})" if detail else "")
    )
