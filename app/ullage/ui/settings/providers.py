"""The Providers section of Settings: where each key is kept, and signing in and out."""

import os
from collections.abc import Awaitable, Callable
from functools import partial

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.agent.api import Agent
from ullage.domain.errors import UllageError
from ullage.models.credentials import Credentials, plan_of, preset_of
from ullage.models.sign_in.session import SessionStore
from ullage.providers.addresses import host_of
from ullage.providers.presets import Preset
from ullage.settings.config_file import KeyPath
from ullage.settings.home import Home
from ullage.settings.keys import KEYRING_UNAVAILABLE, forget_key, keep_key, origin_of, stored_key
from ullage.settings.schema import ModelTable
from ullage.ui.app_state import AppState
from ullage.ui.background_job import BackgroundJob
from ullage.ui.overlay import Sheet, confirm
from ullage.ui.settings.config_sync import reload_config, save
from ullage.ui.settings.form import LiveGroup, SettingRow, group
from ullage.ui.settings.models import add_button
from ullage.ui.setup.sign_in_step import IN_THE_BROWSER, CopyLinkButton, load_sign_in
from ullage.ui.widgets import Button, ErrorLabel, Label
from ullage_daemon.protocol.records import record


@record
class _ProviderEntry:
    name: str
    base_url: str
    keys: frozenset[str | None]
    """These are its models' keys from config or environment. None means the keyring's."""
    plain: tuple[KeyPath, ...]
    """These are the places where config.toml holds a key as plain text."""
    plan: Preset | None
    has_command: bool


def providers_section(state: AppState, agent: Agent) -> QWidget:
    def draw(servers: list[_ProviderEntry]) -> QWidget:
        rows: list[SettingRow] = [
            _PlanRow(state, agent.home, each.plan) if each.plan else _ServerRow(state, each)
            for each in servers
        ]
        empty = SettingRow("No provider yet", "Sign in, use an API key, or connect to a server.")
        return group("In use", *rows or [empty], beside=add_button(state, "Add a provider…"))

    return LiveGroup(state, partial(_servers, agent), draw)


def _servers(agent: Agent) -> list[_ProviderEntry]:
    by_origin: dict[tuple[str, bool], dict[str, ModelTable]] = {}
    for spec in agent.catalog.specs().values():
        if spec.table.base_url and not spec.table.gguf:
            account = origin_of(spec.table.base_url), spec.in_plan
            by_origin.setdefault(account, {})[spec.id] = spec.table
    config, servers = agent.config, []
    for tables in by_origin.values():
        first = next(iter(tables.values()))
        shared = {table.model_provider for table in tables.values()}
        plain = [
            ("model", n, "api_key") for n, t in config.model.items() if t.api_key and n in tables
        ]
        plain += [
            ("model_providers", name, "api_key")
            for name, table in config.model_providers.items()
            if table.api_key and name in shared
        ]
        base_url, preset = first.base_url or "", preset_of(first)
        keys = frozenset(
            Credentials(table, os.environ).known_endpoint().key for table in tables.values()
        )
        name = preset.name if preset else first.model_provider or host_of(base_url)
        has_command = any(table.key_command for table in tables.values())
        servers.append(
            _ProviderEntry(name, base_url, keys, tuple(plain), plan_of(first), has_command)
        )
    return servers


class _PlanRow(SettingRow):
    def __init__(self, state: AppState, home: Home, plan: Preset) -> None:
        self._copy, self._sign = CopyLinkButton(), Button()
        self._usage = Button("Manage usage", "quiet")
        super().__init__(plan.name, "", self._copy, self._usage, self._sign)
        self._state, self._home, self._plan, self._job = state, home, plan, BackgroundJob(self)
        self._on_click: Callable[[], Awaitable[None]] = self._sign_in
        self._usage.clicked.connect(lambda: QDesktopServices.openUrl(QUrl(plan.plan_url or "")))
        self._sign.clicked.connect(lambda: self._job.start(self._on_click))
        self._sign.hide()
        self._job.failed.connect(self._fail)
        self._job.start(self._report)

    def _fail(self, error: UllageError) -> None:
        self.show_error(error.message)
        self._job.start(self._report)

    async def _report(self, outcome: str = "") -> None:
        session = await SessionStore(self._plan, self._home).stored()
        status = "Signed out."
        if session:
            status = f"Signed in as {session.email}." if session.email else "Signed in."
        self.set_description(outcome or status)
        self._copy.offer("")
        self._usage.show()
        self._sign.present("Sign out" if session else "Sign in")
        self._sign.show()
        self._on_click = self._sign_out if session else self._sign_in

    async def _sign_in(self) -> None:
        self.show_error("")
        await load_sign_in()
        from ullage.models.sign_in.flow import sign_in

        await self._finish(await sign_in(self._plan, self._home, self._show_url))

    async def _sign_out(self) -> None:
        self.show_error("")
        await load_sign_in()
        from ullage.models.sign_in.flow import sign_out

        await self._finish(await sign_out(self._plan, self._home))

    def _show_url(self, url: str) -> None:
        self.set_description(IN_THE_BROWSER)
        self._usage.hide()
        self._copy.offer(url)
        self._sign.present("Cancel")
        self._on_click = self._report

    async def _finish(self, outcome: str) -> None:
        await reload_config(self._state)
        await self._report(outcome)


class _ServerRow(SettingRow):
    def __init__(self, state: AppState, server: _ProviderEntry) -> None:
        self._move, self._forget = Button("Move to the keyring"), Button("Forget…", "quiet")
        self._change = Button("Set key…")
        super().__init__(server.name, "", self._forget, self._move, self._change)
        self._state, self._server, self._job = state, server, BackgroundJob(self)
        key, *others = server.keys
        self._job.failed.connect(lambda error: self.show_error(error.message))
        self._change.setAccessibleName(f"Set the key for {server.name}")
        self._change.clicked.connect(
            lambda: _KeySheet(self, state, server).saved.connect(self._look_up)
        )
        self._move.clicked.connect(
            lambda: self._job.start(partial(_move_to_keyring, state, server, key or ""))
        )
        self._forget.clicked.connect(self._ask_to_forget)
        self._forget.hide()
        self._move.setHidden(bool(others) or not server.plain)
        self._change.setHidden(bool(others or ((key or server.has_command) and not server.plain)))
        if others:
            self._show_status("Its models have different keys. Change them in config.toml.")
        elif server.plain:
            self._show_status("The key is plain text in config.toml.")
        elif key:
            self._show_status("The key comes from the environment.")
        elif server.has_command:
            self._show_status("The key comes from key_command in config.toml.")
        else:
            self._look_up()

    def _show_status(self, text: str) -> None:
        host = host_of(self._server.base_url)
        self.set_description(text if host == self._server.name else f"{host} · {text}")

    def _look_up(self) -> None:
        self._show_status("Looking in the keyring…")
        self._job.start(self._report)

    async def _report(self) -> None:
        is_kept = await stored_key(self._server.base_url) is not None
        self._show_status("The key is in the system keyring." if is_kept else "No key.")
        self._forget.setVisible(is_kept)

    def _ask_to_forget(self) -> None:
        question = f"Forget the key for {self._server.name}?"
        about = "It is removed from the system keyring, and can't be brought back."
        confirm(self, question, about, "Forget", lambda: self._job.start(self._forget_key))

    async def _forget_key(self) -> None:
        await forget_key(self._server.base_url)
        await reload_config(self._state)
        await self._report()


async def _move_to_keyring(state: AppState, server: _ProviderEntry, key: str) -> None:
    """Store the key in the keyring, and only then remove its plain text from config.toml."""
    await keep_key(server.base_url, key)
    changes: dict[KeyPath, object] = dict.fromkeys(server.plain)
    # Clear `env_key`, or a key in the environment would now be used instead.
    changes |= {(*keys[:-1], "env_key"): [] for keys in server.plain}
    await save(state, changes)


class _KeySheet(Sheet):
    saved = Signal()

    def __init__(self, owner: QWidget, state: AppState, server: _ProviderEntry) -> None:
        super().__init__(owner)
        self._state, self._server, self._job = state, server, BackgroundJob(self)
        self._key = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self._key.setAccessibleName("API key")
        self._error = ErrorLabel()
        self._save = Button("Save", "primary", on_click=lambda: self._job.start(self._store))
        self._key.returnPressed.connect(self._save.click)
        self._key.textChanged.connect(self._refresh)
        self._job.changed.connect(self._refresh)
        self._job.failed.connect(self._explain)
        about = f"It is kept in the system keyring, and sent only to {host_of(server.base_url)}."
        self.present(
            Label(f"Key for {server.name}", "heading", wrap=True),
            Label(about, "muted", wrap=True),
            self._key,
            self._error,
            self.button_row(self._save),
            focus=self._key,
        )
        self._refresh()

    def _refresh(self) -> None:
        self._save.setEnabled(bool(self._key.text().strip()) and not self._job.running)

    async def _store(self) -> None:
        await _move_to_keyring(self._state, self._server, self._key.text().strip())
        self.saved.emit()
        self.dismiss()

    def _explain(self, error: UllageError) -> None:
        ways = " Unlock it and try again, or put the key in a variable and name that as env_key."
        self._error.present(error.message + ways * (error.code == KEYRING_UNAVAILABLE))
