"""Has the real agent write a database in today's format, for every later version to open.

    python -m tests.store.write_fixture

Run it once for each new format. A fixture that has been released is never written again.
"""

import asyncio
import base64
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import get_args

from tests.agent.scripts import printing, talk, work
from tests.fakes.provider import FakeProvider, call, error, reply
from tests.harness import Chat, set_config
from ullage.agent.api import Agent
from ullage.domain.events import Event, Forked, Imported, Reverted
from ullage.domain.live import Answer, Verdict
from ullage.domain.messages import Attachment, ToolResult, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec
from ullage.settings.home import Home
from ullage.store.schema import VERSION

FOLDER = Path(__file__).with_name("databases")
ROOT = "/home/user"
"""Stands in a fixture for the temporary folder in which it was written."""
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


async def use_tools(chat, provider):
    chat.answers += [Answer(Verdict.ONCE), Answer(Verdict.ALWAYS)]
    write = call("write_file", path="notes.txt", content="Cooper\n")
    provider.script(
        reply("I will write it down.", write, reasoning="A file will do."),
        call("terminal", command="touch stave"),
        "A cooper makes casks. 木桶由桶匠制作。",
    )
    await chat.ask("Who makes **casks**? Write it down.")
    await chat.command("/undo")
    chat.conversation.set_mode(Mode.FULL)
    provider.script(
        call("read_file", path="pixel.png"),
        error(400, "This model does not support image input."),
        printing(200),
        "I can't see it.",
    )
    await chat.ask("Look at the picture.")


async def delegate_and_go_back(chat, provider):
    provider.script(call("sub_agent", title="Hoops", task="Count hoops."), "Six.", "It has six.")
    pasted = Attachment(name="order.txt", text="Twelve barrels.")
    await chat.ask(UserMessage(text="How many hoops?", attachments=(pasted,)))
    provider.script("Pine.")
    await chat.ask("A regrettable question.")
    await chat.command("/rewind")
    chat.conversation.queue.add_held([UserMessage(text="And the bung?")])


async def curate(chat, provider):
    work(provider)
    await talk(chat, 3, 100)
    await chat.conversation.context.mark(chat.seq_of(chat.seen.all(UserMessage)[0]), "pinned")
    await chat.conversation.context.fold(chat.seq_of(chat.seen.last(ToolResult)))
    await chat.command("/compact preview")
    await chat.command("/compact apply")
    await chat.conversation.context.undo_compaction()
    await chat.command("/compact")


async def meet_trouble(chat, provider, home):
    chat.conversation.set_mode(Mode.PLAN)
    await chat.conversation.set_effort("high")
    provider.script(error(401, "That key is wrong."))
    await chat.ask("Plan the next cask.")
    set_config(home, "budget", token_budget=10)
    await chat.ask("Go on, then.")
    await chat.conversation.dismiss()
    set_config(home, "budget", token_budget=1_000_000)
    await chat.conversation.set_stop_conditions(max_tokens=5_000_000, check="true")
    chat.conversation.set_mode(Mode.FULL)
    await chat.ask("Try once more.")


async def act(home, project):
    """It fails if a new kind of event does not come about."""
    (project / "pixel.png").write_bytes(PIXEL)
    with FakeProvider() as provider:
        provider.configure(home, context_window=200_000, price={"input": 1.0, "output": 4.0})
        agent = await Agent.start()
        try:
            chat = Chat(agent, await agent.open(ConversationSpec(str(project), mode=Mode.ASK)))
            await use_tools(chat, provider)
            await delegate_and_go_back(chat, provider)
            await curate(chat, provider)
            await meet_trouble(chat, provider, home)
            fork = await agent.fork(chat.conversation)
            await Chat(agent, fork).ask("What about firkins?")
            await agent.library.set_unread(fork.id, True)
            await agent.library.set_pinned(fork.id, True)
            await agent.library.set_archived(fork.id, True)
            absent = set(get_args(Event)) - {type(entry.event) for entry in chat.entries}
            assert absent == {Forked, Imported, Reverted}
        finally:
            await agent.close()


def keep(database, root, target):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        for table in ("conversations", "spend", "spend_by_day", "permission_rules"):
            connection.execute(
                f"UPDATE {table} SET workspace = replace(workspace, ?, ?)", (root, ROOT)
            )
        connection.execute("UPDATE events SET body = replace(body, ?, ?)", (root, ROOT))
        connection.execute("VACUUM INTO ?", (str(target),))
    assert root.encode() not in target.read_bytes()


def main():
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary).resolve()
        os.environ |= {"ULLAGE_HOME": str(root / "ullage"), "HOME": str(root)}
        (root / "project").mkdir()
        asyncio.run(act(Home.find(), root / "project"))
        keep(Home.find().database, str(root), FOLDER / f"format-{VERSION}.db")


if __name__ == "__main__":
    main()
