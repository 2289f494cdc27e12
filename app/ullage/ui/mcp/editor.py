"""The form that adds a server to config.toml, or changes one."""

import shlex
import sys
from collections.abc import Mapping

from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from ullage.agent.api import Agent
from ullage.domain.errors import UllageError
from ullage.settings.config_file import KeyPath
from ullage.settings.schema import McpServerTable
from ullage.ui.app_state import AppState
from ullage.ui.overlay import Sheet
from ullage.ui.settings.saving import save
from ullage.ui.setup.job import BackgroundJob
from ullage.ui.setup.step import LabelledField
from ullage.ui.widgets import Button, ErrorLabel, Label

_PLAIN_TEXT = "They are saved as plain text, so for a secret write ${NAME} and set that variable."


class ServerEditor(Sheet):
    """Keys that it has no field for stay as they are."""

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
        self._mistake = ErrorLabel()
        self._job = BackgroundJob(self)
        self._job.failed.connect(lambda error: self._mistake.present(error.message))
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
            self._mistake,
            self.button_row(submit),
            focus=self._target if name else self._name,
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A stray click must not throw an edit away."""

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
            raise _mistake("Give the server a name, and a command or an address.")
        if self._is_new and name in self._agent.config.mcp_servers:
            raise _mistake(f"There is a server named {name} already. Choose another name.")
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
        raise _mistake(f"The command can't be read: {str(error).lower()}.") from error


def _pairs(text: str, separator: str) -> Mapping[str, str]:
    parts = [line.partition(separator) for line in text.splitlines() if line.strip()]
    if not all(name.strip() and found for name, found, _ in parts):
        raise _mistake(f"Each line needs a name, then “{separator}”, then a value.")
    return {name.strip(): value.strip() for name, _, value in parts}


def _mistake(message: str) -> UllageError:
    return UllageError("bad_server", message)
