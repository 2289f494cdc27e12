"""The Models section of Settings: the list of models, and each one's form."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Agent
from ullage.domain.effort import EFFORTS
from ullage.models.specs import ModelSpec
from ullage.providers.addresses import host_of
from ullage.settings.config_file import KeyPath
from ullage.settings.schema import Config
from ullage.ui.app_state import AppState
from ullage.ui.overlay import confirm
from ullage.ui.settings.config_sync import save
from ullage.ui.settings.descriptions import DEFAULT_MODEL, model_settings
from ullage.ui.settings.form import LiveGroup, Setting, SettingField, SettingRow, form, group
from ullage.ui.theme.tokens import XL
from ullage.ui.widgets import Button, column, holder

ADD_MODEL = "settings/Models/"
"""This page adds a model. With a model's id after it, the page edits that model."""


def models_section(state: AppState, agent: Agent) -> QWidget:
    def listed() -> list[tuple[str, str, str]]:
        specs, default_id = agent.catalog.specs(), agent.catalog.default_id
        return [
            (
                m.id,
                m.name,
                _model_caption(specs[m.id], m.window.tokens, is_default=m.id == default_id),
            )
            for m in agent.catalog.models()
            if m.id in agent.config.model or m.id in (default_id, _model_in_front(state))
        ]

    def draw(models: list[tuple[str, str, str]]) -> QWidget:
        rows = [_model_row(state, *model) for model in models]
        empty = SettingRow("No model yet", "Add one to start working.")
        return group("Your models", *rows or [empty], beside=add_button(state, "Add a model…"))

    parts = form(state, agent, DEFAULT_MODEL), LiveGroup(state, listed, draw)
    return holder(column(*parts, spacing=XL))


def add_button(state: AppState, text: str) -> Button:
    return Button(text, icon="plus", on_click=lambda: state.page_wanted.emit(ADD_MODEL))


def model_form(state: AppState, agent: Agent, spec: ModelSpec) -> QWidget:
    def remove_model() -> None:
        state.tasks.spawn(_remove(state, agent.config, spec.id))

    known = next((info.reasoning for info in agent.catalog.models() if info.id == spec.id), None)
    parts = [
        form(
            state,
            agent,
            model_settings(known.efforts if known else EFFORTS),
            partial(_ModelField, spec),
        )
    ]
    if spec.id in agent.config.model:
        question = f"Remove {spec.table.name or spec.id}?"
        about = "Its table leaves config.toml. Its conversations, and any key in the keyring, stay."
        remove = Button("Remove…", "danger")
        remove.clicked.connect(lambda: confirm(remove, question, about, "Remove", remove_model))
        parts.append(group("", SettingRow("Remove this model", about, remove)))
    return holder(column(*parts, spacing=XL))


class _ModelField(SettingField):
    def __init__(self, spec: ModelSpec, state: AppState, agent: Agent, setting: Setting) -> None:
        self._spec = spec
        super().__init__(state, agent, setting)

    def value(self) -> Any:
        return getattr(self.agent.config.model.get(self._spec.id), self.key, None)

    def changes(self, value: Any) -> Mapping[KeyPath, object]:
        return self.agent.catalog.changes_for(self._spec, self.key, value)


async def _remove(state: AppState, config: Config, model_id: str) -> None:
    uses = {
        ("model", model_id): model_id,
        ("models", "default"): config.models.default,
        ("context", "summary_model"): config.context.summary_model,
        ("context", "sub_agent_model"): config.context.sub_agent_model,
    }
    await save(state, {keys: None for keys, named in uses.items() if named == model_id})
    state.page_wanted.emit("settings/Models")


def _model_in_front(state: AppState) -> str | None:
    return state.conversation.model_id if state.conversation else None


def _model_caption(spec: ModelSpec, window_tokens: int, *, is_default: bool) -> str:
    place = "On this computer" if spec.table.gguf else host_of(spec.place)
    place = "In your plan" if spec.in_plan else place
    effort = spec.table.reasoning_effort and f"reasoning: {spec.table.reasoning_effort}"
    facts = ["Default" * is_default, place, f"{window_tokens:,} tokens", effort]
    return " · ".join(filter(None, facts))


def _model_row(state: AppState, model_id: str, name: str, facts: str) -> SettingRow:
    edit = Button("Edit", on_click=lambda: state.page_wanted.emit(ADD_MODEL + model_id))
    edit.setAccessibleName(f"Edit {name}")
    return SettingRow(name, facts, edit)
