"""Writes to config.toml, and has the whole app take the change in."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from ullage.domain.errors import SetupError
from ullage.ui.desk import AppState

if TYPE_CHECKING:
    from ullage.settings.config_file import KeyPath


async def save(desk: AppState, changes: "Mapping[KeyPath, object]") -> None:
    """None removes a key, or a whole table."""
    await desk.loaded.wait()
    if desk.agent:
        from ullage.settings.config_file import edit_config

        await asyncio.to_thread(edit_config, desk.agent.home.config_file, changes)
        await reload_config(desk)


async def reload_config(desk: AppState) -> None:
    if desk.agent:
        await desk.agent.reload_config()
        desk.tasks.spawn(list_models(desk))
        if desk.conversation:
            with suppress(SetupError):  # Its model is gone, which the next send will say.
                await desk.conversation.model()
        desk.configured.emit()
        desk.spent.emit()


async def list_models(desk: AppState) -> None:
    if desk.agent:
        desk.model_notices = [notice.message for notice in await desk.agent.catalog.refresh()]
        desk.configured.emit()
