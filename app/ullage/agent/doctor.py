"""Checks everything that Ullage relies on, and says what to do about each problem."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from enum import StrEnum, auto
from functools import partial
from pathlib import Path

from ullage.domain.errors import UllageError
from ullage.domain.text import printable
from ullage.executor.client import temporary_executor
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
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.workspace import InitializeResult

_TRAY_TIMEOUT_S = 15


class CheckLevel(StrEnum):
    OK = auto()
    WARNING = auto()
    """Ullage works, with less."""
    PROBLEM = auto()


@record
class CheckResult:
    level: CheckLevel
    subject: str
    message: str

    @property
    def line(self) -> str:
        return printable(f"{self.level:<8} {self.subject:<10} {self.message}\n")


_ok = partial(CheckResult, CheckLevel.OK)
_warning = partial(CheckResult, CheckLevel.WARNING)
_problem = partial(CheckResult, CheckLevel.PROBLEM)


def run_checks(*, fix: bool = False, channel: str = CHANNEL) -> AsyncIterator[CheckResult]:
    """Yield each result as it is found. Only with `fix` is anything changed or fetched."""
    return _Doctor(Home.find(), fix, channel).findings()


@record
class _Doctor:
    home: Home
    fix: bool
    channel: str

    async def findings(self) -> AsyncIterator[CheckResult]:
        config = None
        try:
            loaded = load_config(self.home.config_file)
        except UllageError as error:
            yield _problem("config", error.message)
        else:
            config = loaded.config
            yield _ok("config", str(self.home.config_file))
            for notice in loaded.notices:
                yield _warning("config", notice)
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
            daemon_info = await _daemon_info(self.home)
        except UllageError as error:
            return [_from_error("daemon", error)]
        reason = daemon_info.no_sandbox_reason
        return [
            await self._program("ripgrep", "The model can't search", daemon_info.has_ripgrep),
            _warning("sandbox", reason) if reason else _ok("sandbox", "Available."),
        ]

    async def _program(self, package: str, loss: str, is_there: bool) -> CheckResult:
        if is_there:
            return _ok(package, "Installed.")
        if not self.fix:
            advice = f"{loss} without it. Run `ullage doctor --fix` to fetch it."
            return _problem(package, advice)
        try:
            plan = await plan_fetch(self.home, package, channel=self.channel)
            sys.stderr.write(f"Fetching {package}, {size_label(plan.download_bytes)}…\n")
            await fetch_program(self.home, plan)
        except UllageError as error:
            return _from_error(package, error)
        return _ok(package, f"Fetched into {self.home.programs_dir / package}.")

    async def _models(self, config: Config) -> list[CheckResult]:
        """Check each configured model, and the first model of each other provider with a key."""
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
            return [_problem("model", "None is set up. Run `ullage` to choose one.")]
        services = ModelServices(self.home, os.environ, None, time.time, config.budget)
        findings = await asyncio.gather(*(_model(spec, config, services) for spec in chosen))
        await services.close()
        if default and default not in offered:
            message = f"The default, {default}, has no table.{suggest(default, list(offered))}"
            findings.append(_warning("model", message))
        if any(spec.table.gguf for spec in chosen):
            is_there = server.find_server(self.home) is not None
            findings.append(await self._program(server.PACKAGE, "A model file can't run", is_there))
        return findings


async def _daemon_info(home: Home) -> InitializeResult:
    with tempfile.TemporaryDirectory() as folder:
        async with temporary_executor(folder, home) as executor:
            return await executor.initialize()


def _undo_stores(home: Home) -> CheckResult:
    folder = home.data_dir / "workspaces"
    size_bytes = 0
    for file in folder.rglob("*"):
        with suppress(OSError):  # A daemon may be at work there.
            size_bytes += file.stat().st_size if file.is_file() else 0
    stores = {file.parent for file in folder.glob("*/undo-*")}
    projects = "1 project" if len(stores) == 1 else f"{len(stores)} projects"
    return _ok("undo", f"{size_label(size_bytes)} for {projects}, in {folder}")


def _keyring() -> CheckResult:
    import keyring  # Slow to import.

    backend = keyring.get_keyring()
    if backend.priority > 0:
        return _ok("keyring", f"{backend.name}.")
    advice = "There is none. Keep keys in environment variables, or install one."
    return _warning("keyring", advice)


async def _tray() -> CheckResult:
    """Check for a tray in a child process, since Qt is needed and aborts if it can't start."""
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        return _warning("tray", "There is no display. `ullage --print` needs none.")
    probe = await asyncio.create_subprocess_exec(
        *module_command("ullage.ui.setup.tray_probe"),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    try:
        answer, stderr = await asyncio.wait_for(probe.communicate(), _TRAY_TIMEOUT_S)
    except TimeoutError:
        probe.kill()
        await probe.wait()
        return _warning("tray", "The desktop does not answer.")
    if probe.returncode:
        message = " ".join(stderr.decode(errors="replace").split())
        return _problem("tray", f"The window can't open. Qt says: {message}")
    if answer.strip() == b"True":
        return _ok("tray", "Available.")
    return _warning("tray", "This desktop has none. Ullage works without it.")


async def _model(spec: specs.ModelSpec, config: Config, services: ModelServices) -> CheckResult:
    """Check a model against its server's list, which costs no tokens."""

    def finding(level: CheckLevel, message: str) -> CheckResult:
        return CheckResult(level, "model", f"{spec.id}: {message}")

    place = host_of(spec.place)
    try:
        spec.check(config)
        if spec.table.gguf:
            server.check_gguf(await asyncio.to_thread(Path(spec.table.gguf).expanduser))
            return finding(CheckLevel.OK, spec.table.gguf)
        host = ProviderServer(spec.table, services)
        await host.update(cached=False)
        if host.failure:
            raise host.failure
    except UllageError as error:
        if error.code == ErrorCode.NOT_FOUND:
            return finding(
                CheckLevel.WARNING, f"{place} answers, but has no list of models to check."
            )
        return finding(CheckLevel.PROBLEM, _from_error("model", error).message)
    listing = host.listing or ModelListing()
    if listing.find(spec.model):
        return finding(CheckLevel.OK, f"{place} lists it.")
    hint = suggest(spec.model, [model.id for model in listing.models])
    return finding(CheckLevel.WARNING, f"{place} answers, but does not list {spec.model}.{hint}")


def _from_error(subject: str, error: UllageError) -> CheckResult:
    detail = " ".join(error.detail.split())
    return _problem(subject, error.message + (f" ({detail})" if detail else ""))
