"""Bars above the composer: the plan's checklist, its approval, and the way out of a sub-agent."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QWidget

from ullage.ui.app_state import AppState
from ullage.ui.conversations import open_conversation
from ullage.ui.theme.icons import ICON_PX
from ullage.ui.theme.tokens import XS, M, S, keep_styled, scaled
from ullage.ui.widgets import Button, Card, ElidedLabel, Icon, Label, column, holder, plain_tip, row

if TYPE_CHECKING:
    from ullage.domain.conversations import Plan

_LINE_PX = 24

# The open checklist takes at most this share of the window's height.
_PERCENT_OF_WINDOW = 18


class Checklist(Card):
    def __init__(self, state: AppState) -> None:
        self._toggle = Button(kind="quiet")
        self._count = Label(kind="caption")
        self._current_step = ElidedLabel()
        self._steps = QScrollArea(widgetResizable=True)
        self._steps.setAccessibleName("Steps of the plan")
        self._steps.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._steps.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        heading = row(self._toggle, self._current_step, self._count)
        heading.setStretch(1, 1)
        heading.setContentsMargins(0, 0, S, 0)
        super().__init__(heading, self._steps, margin=XS)
        self.body.setSpacing(0)
        self._state = state
        self._plan: Plan | None = None
        self._is_open = False
        self._toggle.clicked.connect(self._toggle_open)
        state.watch(self._refresh, state.plan_changed)
        keep_styled(self, self._show)

    def _refresh(self) -> None:
        plan = self._state.conversation.plan if self._state.conversation else None
        if plan != self._plan:
            self._plan = plan
            self._show()

    def _toggle_open(self) -> None:
        self._is_open = not self._is_open
        self._show()

    def _show(self) -> None:
        self.setVisible(self._plan is not None)
        if (plan := self._plan) is None:
            return
        self._toggle.present("Plan", "chevron-down" if self._is_open else "chevron-right")
        self._toggle.setAccessibleName("Hide the plan" if self._is_open else "Show the plan")
        self._count.setText(f"{plan.done} of {len(plan.steps)} done")
        self._current_step.setText("" if self._is_open else "".join(plan.steps[plan.done :][:1]))
        self._steps.setVisible(self._is_open)
        if self._is_open:
            line_px = scaled(_LINE_PX)
            lines = (_line(step, i - plan.done, line_px) for i, step in enumerate(plan.steps))
            most_lines = max(2, self.window().height() * _PERCENT_OF_WINDOW // 100 // line_px)
            self._steps.setFixedHeight(line_px * min(len(plan.steps), most_lines))
            self._steps.setWidget(holder(column(*lines, spacing=0)))
            self._steps.verticalScrollBar().setValue((plan.done - 1) * line_px)


def _line(step: str, steps_ahead: int, height_px: int) -> QWidget:
    if steps_ahead < 0:
        state, mark, text = "Done", Icon("check", "accent"), ElidedLabel(step, "muted")
    elif steps_ahead == 0:
        state, mark, text = "Now", Icon("dot", "accent"), ElidedLabel(step, "strong")
    else:
        state, mark, text = "To do", Icon("ring", "faint"), ElidedLabel(step)
    layout = row(mark, text)
    layout.setContentsMargins(ICON_PX // 2, 0, S, 0)
    line = holder(layout)
    line.setFixedHeight(height_px)
    line.setAccessibleName(f"{state}: {step}")
    line.setToolTip(plain_tip(step))
    return line


class _ActionBar(Card):
    def __init__(self, state: AppState, button: Button, act: Callable[[], None]) -> None:
        self._message = Label(kind="muted", wrap=True)
        parts = row(self._message, button)
        parts.setStretch(0, 1)
        super().__init__(parts)
        self.body.setContentsMargins(M, S, S, S)
        self._state = state
        button.clicked.connect(lambda: act())
        self.hide()

    def _set_text(self, text: str) -> None:
        self._message.setText(text)
        self.setVisible(bool(text))


class PlanApproval(_ActionBar):
    def __init__(self, state: AppState) -> None:
        super().__init__(state, Button("Approve and start", "primary"), self._approve)
        state.watch(self._refresh, state.plan_changed, state.status_changed, state.mode_changed)

    def _refresh(self) -> None:
        conversation, text = self._state.conversation, ""
        if conversation and conversation.awaits_approval and not self._state.is_busy:
            text = f"Start on this plan in {conversation.working_mode} mode, or say what to change."
        self._set_text(text)

    def _approve(self) -> None:
        if conversation := self._state.conversation:
            self.hide()
            self._state.tasks.spawn(conversation.approve_plan())


class SubAgentBar(_ActionBar):
    def __init__(self, state: AppState) -> None:
        super().__init__(state, Button("Back to the conversation"), self._go_back)
        state.watch(self._refresh, state.status_changed)

    @property
    def _parent_id(self) -> str | None:
        return self._state.conversation.parent_id if self._state.conversation else None

    def _refresh(self) -> None:
        if not (parent_id := self._parent_id):
            self._set_text("")
        elif self._state.status_of(parent_id) == "waiting":
            self._set_text(
                "This is a sub-agent's work. A question waits for you in its conversation."
            )
        else:
            self._set_text("This is a sub-agent's work. Only its last message goes back.")

    def _go_back(self) -> None:
        if parent_id := self._parent_id:
            self._state.tasks.spawn(open_conversation(self._state, parent_id))
