"""Ullage against servers that others wrote."""

import json
import subprocess

import pytest

from tests.mcp.reference import everything_listening, everything_server, git_listening, git_server
from tests.mcp.servers import notices, offered, use
from ullage.domain.messages import UserMessage

pytestmark = pytest.mark.timeout(600)  # The first to run waits for the downloads.


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
def everything(request):
    if request.param == "stdio":
        yield everything_server()
        return
    with everything_listening(request.param) as port:
        path, kind = ("sse", "sse") if request.param == "sse" else ("mcp", "http")
        yield {"url": f"http://127.0.0.1:{port}/{path}", "type": kind}


async def test_the_everything_server_gives_text_images_and_errors(everything, serve, provider):
    chat = await serve(all=everything)

    assert "5" in (await use(chat, provider, "mcp__all__get-sum", a=2, b=3)).text
    assert "mcp__all__echo" in offered(provider.requests[0])
    assert (await use(chat, provider, "mcp__all__echo", message="héllo ✓")).text == "Echo: héllo ✓"
    image = (await use(chat, provider, "mcp__all__get-tiny-image")).image
    assert image.media_type == "image/png"
    assert image.base64.encode() in provider.requests[-1].raw
    assert (await use(chat, provider, "mcp__all__get-sum", a="two")).is_error
    resource = await use(chat, provider, "mcp__all__get-resource-reference", resourceType="Text")
    assert "plaintext resource" in resource.text
    assert notices(chat) == []


async def test_the_everything_server_gives_prompts_and_resources(everything, serve, provider):
    chat = await serve(all=everything)
    await chat.command("/mcp restart all")
    listed = (await chat.conversation.files.mcp_resources())[0]
    provider.script("Done.", "Done.")

    await chat.ask("/mcp__all__args-prompt Oslo")
    await chat.ask(f"{listed.mention} and @all:demo://resource/dynamic/text/1")

    prompt, static, dynamic = (a.text for m in chat.seen.all(UserMessage) for a in m.attachments)
    assert "weather in Oslo" in prompt
    assert static.startswith("# ")
    assert "plaintext resource" in dynamic


@pytest.fixture(params=["stdio", "http"])
def git(request, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    if request.param == "stdio":
        table = git_server()
        yield table | {"args": [*table["args"], "--repository", "."]}
        return
    with git_listening() as port:
        yield {"url": f"http://127.0.0.1:{port}/mcp"}


async def test_the_git_servers_tools_are_found_and_work_on_the_project(
    git, serve, provider, project
):
    (project / "new.txt").touch()
    chat = await serve(window=8_000, git=git)
    await (await chat.conversation.files.mcp_servers()).member("git").server.settled()

    found = await use(chat, provider, "find_tools", query="working tree status")
    name = json.loads(found.text.splitlines()[0])["name"]
    status = await use(chat, provider, "use_tool", name=name, arguments={"repo_path": str(project)})

    assert name == "mcp__git__git_status"
    assert "new.txt" in status.text
