"""The MCP servers section of Settings: a row for each server, and the form that edits one."""

import os
import shlex
import sys
from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from ullage.agent.api import (
    Agent,
    config_sources,
    server_summary,
    server_tools,
    servers_cost,
    start_server,
)
from ullage.domain.errors import UllageError
from ullage.mcp.definition import target_of
from ullage.mcp.project import ProjectServer, ProjectServers
from ullage.mcp.server import ServerState
from ullage.settings.config_file import KeyPath
from ullage.settings.schema import McpServerTable
from ullage.ui.app_state import AppState
from ullage.ui.background_job import BackgroundJob
from ullage.ui.mcp.trust_sheet import review_trust, revoke_trust
from ullage.ui.overlay import FormSheet, confirm
from ullage.ui.settings.config_sync import save
from ullage.ui.settings.controls import Switch
from ullage.ui.settings.form import SettingRow, group
from ullage.ui.setup.import_step import ImportSheet
from ullage.ui.setup.step import LabelledField
from ullage.ui.theme.tokens import XS, M
from ullage.ui.widgets import (
    Button,
    ElidedLabel,
    ErrorLabel,
    Label,
    column,
    holder,
    icon_button,
    refill,
    row,
)

_EMPTY = "A server gives the model more tools, such as for an issue tracker or a browser."


_PLAIN_TEXT = "They are saved as plain text, so for a secret write ${NAME} and set that variable."


class ServerEditor(FormSheet):
    """The form that adds or changes a server. Config keys that it has no field for are kept."""

    def __init__(self, owner: QWidget, state: AppState, agent: Agent, name: str = "") -> None:
        super().__init__(owner, 560)
        self._state, self._agent, self._is_new = state, agent, not name
        self._table = table = agent.config.mcp_servers.get(name, McpServerTable())
        self._name = QLineEdit(name, placeholderText="github")
        self._name.setEnabled(not name)
        command = shlex.join([table.command, *table.args]) if table.command else ""
        self._target = QLineEdit(table.url or command)
        self._target.setPlaceholderText("npx -y some-server, or https://example.com/mcp")
        pairs = table.headers if table.url else table.env
        separator = ": " if table.url else "="
        self._pairs = QPlainTextEdit("\n".join(map(separator.join, pairs.items())))
        self._pairs.setTabChangesFocus(True)
        self._pairs.setFixedHeight(96)
        self._pairs_field = LabelledField("Variables", self._pairs)
        self._error_label = ErrorLabel()
        self._job = BackgroundJob(self)
        self._job.failed.connect(lambda error: self._error_label.present(error.message))
        submit = Button("Save", "primary")
        for signal in (submit.clicked, self._name.returnPressed, self._target.returnPressed):
            signal.connect(lambda: self._job.start(self._save))
        self._target.textChanged.connect(self._refresh)
        self._refresh()
        self.present(
            Label("Edit the MCP server" if name else "Add an MCP server", "heading"),
            LabelledField("Name", self._name),
            LabelledField("Command or address", self._target),
            self._pairs_field,
            self._error_label,
            self.button_row(submit),
            focus=self._target if name else self._name,
        )

    @property
    def _is_address(self) -> bool:
        line = self._target.text().strip()
        return line.lower().startswith(("http://", "https://")) or line == self._table.url

    def _refresh(self) -> None:
        self._pairs_field.rename("Headers" if self._is_address else "Variables")
        example = "Authorization: Bearer ${TOKEN}" if self._is_address else "API_KEY=${MY_KEY}"
        self._pairs.setPlaceholderText(example)
        self._pairs_field.hint(f"Optional, one to a line. {_PLAIN_TEXT}")

    async def _save(self) -> None:
        name, line = self._name.text().strip(), self._target.text().strip()
        if not name or not line:
            raise _error("Give the server a name, and a command or an address.")
        if self._is_new and name in self._agent.config.mcp_servers:
            raise _error(f"There is a server named {name} already. Choose another name.")
        values: dict[str, object] = dict.fromkeys(("command", "args", "env", "url", "headers"))
        text = self._pairs.toPlainText()
        if self._is_address:
            values |= {"url": line, "headers": _pairs(text, ":") or None}
        else:
            command, *args = _words(line)
            env = _pairs(text, "=") if self._pairs.document().isModified() else self._table.env
            values |= {"command": command, "args": args or None, "env": env or None}
        changes: dict[KeyPath, object] = {("mcp_servers", name, k): v for k, v in values.items()}
        await save(self._state, changes)
        self.dismiss()


def _words(line: str) -> list[str]:
    # On Windows a backslash separates folders, and escapes nothing.
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if sys.platform == "win32" else "\\"
    try:
        return list(words)
    except ValueError as error:
        raise _error(f"The command can't be read: {str(error).lower()}.") from error


def _pairs(text: str, separator: str) -> Mapping[str, str]:
    parts = [line.partition(separator) for line in text.splitlines() if line.strip()]
    if not all(name.strip() and found for name, found, _ in parts):
        raise _error(f"Each line needs a name, then “{separator}”, then a value.")
    return {name.strip(): value.strip() for name, _, value in parts}


def _error(message: str) -> UllageError:
    return UllageError("bad_server", message)


class ServerRow(SettingRow):
    def __init__(self, state: AppState, agent: Agent, member: ProjectServer) -> None:
        self._name = name = member.definition.name
        self._review, self._sign_in = Button("Review…"), Button("Sign in")
        self._restart = icon_button(
            "retry",
            f"Restart {name}",
            lambda: state.tasks.spawn(self._start(sign_in=False)),
            "Restart",
        )
        edit = icon_button(
            "edit", f"Edit {name}", lambda: ServerEditor(self, state, agent, name), "Edit"
        )
        remove = icon_button("close", f"Remove {name}", lambda: self._ask_to_remove(), "Remove")
        self._switch = Switch(f"Use {name}")
        super().__init__(
            name, "", self._review, self._sign_in, self._restart, edit, remove, self._switch
        )
        self._state, self._agent, self._member = state, agent, member
        for control in (edit, remove, self._switch):
            control.setHidden(member.definition.from_project)
        self._target, self._errors = ElidedLabel(kind="caption"), Label(kind="danger", wrap=True)
        self._errors.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._errors.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._errors.setMinimumWidth(1)
        self._tools_toggle = Button(kind="quiet")
        self._tools_toggle.setCheckable(True)
        self._tools, self._listed = column(spacing=XS), list[tuple[str, str]]()
        self.body.setSpacing(XS)
        self.body.addLayout(
            column(
                self._target, self._errors, row(self._tools_toggle, None), self._tools, spacing=XS
            )
        )
        self._review.setAccessibleName(f"Review {name}")
        self._sign_in.setAccessibleName(f"Sign in to {name}")
        self._review.clicked.connect(lambda: state.tasks.spawn(review_trust(self.window(), state)))
        self._sign_in.clicked.connect(lambda: state.tasks.spawn(self._start(sign_in=True)))
        self._switch.clicked.connect(
            lambda on: self._save({("mcp_servers", name, "enabled"): None if on else False})
        )
        self._tools_toggle.toggled.connect(self._list_tools)

    def present(self, member: ProjectServer) -> None:
        self._member, table = member, member.definition.table
        state = member.server.state if member.server else None
        self.set_description(server_summary(member))
        self._target.setText(target_of(table))
        self._errors.present("\n".join(member.problems))
        self._switch.setChecked(table.enabled)
        self._restart.setVisible(state is not None)
        self._sign_in.setVisible(state is ServerState.SIGNED_OUT)
        self._review.setVisible(member.definition.from_project and table.enabled and not state)
        self._tools_toggle.setVisible(bool(member.tools))
        self._list_tools()

    def _list_tools(self) -> None:
        is_open = self._tools_toggle.isChecked()
        self._tools_toggle.present("Tools", "chevron-down" if is_open else "chevron-right")
        self._tools_toggle.setAccessibleName(f"Tools of {self._name}")
        if (lines := server_tools(self._member) if is_open else []) != self._listed:
            self._listed = lines
            refill(self._tools, (_tool(*line) for line in lines))

    async def _start(self, *, sign_in: bool) -> None:
        agent, conversation, name = self._agent, self._state.conversation, self._name
        # Read afresh, so that what starts is still what was trusted.
        servers = await conversation.files.mcp_servers() if conversation else None
        start_server(servers or agent.mcp.project(""), name, sign_in=sign_in)

    def _ask_to_remove(self) -> None:
        remove = partial(self._save, {("mcp_servers", self._name): None})
        about = "It is stopped, and its table is taken out of config.toml."
        confirm(self, f"Remove {self._name}?", about, "Remove", remove)

    def _save(self, changes: dict[tuple[str, ...], object]) -> None:
        self._state.tasks.spawn(save(self._state, changes))


def _tool(name: str, about: str) -> QWidget:
    return holder(column(ElidedLabel(name), ElidedLabel(about, "caption"), spacing=0))


class McpSection(QWidget):
    """Lists the user's own servers, and those of the project in front."""

    def __init__(self, state: AppState, agent: Agent) -> None:
        super().__init__()
        self._state, self._agent = state, agent
        self._rows: dict[tuple[str, bool], ServerRow] | None = None
        sources = config_sources(os.environ)
        agents = sources[0].name if len(sources) == 1 else "other agents"
        add, import_button = Button("Add a server…", icon="plus"), Button(f"Import from {agents}…")
        self._revoke = Button("Stop trusting this project")
        self._list, self._note = column(), Label(kind="caption", wrap=True)
        self._note.setMinimumWidth(1)
        listed = column(row(Label("Your servers", "strong"), None, import_button, add), self._list)
        self.setLayout(column(listed, self._note, row(self._revoke, None), spacing=M))
        add.clicked.connect(lambda: ServerEditor(self, state, agent))
        self._revoke.clicked.connect(lambda: state.tasks.spawn(revoke_trust(state)))
        import_button.clicked.connect(lambda: ImportSheet(self, state, agent.home, sources))
        import_button.setHidden(not sources)
        state.watch(self._refresh, state.servers_changed, state.configured, state.occupancy_changed)
        if state.conversation:
            state.tasks.spawn(state.conversation.files.mcp_servers())
        self._refresh()

    @property
    def _servers(self) -> ProjectServers:
        conversation = self._state.conversation
        return self._agent.mcp.project(conversation.workspace if conversation else "")

    def _refresh(self) -> None:
        state, servers = self._state, self._servers
        members = {(m.definition.name, m.definition.from_project): m for m in servers.members}
        if self._rows is None or self._rows.keys() != members.keys():
            self._rows = {key: ServerRow(state, self._agent, each) for key, each in members.items()}
            rows: list[QWidget] = [*self._rows.values()] or [SettingRow("No servers yet", _EMPTY)]
            refill(self._list, [group("", *rows)])
        for key, member in members.items():
            self._rows[key].present(member)
        occupancy = state.conversation.occupancy if state.conversation else None
        cost = servers_cost(servers, occupancy.window.tokens) if occupancy else ""
        self._note.present("\n".join([*servers.problems, cost]).strip())
        self._revoke.setVisible(servers.has_trust)
