import pytest

from tests.agent.scripts import work
from ullage.domain.messages import ToolResult


@pytest.fixture
def results(provider):
    """Has the model take these steps in one turn, and gives each call's result."""

    async def run(chat, *steps):
        work(provider, *steps)
        return (await chat.ask()).all(ToolResult)

    return run
