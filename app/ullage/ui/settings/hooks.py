"""The Hooks section of Settings: a row for each hook, with its last result and its switch."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from ullage.agent.api import Agent, ProjectFiles
from ullage.domain.hooks import HookListing, HookStatus
from ullage.ui.app_state import AppState
from ullage.ui.banners import OUTSIDE_THE_SANDBOX
from ullage.ui.mcp.trust_sheet import review_trust, revoke_trust
from ullage.ui.settings.controls import Switch
from ullage.ui.settings.form import SettingRow, group
from ullage.ui.theme.tokens import XL, XS, mono_font
from ullage.ui.widgets import Button, Label, column, refill, row

ABOUT_HOOKS = (
    "Commands that run at points of a conversation, such as before each tool call. They are read "
    "from the files of Claude Code, Codex and Grok Build, and run in the sandbox."
)
_EMPTY = "Declare one in hooks.json beside config.toml, or in a project's .ullage/hooks.json."


class HookRow(SettingRow):
    def __init__(self, state: AppState, files: ProjectFiles, status: HookStatus) -> None:
        self._status, name = status, f"{status.trigger} hook {status.command[:80]}"
        self._review = Button("Review…")
        self._switch = Switch(f"Use the {name}")
        super().__init__(status.trigger, "", self._review, self._switch)
        command = Label(status.command, wrap=True)
        command.setFont(mono_font())
        self._result, self._failure = (
            Label(kind="caption", wrap=True),
            Label(kind="danger", wrap=True),
        )
        for label in (command, self._result, self._failure):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            label.setMinimumWidth(1)
        self._sandbox = Button()
        self.body.setSpacing(XS)
        self.body.addLayout(
            column(command, self._result, self._failure, row(self._sandbox, None), spacing=XS)
        )
        self._name = name
        self._review.setAccessibleName(f"Review the {name}")
        spawn, key = state.tasks.spawn, status.key
        self._review.clicked.connect(lambda: spawn(review_trust(self.window(), state)))
        self._switch.clicked.connect(lambda is_on: spawn(files.switch_hook(key, is_on)))
        self._sandbox.clicked.connect(
            lambda: spawn(files.unsandbox_hook(key, not self._status.is_unsandboxed))
        )

    def present(self, status: HookStatus) -> None:
        self._status = status
        self.set_description(status.source + " · outside the sandbox" * status.is_unsandboxed)
        has_failed = status.is_blocked or status.has_failed
        self._result.present("" if has_failed else status.summary)
        self._failure.present(status.summary if has_failed else "")
        self._switch.setChecked(status.is_on)
        self._review.setVisible(status.awaits_trust)
        action = "Return to the sandbox" if status.is_unsandboxed else "Run outside the sandbox"
        self._sandbox.setText(action)
        self._sandbox.setAccessibleName(f"{action}: the {self._name}")
        self._sandbox.setToolTip("" if status.is_unsandboxed else OUTSIDE_THE_SANDBOX)
        # The sandbox can't always tell that it was the cause of a failure.
        self._sandbox.setVisible(status.is_unsandboxed or has_failed)


class HooksSection(QWidget):
    """Lists the user's own hooks, and those of the project in front."""

    def __init__(self, state: AppState, agent: Agent) -> None:
        super().__init__()
        self._state = state
        self._files = state.conversation.files if state.conversation else None
        self._rows: dict[str, HookRow] | None = None
        self._list, self._problems = column(spacing=XL), Label(kind="caption", wrap=True)
        self._problems.setMinimumWidth(1)
        self._revoke = Button("Stop trusting this project")
        self._revoke.clicked.connect(lambda: state.tasks.spawn(revoke_trust(state)))
        self.setLayout(column(self._list, self._problems, row(self._revoke, None), spacing=XL))
        state.watch(self._refresh, state.project_changed)
        if self._files:
            state.tasks.spawn(self._files.load_hooks())
        self._refresh()

    def _refresh(self) -> None:
        files = self._files
        listing = files.hooks if files else HookListing()
        statuses = {status.key: status for status in listing.statuses}
        if self._rows is None or self._rows.keys() != statuses.keys():
            self._rows = {k: HookRow(self._state, files, s) for k, s in statuses.items() if files}
            groups = []
            for title, from_project in (("Your hooks", False), ("This project's hooks", True)):
                if rows := [
                    r for k, r in self._rows.items() if statuses[k].from_project is from_project
                ]:
                    groups.append(group(title, *rows))
            empty = ("No hooks yet", _EMPTY) if files else ("Open a project to see its hooks",)
            refill(self._list, groups or [group("", SettingRow(*empty))])
        for key, status in statuses.items():
            self._rows[key].present(status)
        self._problems.present("\n".join(listing.problems))
        self._revoke.setVisible(listing.has_trust)
