"""The form that sets the budgets, in config.toml."""

from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QWidget

from ullage.agent.api import Agent, Conversation
from ullage.domain.amounts import parse_dollars
from ullage.domain.errors import UllageError
from ullage.domain.window import parse_tokens
from ullage.ui.app_state import AppState
from ullage.ui.overlay import FormSheet
from ullage.ui.settings.config_sync import save
from ullage.ui.theme.tokens import M, S
from ullage.ui.widgets import Button, ErrorLabel, Label
from ullage.ui.wording import decimal_text

ABOUT_BUDGETS = (
    "Work pauses before a request could pass a limit, and waits for you to resume it. "
    "Tokens are output, plus input that was not read from a cache."
)
PERIODS = {"each turn": "", "each day": "_per_user", "in any 7 days": "_per_user_7d"}
_NOTICE = "daily_cost_notice"


class BudgetSheet(FormSheet):
    def __init__(
        self,
        owner: QWidget,
        state: AppState,
        agent: Agent,
        key: str | None = None,
        paused: Conversation | None = None,
    ) -> None:
        """The caret starts in the field for `key`, a setting under `[budget]`.

        Saving resumes `paused`, and no other conversation.
        """
        super().__init__(owner)
        self._state, self._budget = state, agent.config.budget
        self._paused = paused
        self._fields: dict[str, QLineEdit] = {}
        grid = QGridLayout()
        grid.setHorizontalSpacing(M)
        grid.setVerticalSpacing(S)
        grid.addWidget(Label("Dollars", "caption"), 0, 1)
        grid.addWidget(Label("Tokens", "caption"), 0, 2)
        for line, (period, suffix) in enumerate(PERIODS.items(), 1):
            grid.addWidget(Label(f"Limit {period}"), line, 0)
            grid.addWidget(self._field(f"cost_budget{suffix}", f"Dollars {period}"), line, 1)
            grid.addWidget(self._field(f"token_budget{suffix}", f"Tokens {period}"), line, 2)
        grid.addWidget(Label("Warn each day at"), 4, 0)
        grid.addWidget(self._field(_NOTICE, "The daily warning", "Never"), 4, 1)
        self._auto_resume = QCheckBox("Resume by itself when a provider's quota is renewed")
        self._auto_resume.setChecked(self._budget.auto_resume)
        self._error = ErrorLabel()
        submit = Button("Save and resume" if paused else "Save", "primary", on_click=self._submit)
        first = self._fields.get(key or "", self._fields["cost_budget_per_user"])
        self.present(
            Label("Budgets", "heading"),
            Label(ABOUT_BUDGETS, "muted", wrap=True),
            grid,
            self._auto_resume,
            self._error,
            self.button_row(submit),
            focus=first,
        )
        first.selectAll()

    def _field(self, key: str, name: str, when_empty: str = "No limit") -> QLineEdit:
        value = getattr(self._budget, key)
        is_off = value is None or (key == _NOTICE and not value)
        text = "" if is_off else decimal_text(value)
        field = self._fields[key] = QLineEdit(text, placeholderText=when_empty)
        field.setAccessibleName(name)
        field.returnPressed.connect(self._submit)
        return field

    def _read(self, key: str) -> float | None:
        field = self._fields[key]
        if not (text := field.text().strip()):
            return 0.0 if key == _NOTICE else None
        is_tokens = key.startswith("token")
        value = 0 if text == "0" else parse_tokens(text) if is_tokens else parse_dollars(text)
        if value is None:
            field.setFocus()
            example = "500000, 500k or 3m" if is_tokens else "5 or 0.50"
            message = f"{field.accessibleName()} should be a number, such as {example}."
            raise UllageError("bad_number", message)
        return value

    def _submit(self) -> None:
        if self.isEnabled():
            self._state.tasks.spawn(self._save())

    async def _save(self) -> None:
        try:
            values: dict[str, object] = {key: self._read(key) for key in self._fields}
            values["auto_resume"] = self._auto_resume.isChecked()
            changed = {k: value for k, value in values.items() if value != getattr(self._budget, k)}
            self.setEnabled(False)
            await save(self._state, {("budget", key): value for key, value in changed.items()})
        except UllageError as error:
            self.setEnabled(True)
            self._error.present(error.message)
        else:
            self.dismiss()
            if self._paused:
                await self._paused.retry()
