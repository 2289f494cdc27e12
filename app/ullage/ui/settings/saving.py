"""Writes to config.toml, and has the whole app take the change in."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from ullage.domain.errors import SetupError
from ullage.ui.app_state import AppState

if TYPE_CHECKING:
    from ullage.settings.config_file import KeyPath


async def save(state: AppState, changes: "Mapping[KeyPath, object]") -> None:
    """Write `changes` to config.toml and reload it. None removes a key, or a whole table."""
    await state.loaded.wait()
    if state.agent:
        from ullage.settings.config_file import edit_config

        await asyncio.to_thread(edit_config, state.agent.home.config_file, changes)
        await reload_config(state)


async def reload_config(state: AppState) -> None:
    if state.agent:
        await state.agent.reload_config()
        state.tasks.spawn(list_models(state))
        if state.conversation:
            with suppress(SetupError):  # Its model is gone, which the next send will say.
                await state.conversation.model()
        state.configured.emit()
        state.spent.emit()


async def list_models(state: AppState) -> None:
    if state.agent:
        state.model_notices = [notice.message for notice in await state.agent.catalog.refresh()]
        state.configured.emit()
