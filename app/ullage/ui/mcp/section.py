"""The MCP servers section of Settings."""

import os

from PySide6.QtWidgets import QWidget

from ullage.agent.api import (
    Agent,
    grok_config,
    servers_cost,
)
from ullage.mcp.project import ProjectServers
from ullage.ui.app_state import AppState
from ullage.ui.mcp.editor import ServerEditor
from ullage.ui.mcp.server_row import ServerRow
from ullage.ui.settings.rows import SettingRow, group
from ullage.ui.setup.import_step import ImportSheet
from ullage.ui.theme.tokens import M
from ullage.ui.widgets import Button, Label, column, refill, row

_EMPTY = "A server gives the model more tools, such as for an issue tracker or a browser."


class McpSection(QWidget):
    """The user's own servers, and those of the project in front."""

    def __init__(self, state: AppState, agent: Agent) -> None:
        super().__init__()
        self._state, self._agent = state, agent
        self._rows: dict[tuple[str, bool], ServerRow] | None = None
        add, bring = Button("Add a server…", icon="plus"), Button("Import from Grok Build…")
        self._revoke = Button("Stop trusting this project")
        self._list, self._note = column(), Label(kind="caption", wrap=True)
        self._note.setMinimumWidth(1)
        listed = column(row(Label("Your servers", "strong"), None, bring, add), self._list)
        self.setLayout(column(listed, self._note, row(self._revoke, None), spacing=M))
        add.clicked.connect(lambda: ServerEditor(self, state, agent))
        self._revoke.clicked.connect(lambda: state.tasks.spawn(self._servers.revoke()))
        if source := grok_config(os.environ):
            bring.clicked.connect(lambda: ImportSheet(self, state, agent.home, source))
        bring.setHidden(source is None)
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
        self._note.setText("\n".join([*servers.problems, cost]).strip())
        self._note.setVisible(bool(self._note.text()))
        self._revoke.setVisible(servers.has_trust)
