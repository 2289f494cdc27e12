"""5,000 seeded steps of one conversation, through failed requests, stops, steering and switches."""

import asyncio
import gc
import random
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field

import pytest

from tests.agent.scripts import SUMMARY, words
from tests.fakes.provider import HANG_UP, Usage, call, calls, error, overflow, reply
from tests.harness import is_summary
from ullage.domain.events import Entry, Failure, TurnEnd, TurnStart
from ullage.domain.live import ToolStarted
from ullage.domain.messages import UserMessage
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec

STEPS, WINDOW, LEAST_OUTPUT = 5_000, 16_000, 50
# A broken stream is retried only after seconds, so the models that get one don't retry.
MODELS = {"chat_completions": 3, "responses": 3, "messages": 0, "ollama": 0}


@dataclass
class Server:
    """Counts what it charges for, as a provider's own books do."""

    provider: object
    chance: random.Random
    steps: int = 0
    charged: Counter = field(default_factory=Counter)
    summaries: Counter = field(default_factory=Counter)
    """The part of `charged` that was for summaries."""

    def respond(self, request):
        self.provider.requests.clear()
        faults = [error(status, headers={"retry-after": "0"}) for status in (429, 500, 503)]
        faults.append(overflow(WINDOW))
        if not MODELS[request.body["model"]]:
            faults += [HANG_UP, reply("Let me", call("recall", id=1)).broken(after=1)]
        if self.chance.random() < 0.03:
            return self.chance.choice(faults)
        step = reply(SUMMARY) if is_summary(request) else self._work()
        usage = Usage(request.tokens, self.chance.randrange(LEAST_OUTPUT, 200))
        self.charged[usage.input, usage.output] += 1
        self.summaries[usage.input, usage.output] += is_summary(request)
        return step.but(usage=usage, chunk_chars=1_000)

    def _work(self):
        self.steps += 1
        read = call("read_file", path="notes.txt", limit=self.chance.randrange(1, 150))
        write = call("write_file", path="out.txt", content=f"step {self.steps}")
        options = [read, calls(read, read), write, call("terminal", command="echo ok")]
        options += [call("no_such_tool"), reply("Done.", reasoning="Hm.")]
        return self.chance.choices(options, weights=[10, 2, 2, 2, 1, 1])[0]


@dataclass
class User:
    """Stops and steers between requests, when the server's books and ours can be compared."""

    conversation: object
    chance: random.Random
    seen: Counter = field(default_factory=Counter)
    steers: list = field(default_factory=list)

    def watch(self, update):
        match update:
            case ToolStarted() if self.chance.random() < 0.01:
                self.conversation.stop()
            case ToolStarted() if self.chance.random() < 0.02:
                self.seen["steered"] += 1
                self.steers.append(asyncio.create_task(self.conversation.submit("Steer left.")))
            case Entry(event=TurnEnd(outcome=outcome)):
                self.seen[outcome] += 1
            case Entry(event=Failure(code=code)):
                self.seen[code] += 1
            case Entry(event=event):
                self.seen[type(event)] += 1

    async def take_turn(self):
        if self.chance.random() < 0.2:
            await self.conversation.switch_model(self.chance.choice(list(MODELS)))
        await self.conversation.submit(words(self.chance.randrange(20, 400)))
        self.seen["sent"] += 1
        await self.conversation.wait()
        while self.steers:
            await self.steers.pop()
            await self.conversation.wait()


def live_blocks():
    gc.collect()
    return sys.getallocatedblocks()


@pytest.mark.timeout(400)
async def test_every_turn_ends_the_books_agree_and_memory_is_flat(provider, home, project, start):
    (project / "notes.txt").write_text(words(2_000))
    for backend, retries in MODELS.items():
        url = provider.root_url if backend == "ollama" else provider.base_url
        provider.configure(home, backend, api_backend=backend, max_retries=retries, base_url=url)
    provider.window, server = WINDOW, Server(provider, random.Random(1))
    provider.respond_with(server.respond)
    agent = (await start()).agent
    user = User(await agent.open(ConversationSpec(str(project), mode=Mode.FULL)), random.Random(2))
    user.conversation.subscribe(user.watch)

    blocks = []
    for steps in (STEPS // 5, STEPS):
        while server.steps < steps:
            await user.take_turn()
        blocks.append(live_blocks())
    await agent.close()

    seen = user.seen
    assert provider.refusals == []
    assert seen[TurnStart] == seen["completed"] + seen["failed"] + seen["cancelled"]
    assert seen[UserMessage] == seen["sent"] + seen["steered"]
    assert min(seen["completed"], seen["failed"], seen["cancelled"], seen["steered"]) > 10
    assert not seen["internal_error"]
    with closing(sqlite3.connect(home.database)) as database:
        # A background summary may be dropped before its usage, or all of its usage, has arrived.
        dropped = f"purpose = 'summary' AND (estimated OR output < {LEAST_OUTPUT})"
        reported = f"SELECT fresh_input, output FROM spend WHERE NOT (estimated OR {dropped})"
        booked = Counter(database.execute(reported))
        (dropped_count,) = database.execute(
            f"SELECT count(*) FROM spend WHERE {dropped}"
        ).fetchone()
    assert booked - server.charged == Counter()
    unreported = server.charged - booked
    assert unreported <= server.summaries
    assert unreported.total() <= dropped_count
    # The server's books take three blocks a step. A step that was kept would take dozens.
    assert blocks[1] - blocks[0] < 6 * STEPS
