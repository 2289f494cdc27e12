"""The form for a limit on spend and a check, and the composer's button that opens it."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QComboBox, QGridLayout, QLineEdit, QStyledItemDelegate, QWidget

from ullage.domain.amounts import parse_dollars
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.window import parse_tokens
from ullage.ui.actions import add_action
from ullage.ui.app_state import AppState
from ullage.ui.overlay import FormSheet
from ullage.ui.theme.tokens import M, S
from ullage.ui.widgets import Button, ErrorLabel, Label, Part, plain_tip, row
from ullage.ui.wording import money_text

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.events import StopConditions

_ABOUT = (
    "Work pauses before a request could take this conversation and its sub-agents past the limit. "
    "With a check, each turn goes on until that command passes, the limit is reached or the model "
    "stops making progress."
)


def drop_down(name: str, options: dict[str, str], chosen: str) -> QComboBox:
    """Make a list of `options`, which maps each value to the name that is shown for it."""
    box = QComboBox(maxVisibleItems=12, minimumContentsLength=7)
    box.setAccessibleName(name)
    box.setItemDelegate(QStyledItemDelegate(box))  # The usual one ignores the style sheet.
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for value, text in ({chosen: chosen} | options if chosen not in options else options).items():
        box.addItem(text, value)
    box.setCurrentIndex(box.findData(chosen))
    return box


def form(*lines: tuple[str, Part]) -> QGridLayout:
    """Lay out fields, each with its label at the left."""
    grid = QGridLayout()
    grid.setHorizontalSpacing(M)
    grid.setVerticalSpacing(S)
    grid.setColumnStretch(1, 1)
    for line, (label, field) in enumerate(lines):
        grid.addWidget(Label(label, "muted"), line, 0)
        grid.addLayout(row(field), line, 1)
    return grid


class StopConditionFields:
    def __init__(self, conditions: "StopConditions", when_empty: str) -> None:
        amount = conditions.max_cost or conditions.max_tokens
        text = money_text(amount) if amount else ""
        self.amount = QLineEdit(text, placeholderText=when_empty)
        self.amount.setAccessibleName("Limit")
        unit = "tokens" if conditions.max_tokens else "dollars"
        self.unit = drop_down("Unit", {"dollars": "dollars", "tokens": "tokens"}, unit)
        self.check = QLineEdit(conditions.check, placeholderText="Optional, such as pytest -q")
        self.check.setAccessibleName("Check")
        self.limit = row(self.amount, self.unit)

    def read(self) -> "StopConditions":
        from ullage.domain.events import StopConditions

        text, is_tokens = self.amount.text().strip(), self.unit.currentData() == "tokens"
        dollars = None if is_tokens else parse_dollars(text)
        tokens = parse_tokens(text) if is_tokens else None
        if text and not (dollars or tokens):
            example = "500000, 500k or 3m" if is_tokens else "5 or 0.50"
            raise SetupError("bad_number", f"The limit should be above zero, such as {example}.")
        return StopConditions(max_cost=dollars, max_tokens=tokens, check=self.check.text().strip())


class StopConditionsSheet(FormSheet):
    def __init__(
        self, owner: QWidget, state: AppState, conversation: "Conversation", *, resumes: bool
    ) -> None:
        super().__init__(owner)
        self._state, self._conversation, self._resumes = state, conversation, resumes
        self._fields = fields = StopConditionFields(conversation.stop_conditions, "No limit")
        self._error = ErrorLabel()
        for field in (fields.amount, fields.check):
            field.returnPressed.connect(self._submit)
        save = Button("Save and resume" if resumes else "Save", "primary", on_click=self._submit)
        self.present(
            Label("Limit and check", "heading"),
            Label(_ABOUT, "muted", wrap=True),
            form(("Limit in all", fields.limit), ("Check", fields.check)),
            self._error,
            self.button_row(save),
            focus=fields.amount,
        )
        fields.amount.selectAll()

    def _submit(self) -> None:
        try:
            conditions = self._fields.read()
        except UllageError as error:
            self._error.present(error.message)
        else:
            self.dismiss()
            self._state.tasks.spawn(_save(self._conversation, conditions, resumes=self._resumes))


async def _save(
    conversation: "Conversation", conditions: "StopConditions", *, resumes: bool
) -> None:
    await conversation.set_stop_conditions(**conditions.model_dump(exclude={"type"}))
    if resumes:
        await conversation.retry()


class StopConditionsButton(Button):
    """It is only an icon until the conversation has a limit or a check."""

    def __init__(self, state: AppState) -> None:
        super().__init__(kind="quiet", on_click=self._open)
        self._state = state
        state.watch(self._refresh, state.stop_conditions_changed)
        self.hide()

    def add_menu_action(self) -> None:
        add_action(self, "Conversation", "Limit and check…", self._open)

    def _refresh(self) -> None:
        conversation = self._state.conversation
        self.setVisible(conversation is not None)
        if conversation:
            from ullage.usage.labels import limit_label  # It imports the settings, which is slow.

            conditions = conversation.stop_conditions
            limit = limit_label(conditions)
            self.present(", ".join(filter(None, [limit, conditions.check and "check"])), "flag")
            details = ", ".join(filter(None, [limit, conditions.check])) or "none"
            self.setAccessibleName(f"Limit and check: {details}")
            self.setToolTip(plain_tip(self.accessibleName()))

    def _open(self) -> None:
        if conversation := self._state.conversation:
            StopConditionsSheet(self, self._state, conversation, resumes=False)
