import pytest

from ullage.domain.events import Outcome, TurnEnd, TurnStart
from ullage.domain.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from ullage.ui.conversations import open_conversation, start_conversation


def _turn(number):
    call = ToolCall(id="a", name="read_file", arguments=f'{{"path": "file{number}.py"}}')
    return [
        TurnStart(model="fake", mode="auto"),
        UserMessage(text=f"Question {number}."),
        AssistantMessage(text="", reasoning=f"Thought {number}.", tool_calls=(call,)),
        ToolResult(call_id="a", name="read_file", text=f"Output {number}."),
        AssistantMessage(text=f"**Answer** {number}."),
        TurnEnd(outcome=Outcome.COMPLETED),
    ]


@pytest.fixture
async def long(app):
    """The window on 200 turns of six entries each, of which it has read only the last page."""
    conversation = app.state.conversation
    await conversation.model()
    await start_conversation(app.state, conversation.workspace)
    await conversation._state.append(*(event for turn in range(200) for event in _turn(turn)))
    await open_conversation(app.state, conversation.id)
    await app.sees("Answer 199.")
    return app
