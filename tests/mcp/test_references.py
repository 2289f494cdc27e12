"""A server's prompts are slash commands, and its resources are mentions."""

import base64
import io

import pytest
from PIL import Image

from tests.harness import text_of
from tests.mcp.servers import add_servers, declare, notices, unruly, until_running, use
from ullage.domain.errors import UllageError
from ullage.domain.messages import UserMessage

TOKEN = "hunter2-hunter2-hunter2"
LIBRARY = unruly("library", env={"API_TOKEN": TOKEN})


async def sent(chat, provider, text):
    provider.script("Done.")
    assert (await chat.ask(text)).outcome == "completed"
    return provider.requests[-1].messages[-1]["content"]


async def test_prompts_and_resources_are_listed_without_their_bad_neighbours(serve):
    chat = await serve(s=LIBRARY)
    await until_running(chat.conversation)

    usage = "/mcp__s__Review_code file [focus]: Reviews a file"
    assert usage in await chat.command("/help")
    listed = await chat.command("/mcp s")
    assert usage in listed
    assert "@s:note://my%20notes: The my notes" in listed


async def test_a_prompt_gets_its_arguments_and_is_masked(serve, provider):
    chat = await serve(s=LIBRARY)
    cases = {
        "a.py": '{"file": "a.py"}',
        '"my file.py" it\'s too slow': '{"file": "my file.py", "focus": "it\'s too slow"}',
        "focus=speed x=1": '{"focus": "speed", "file": "x=1"}',
    }

    for typed, arguments in cases.items():
        assert f"Review {arguments} with " in await sent(
            chat, provider, f"/mcp__s__review_code {typed}"
        )

    assert TOKEN not in text_of(provider.requests[-1])


async def test_resources_are_attached_once_each_capped_and_masked(serve, provider):
    chat = await serve(s=LIBRARY)
    text = "(@s:note://plan), @s:note://plan @s:note://my%20notes @s:note://long @s:note://token."

    content = await sent(chat, provider, text)

    assert content.startswith(text)
    assert [content.count(words) for words in ("Friday", "Buy cheese", "The token is")] == [1, 1, 1]
    assert TOKEN not in repr(chat.seen.last(UserMessage))
    assert "of 500,000 characters. For the rest, call recall" in content
    assert len(content) < 50_000


async def test_a_message_that_is_sent_again_does_not_get_a_second_copy(serve, provider):
    chat = await serve(s=LIBRARY)
    await sent(chat, provider, "@s:note://plan")

    assert (await sent(chat, provider, chat.seen.last(UserMessage))).count("Friday") == 1


async def test_an_image_that_is_not_listed_can_be_named_by_its_uri(serve, provider):
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    env = {"PICTURE": base64.b64encode(picture.getvalue()).decode()}
    chat = await serve(s=unruly("library", env=env))

    parts = await sent(chat, provider, "@s:note://picture")

    assert [part["type"] for part in parts].count("image_url") == 1


async def test_what_only_looks_like_a_mention_stays_text(serve, provider):
    chat = await serve(s=LIBRARY)
    text = "git@s:note://plan `@s:note://plan` @other:note://plan @s:hello"

    assert await sent(chat, provider, text) == text


async def test_what_cannot_be_fetched_keeps_the_message_from_being_sent(serve, provider, project):
    declare(project, theirs=LIBRARY)
    chat = await serve(s=LIBRARY, dead=unruly("crashes"))
    reasons = {
        "/mcp__s__review_code": "needs file. Write: /mcp__s__Review_code file",
        "/mcp__s__other": "No MCP server has the prompt",
        "@s:note://gone": "The server said: No such note",
        "@dead:note://plan": "No module named cheese",
        "@theirs:note://plan": "Not trusted",
    }

    for text, reason in reasons.items():
        with pytest.raises(UllageError) as raised:
            await chat.conversation.submit(text)
        assert reason in raised.value.message

    assert provider.requests == []


async def test_a_server_that_fails_to_list_them_keeps_its_tools(serve, provider):
    chat = await serve(s=unruly())
    await until_running(chat.conversation)

    assert "/mcp__" not in await chat.command("/mcp s")
    assert (await use(chat, provider, "mcp__s__echo", text="hi")).text == "echo: hi"
    assert notices(chat) == ["The MCP server s did not list its resources."]


def test_both_work_on_the_command_line(ullage, provider, home):
    provider.configure(home, context_window=200_000)
    add_servers(home, s=LIBRARY)
    provider.script("Done.")

    run = ullage("--print", "/mcp__s__Review_code a.py against @s:note://plan")

    assert (run.status, run.out) == (0, "Done.\n")
    assert 'Review {"file": "a.py"' in text_of(provider.requests[0])
    assert "Ship on Friday." in text_of(provider.requests[0])
