import os
from contextlib import AsyncExitStack

import acp
import pytest

from tests.acp.editor import Editor
from tests.harness import ULLAGE


@pytest.fixture
async def connect(provider, home, project, tmp_path):
    """Starts the real `ullage acp` for an editor."""
    provider.configure(home, context_window=200_000, price={"input": 1, "output": 10})
    async with AsyncExitStack() as stack:
        errors = stack.enter_context((tmp_path / "stderr").open("w"))

        async def connect(*options):
            editor = Editor(project)
            spawning = acp.spawn_agent_process(
                editor,
                *ULLAGE,
                "acp",
                *options,
                env=os.environ,
                observers=[editor.observe],
                transport_kwargs={"stderr": errors, "shutdown_timeout": 30},
            )
            editor.agent, editor.process = await stack.enter_async_context(spawning)
            await editor.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            return editor

        yield connect
    assert "Traceback" not in (tmp_path / "stderr").read_text()
    assert provider.refusals == []
