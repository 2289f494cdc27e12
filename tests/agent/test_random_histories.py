"""Seeded random conversations, through the real agent, against a strict server of each kind."""

import json
import random
from contextlib import suppress

import pytest

from tests.fakes.provider import call, calls, error, raw_call, reply
from tests.harness import Chat, is_summary, text_of
from ullage.agent.state import ConversationState
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.context.blocks import rendered_blocks
from ullage.context.token_features import total
from ullage.domain.errors import UllageError
from ullage.domain.events import Failure
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Compaction, Fold

VOCABULARY = ["alpha", "window", "def", "x_1", "=", "(42)", "上下文", "é", "\n", "the", "of"]


class Script:
    """What a model and a user might do next."""

    def __init__(self, seed):
        self.model = random.Random(seed)
        self.user = random.Random(-seed)

    @staticmethod
    def text(chance, most_words):
        return "w " + " ".join(chance.choices(VOCABULARY, k=chance.randrange(most_words)))

    def respond(self, request):
        chance = self.model
        if "The log of the work" in text_of(request):  # A small model has repeated itself.
            return self.text(chance, 20)
        if is_summary(request):
            return chance.choice([self.text(chance, 150)] * 4 + [reply(""), error(400, "No.")])
        reasoning = chance.choice(["", self.text(chance, 40)])
        if chance.random() < 0.12:
            return reply(self.text(chance, 200), reasoning=reasoning)
        step = calls(*(self.call() for _ in range(chance.choice([1, 1, 1, 3]))))
        return step.but(text=chance.choice(["", self.text(chance, 30)]), reasoning=reasoning)

    def call(self):
        chance, path = self.model, f"file{self.model.randrange(4)}"
        written = {"path": path, "content": self.text(chance, 500)}
        return chance.choice(
            [
                call("read_file", path=path),
                call("read_file", path=path),
                raw_call("write_file", json.dumps(written, ensure_ascii=False)),
                call("recall", id=chance.randrange(200)),
                call("edit_file", path=path),
            ]
        )

    def command(self, chat):
        seq = self.user.choice([block.seq for block in chat.conversation.context.current.blocks])
        marks = [f"/{verb} {seq}" for verb in ("pin", "unpin", "exclude", "include")]
        return self.user.choice([*marks, "/compact", "/compact undo", "/undo"])


async def assert_rebuilds_the_same(chat):
    live = chat.conversation._state
    rebuilt = ConversationState(live.log, describe_call, is_new=False)
    await rebuilt.load()
    context = live.context

    assert rebuilt.context.prompt() == context.prompt()
    assert set(rebuilt.context.seen.snapshot()) == set(context.seen.snapshot())
    assert (rebuilt.turn, rebuilt.last_seq) == (live.turn, live.last_seq)
    afresh = total(
        rendered_block.measure
        for rendered_block in rendered_blocks(context.blocks, context.left_out)
    )
    assert rebuilt.context.measure == context.measure == context.preamble.plus(afresh)


@pytest.mark.parametrize("backend", ["chat_completions", "responses", "messages", "ollama"])
@pytest.mark.parametrize(("seed", "window"), [(1, 8_000), (2, 16_000)])
async def test_every_prompt_is_valid_fits_and_rebuilds(
    start, provider, home, backend, seed, window
):
    base_url = provider.root_url if backend == "ollama" else provider.base_url
    provider.configure(home, api_backend=backend, base_url=base_url)
    script, seen = Script(seed), []
    provider.respond_with(script.respond)
    chat = await start(mode=Mode.FULL, context_window=window)

    for turn in range(24):
        seen += await chat.ask(script.text(script.user, 400))
        await assert_rebuilds_the_same(chat)
        with suppress(UllageError):
            await chat.command(script.command(chat))
        if turn % 10 == 2:
            chat = Chat(chat.agent, await chat.agent.fork(chat.conversation))
        await assert_rebuilds_the_same(chat)

    assert (
        max(request.tokens + (request.output_limit or 0) for request in provider.requests) <= window
    )
    assert [event for event in seen if isinstance(event, Failure)] == []
    assert {Fold, Compaction} <= set(map(type, seen))
