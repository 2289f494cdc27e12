"""A call with a real conversation and speaking program, on fixed reports of what is heard."""

import asyncio
import shlex
from contextlib import suppress

import pytest

from tests.fakes.steps import call, reply
from tests.harness import text_of, until
from tests.voice.sound_server import SoundServer, eventually
from ullage.agent.api import VoiceCall
from ullage.domain.errors import UllageError
from ullage.domain.live import ApprovalRequest
from ullage.domain.messages import ToolResult, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Fold
from ullage.settings.schema import VoiceTable
from ullage.voice.protocol import FinalText, OwnVoice, SpeechBegan
from ullage.voice.speaker import speak

# It writes down what it is to say, and never finishes a sentence that has "endless" in it.
_SPEAKER = 'read -r text; echo "$text" >> "$0"; case $text in *endless*) sleep 600;; esac'


class Caller:
    def __init__(self, chat, log):
        self.chat, self._log, self.commands = chat, log, []
        log.touch()
        settings = VoiceTable(speak_command=shlex.join(["sh", "-c", _SPEAKER, str(log)]))
        self.call = VoiceCall(chat.conversation, self, settings)

    def send(self, command):
        self.commands.append(command)

    @property
    def heard(self):
        return self._log.read_text().splitlines()

    async def say(self, *parts):
        await self.call.hear(SpeechBegan())
        for place, part in enumerate(parts, 1):
            await self.call.hear(FinalText(part, 0, is_cut=place < len(parts)))

    async def until_quiet(self):
        await self.chat.conversation.wait()
        await until(lambda: not self.call.is_speaking)


@pytest.fixture
async def caller(start, provider, home, tmp_path):
    provider.configure(home, context_window=200_000)
    caller = Caller(await start(mode=Mode.ASK, attended=True), tmp_path / "spoken")
    speaking = asyncio.create_task(caller.call.speak_replies(lambda _: None))
    await asyncio.sleep(0)
    yield caller
    speaking.cancel()
    with suppress(asyncio.CancelledError):
        await speaking


async def test_a_pause_sends_and_prose_is_spoken_while_it_streams(caller, provider):
    text = "It works. Look:\n```\nx = 1\n```\nThat is all."
    provider.script(reply(text, chunk_chars=11).stalled(after=1))

    await caller.say("Does it", "work?")
    await until(lambda: caller.heard == ["It works."])
    provider.release()
    await caller.until_quiet()

    assert "Does it work?" in text_of(provider.requests[0])
    assert caller.heard == ["It works.", "Look:", "That is all."]
    assert caller.commands == [OwnVoice(True), OwnVoice(False)] * 3


async def test_a_key_silences_the_rest_of_the_reply_and_not_the_next(caller, provider):
    provider.script(reply("An endless one. Unsaid. Never said.").stalled(after=2), "Again.")
    await caller.say("Talk.")
    await until(lambda: caller.heard)

    caller.call.interrupt()
    provider.release()
    await caller.until_quiet()
    await caller.say("More.")
    await caller.until_quiet()

    assert caller.heard == ["An endless one.", "Again."]


async def test_speech_steers_and_silences_but_a_cough_only_pauses(caller, provider):
    provider.script(reply("An endless one. Unsaid. Never said.").stalled(after=2), "Blue it is.")
    await caller.say("Paint it.")
    await until(lambda: caller.heard)

    await caller.say("")
    await until(lambda: len(caller.heard) == 2)
    await caller.say("Use blue.")
    provider.release()
    await caller.until_quiet()

    assert caller.heard == ["An endless one.", "An endless one.", "Blue it is."]
    assert "Use blue." in text_of(provider.requests[1])
    assert caller.chat.conversation.turn == 1


async def test_an_approval_is_announced_and_no_speech_answers_it(caller, provider, project):
    provider.script(call("write_file", path="a.txt", content="a"))
    await caller.say("/undo")
    request = await caller.chat.until_seen(ApprovalRequest)
    await until(lambda: caller.heard)

    await caller.say("Yes.")

    assert request.title in caller.heard[0]
    assert caller.chat.conversation.approval is request
    assert [each.text for each in caller.chat.conversation.queue.steering] == ["Yes."]
    assert not (project / "a.txt").exists()


async def test_a_missing_voice_is_named(caller):
    mute = VoiceCall(caller.chat.conversation, caller, VoiceTable(speak_command="no-such-voice"))

    with pytest.raises(UllageError, match="no-such-voice is not installed"):
        await mute.speak_replies(lambda _: None)


async def test_a_language_without_a_voice_is_spoken_with_the_default_one(monkeypatch, tmp_path):
    recorded = tmp_path / "speakers.raw"
    with SoundServer() as sound, sound.recording_speakers(recorded):
        monkeypatch.setenv("PULSE_SERVER", sound.variables["PULSE_SERVER"])
        await eventually(lambda: recorded.stat().st_size)

        await speak(None, "jw", "Sugeng enjing.")

        assert await eventually(lambda: any(recorded.read_bytes()))


async def test_the_oldest_speech_gives_way_and_can_be_recalled(start, provider, home):
    provider.configure(home, context_window=200_000)
    provider.respond_with(lambda _: "Reply " + "y " * 1_000)
    chat = await start()
    await chat.ask("Typed words stay.")

    for number in range(20):
        said = UserMessage(text=f"Topic{number}. " + "x " * 1_000, is_spoken=True)
        await chat.conversation.submit(said)
        await chat.conversation.wait()
    provider.script(call("recall", query="Topic0."))
    recalled = (await chat.ask("What came first?")).last(ToolResult)

    sent = [text_of(request) for request in provider.requests[1:21]]
    assert all("Typed words stay." in each for each in sent)
    assert all(2 * (each.count(" x") + each.count(" y") - 1_000) <= 48_000 for each in sent)
    kept = [number for number in range(20) if f"Topic{number}." in sent[-1]]
    assert kept == list(range(kept[0], 20))
    assert 9 <= len(kept) <= 12
    assert sent[-1].count("`recall` finds") == 1
    assert len(chat.seen.all(Fold)) <= 3
    assert "Topic0." in recalled.text
    reopened = await start(chat.conversation.id)
    assert reopened.conversation.occupancy == chat.conversation.occupancy
