"""The real agent, daemon and database, driven as a front end drives them."""

import asyncio
import json
import subprocess
import sys
from dataclasses import dataclass

import pytest

from ullage.agent.api import Agent
from ullage.domain.events import Entry, Failure, TurnEnd
from ullage.domain.live import ApprovalRequest
from ullage.domain.options import ConversationSpec
from ullage.settings.config_file import edit_config

ULLAGE = [sys.executable, "-P", "-m", "ullage"]


class Seen(list):
    """Updates in order, with entries replaced by their events."""

    def all(self, kind):
        return [update for update in self if isinstance(update, kind)]

    def last(self, kind):
        return self.all(kind)[-1]

    @property
    def outcome(self):
        return self.last(TurnEnd).outcome


class Chat:
    def __init__(self, agent, conversation):
        self.agent = agent
        self.conversation = conversation
        self.seen = Seen()
        self.entries = []
        self.answers = []
        """Given in turn to approval requests. With none left, a request waits."""
        conversation.subscribe(self._see)

    async def ask(self, text="Go on."):
        """What one whole turn shows."""
        start = len(self.seen)
        await self.conversation.submit(text)
        await self.conversation.wait()
        faults = [failure for failure in self.seen.all(Failure) if failure.code == "internal_error"]
        assert not faults, faults[0].detail
        return Seen(self.seen[start:])

    async def command(self, text):
        return await self.conversation.submit(text)

    async def until_seen(self, kind):
        await until(lambda: self.seen.all(kind))
        return self.seen.last(kind)

    async def stop(self):
        self.conversation.stop()
        await self.conversation.wait()

    def seq_of(self, event):
        return next(entry.seq for entry in self.entries if entry.event == event)

    def _see(self, update):
        if isinstance(update, Entry):
            self.entries.append(update)
        self.seen.append(update.event if isinstance(update, Entry) else update)
        if isinstance(update, ApprovalRequest) and self.answers:
            self.conversation.answer(update.call_id, self.answers.pop(0))


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


def set_config(home, table, **values):
    edit_config(home.config_file, {(table, key): value for key, value in values.items()})


def text_of(request):
    """Every string in a request's messages, joined."""

    def strings(value):
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            for child in value.values() if isinstance(value, dict) else value:
                yield from strings(child)

    return "\n".join(strings(request.messages))


def is_summary(request):
    return not request.body.get("tools")


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
async def start(project):
    """Starts an agent, as a launch does, on a new conversation or on the one named."""
    agents = []

    async def start(resume=None, *, context_window=None, **spec):
        agents.append(agent := await Agent.start(locked_window_tokens=context_window))
        folder = None if resume else str(project)
        conversation = await agent.open(ConversationSpec(folder, resume, **spec))
        await conversation.sync()
        return Chat(agent, conversation)

    yield start
    for agent in agents:
        await agent.close()


@dataclass
class Run:
    status: int
    out: str
    err: str

    def events(self, kind=None):
        events = map(json.loads, self.out.splitlines())
        return [event for event in events if kind in (None, event["type"])]


@pytest.fixture
def ullage(project):
    """Runs the real command in the project's folder."""

    def run(*arguments, stdin=b""):
        done = subprocess.run([*ULLAGE, *arguments], cwd=project, input=stdin, capture_output=True)
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return Run(done.returncode, done.stdout.decode(), done.stderr.decode())

    return run
