"""One server in Settings: its state, its errors and its tools, and what can be done with it."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from ullage.agent.api import Agent, server_summary, server_tools, start_server
from ullage.mcp.definition import target_of
from ullage.mcp.project import ProjectServer
from ullage.mcp.server import ServerState
from ullage.ui.app_state import AppState
from ullage.ui.mcp.editor import ServerEditor
from ullage.ui.mcp.trust_sheet import review_trust
from ullage.ui.overlay import confirm
from ullage.ui.settings.rows import SettingRow
from ullage.ui.settings.saving import save
from ullage.ui.settings.switch import Switch
from ullage.ui.theme.tokens import XS
from ullage.ui.widgets import Button, ElidedLabel, Label, column, holder, refill, row


class ServerRow(SettingRow):
    def __init__(self, state: AppState, agent: Agent, member: ProjectServer) -> None:
        self._name = name = member.definition.name
        self._review, self._sign_in = Button("Review…"), Button("Sign in")
        self._restart = _icon_button("retry", f"Restart {name}")
        edit, remove = _icon_button("edit", f"Edit {name}"), _icon_button("close", f"Remove {name}")
        self._switch = Switch(f"Use {name}")
        super().__init__(
            name, "", self._review, self._sign_in, self._restart, edit, remove, self._switch
        )
        self._state, self._agent, self._member = state, agent, member
        for control in (edit, remove, self._switch):
            control.setHidden(member.definition.from_project)
        self._target, self._troubles = ElidedLabel(kind="caption"), Label(kind="danger", wrap=True)
        self._troubles.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._troubles.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._troubles.setMinimumWidth(1)
        self._unfold = Button(kind="quiet")
        self._unfold.setCheckable(True)
        self._tools, self._listed = column(spacing=XS), list[tuple[str, str]]()
        self.body.setSpacing(XS)
        self.body.addLayout(
            column(self._target, self._troubles, row(self._unfold, None), self._tools, spacing=XS)
        )
        self._review.setAccessibleName(f"Review {name}")
        self._sign_in.setAccessibleName(f"Sign in to {name}")
        self._review.clicked.connect(lambda: state.tasks.spawn(review_trust(self.window(), state)))
        self._sign_in.clicked.connect(lambda: state.tasks.spawn(self._start(sign_in=True)))
        self._restart.clicked.connect(lambda: state.tasks.spawn(self._start(sign_in=False)))
        edit.clicked.connect(lambda: ServerEditor(self, state, agent, name))
        remove.clicked.connect(self._ask_to_remove)
        self._switch.clicked.connect(
            lambda on: self._save({("mcp_servers", name, "enabled"): None if on else False})
        )
        self._unfold.toggled.connect(self._list_tools)

    def present(self, member: ProjectServer) -> None:
        self._member, table = member, member.definition.table
        state = member.server.state if member.server else None
        self.explain(server_summary(member))
        self._target.setText(target_of(table))
        self._troubles.setText("\n".join(member.troubles))
        self._troubles.setVisible(bool(member.troubles))
        self._switch.setChecked(table.enabled)
        self._restart.setVisible(state is not None)
        self._sign_in.setVisible(state is ServerState.SIGNED_OUT)
        self._review.setVisible(member.definition.from_project and table.enabled and not state)
        self._unfold.setVisible(bool(member.tools))
        self._list_tools()

    def _list_tools(self) -> None:
        is_open = self._unfold.isChecked()
        self._unfold.present("Tools", "chevron-down" if is_open else "chevron-right")
        self._unfold.setAccessibleName(f"Tools of {self._name}")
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
        confirm(
            self,
            f"Remove {self._name}?",
            "It is stopped, and its table is taken out of config.toml.",
            "Remove",
            remove,
        )

    def _save(self, changes: dict[tuple[str, ...], object]) -> None:
        self._state.tasks.spawn(save(self._state, changes))


def _icon_button(icon: str, name: str) -> Button:
    button = Button(kind="quiet", icon=icon)
    button.setAccessibleName(name)
    button.setToolTip(name.partition(" ")[0])
    return button


def _tool(name: str, about: str) -> QWidget:
    return holder(column(ElidedLabel(name), ElidedLabel(about, "caption"), spacing=0))
