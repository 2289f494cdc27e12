"""All that the palette can do just now."""

from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from ullage.ui.app_state import AppState
from ullage.ui.commands.menus import actions_by_menu, keys_of
from ullage.ui.conversations import open_conversation
from ullage.ui.settings.saving import save
from ullage.ui.wording import project_name

if TYPE_CHECKING:
    from ullage.agent.api import Agent, Conversation


@dataclass(frozen=True)
class PaletteItem:
    text: str
    icon: str
    act: Callable[[], object]
    note: str = ""


def offers(window: QWidget, state: AppState) -> Iterator[PaletteItem]:
    actions = [action for listed in actions_by_menu(window).values() for action in listed]
    # Cut, Paste and the like are seldom looked for here.
    actions.sort(key=lambda action: action.shortcutContext() is Qt.ShortcutContext.WidgetShortcut)
    for action in filter(QAction.isEnabled, actions):
        yield PaletteItem(action.text(), "chevron-right", action.trigger, keys_of(action))
    if state.agent and state.conversation:
        yield from _for_conversation(state, state.agent, state.conversation)
    if state.agent:
        yield from _settings(state, state.agent)
    for each in state.summaries:
        yield PaletteItem(
            each.title,
            "conversation",
            partial(_spawn, state, partial(open_conversation, state), each.id),
            project_name(each.workspace),
        )


def _for_conversation(
    state: AppState, agent: "Agent", front: "Conversation"
) -> Iterator[PaletteItem]:
    from ullage.ui.settings.descriptions import EFFORTS, MODE_NAMES

    for mode, name in MODE_NAMES.items():
        act = partial(front.set_mode, mode)
        yield _option(f"Mode: {name}", "shield", act, is_current=mode is front.mode)
    if spec := agent.catalog.specs().get(front.model_id or ""):
        for effort, name in EFFORTS.items():
            changes = agent.catalog.changes_for(spec, "reasoning_effort", effort)
            act = partial(_spawn, state, save, state, changes)
            is_current = effort == spec.table.reasoning_effort
            yield _option(f"Reasoning effort: {name}", "spark", act, is_current=is_current)
    for model in agent.catalog.models():
        act = partial(_spawn, state, front.switch_model, model.id)
        yield _option(f"Model: {model.name}", "spark", act, is_current=model.id == front.model_id)


def _settings(state: AppState, agent: "Agent") -> Iterator[PaletteItem]:
    from ullage.ui.settings.descriptions import THEMES
    from ullage.ui.settings.form import Setting
    from ullage.ui.settings.sections import SECTIONS

    for theme, name in THEMES.items():
        act = partial(_spawn, state, save, state, {("appearance", "theme"): theme})
        is_current = theme == agent.config.appearance.theme
        yield _option(f"Theme: {name}", "computer", act, is_current=is_current)
    for name, section in SECTIONS.items():
        go = partial(state.page_wanted.emit, f"settings/{name}")
        yield PaletteItem(f"Settings: {name}", section.icon, go)
        for rows in section.groups.values():
            titles = (each.title for each in rows if isinstance(each, Setting))
            yield from (
                PaletteItem(f"Settings: {title}", section.icon, go, name) for title in titles
            )


def _option(text: str, icon: str, act: Callable[[], object], *, is_current: bool) -> PaletteItem:
    return PaletteItem(text, "check" if is_current else icon, act, "current" * is_current)


def _spawn(
    state: AppState, work: Callable[..., Coroutine[Any, Any, object]], *arguments: Any
) -> None:
    state.tasks.spawn(work(*arguments))
