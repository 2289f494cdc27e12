"""Voice in the real window, with a virtual microphone and the real recogniser's process."""

import os

import psutil
import pytest
from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtTest import QTest

from tests.fakes.steps import reply
from tests.harness import set_config, text_of
from tests.voice.sound_server import SoundServer, eventually
from tests.voice.speech import resembles, synthesise, whisper_file, write_wav
from ullage.settings.config_file import edit_config
from ullage.ui.voice import controls
from ullage.voice.protocol import FinalText, RecognitionJob
from ullage.voice.recogniser import start_recogniser

pytestmark = pytest.mark.timeout(900)

SAID = "Please open the settings file and then run all of the tests again."
ENDPOINT = "/v1/audio/transcriptions"
CTRL_SHIFT = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def sound(monkeypatch):
    with SoundServer() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def speech(tmp_path):
    return synthesise(SAID, tmp_path / "speech.wav")


@pytest.fixture
async def fixed_words(launch, provider, home):
    """The window, with a provider that hears the same words in any speech."""
    provider.configure(home, context_window=32_000)
    edit_config(home.config_file, {("model_providers", "own", "base_url"): provider.base_url})
    set_config(home, "voice", provider="own")
    provider.routes[ENDPOINT] = {"text": "the blue"}
    return await launch()


def recognisers():
    def is_recogniser(process):
        try:
            return "ullage.voice.worker" in process.cmdline()
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_recogniser, psutil.Process().children()))


async def shows(app, text):
    await eventually(lambda: text in app.text)


def drop(app, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    app.find("Message").insertFromMimeData(data)


async def test_a_call_is_heard_and_answered_aloud(launch, provider, home, sound, speech, tmp_path):
    answer = "I have looked at the file and all of the tests are working now."
    provider.configure(home, context_window=32_000)
    provider.script(f"```\nbanana banana banana\n```\n{answer}")
    set_config(home, "voice", model=str(model := whisper_file()), language="en")
    app, recorded = await launch(), tmp_path / "speakers.raw"

    with sound.recording_speakers(recorded):
        await eventually(lambda: recorded.stat().st_size)
        await app.click("Voice call")
        await shows(app, "Microphone on")
        sound.say(speech)
        await eventually(lambda: any(recorded.read_bytes()))
        await eventually(lambda: not app.find("Interrupt"))
        await eventually(lambda: not any(recorded.read_bytes()[-16_000:]))
    await app.click("End call")
    await eventually(lambda: not app.find("End call"))

    wav = write_wav(recorded.read_bytes(), tmp_path / "reply.wav")
    job = RecognitionJob(recording=str(wav), model=str(model), language="en")
    async with start_recogniser(job) as recogniser:
        spoken = " ".join([r.text async for r in recogniser.reports() if isinstance(r, FinalText)])
    assert resembles(text_of(provider.requests[0]).rpartition("\n")[2], SAID)
    assert resembles(spoken, answer)
    assert "banana" not in spoken.lower()
    assert not recognisers()


async def test_esc_silences_a_reply_but_not_the_call(fixed_words, provider, home, sound, speech):
    app = fixed_words
    set_config(home, "voice", speak_command="sleep 600")
    await app.state.agent.reload_config()
    provider.script(reply("This is said. This is not.").stalled(after=2))
    await app.click("Voice call")
    await shows(app, "Microphone on")
    sound.say(speech)
    await eventually(lambda: app.find("Interrupt"))

    app.press("Escape")

    await eventually(lambda: not app.find("Interrupt"))
    assert app.state.is_busy
    assert sound.is_microphone_open


async def test_a_held_key_dictates_at_the_cursor(fixed_words, sound, speech, monkeypatch):
    app = fixed_words
    monkeypatch.setattr(controls, "_HOLD_S", 0)
    app.type("Paint door")
    for _ in "door":
        app.press("Left")

    QTest.keyPress(app.window.windowHandle(), Qt.Key.Key_Space, CTRL_SHIFT)
    await shows(app, "Microphone on")
    assert sound.is_microphone_open
    sound.say(speech)
    await eventually(lambda: app.draft != "Paint door")
    QTest.keyRelease(app.window.windowHandle(), Qt.Key.Key_Space, CTRL_SHIFT)
    await eventually(lambda: not app.find("Done"))

    assert app.draft == "Paint the blue door"
    assert not recognisers()
    await eventually(lambda: not sound.is_microphone_open)


@pytest.mark.parametrize("stop", [SoundServer.unplug, SoundServer.crash])
async def test_words_outlast_a_microphone_that_stops(fixed_words, sound, speech, stop):
    app = fixed_words
    await app.click("Dictate")
    await shows(app, "Microphone on")
    sound.say(speech)
    await eventually(lambda: app.draft)

    stop(sound)

    await shows(app, "The microphone has stopped")
    assert app.draft == "the blue"
    assert "Microphone on" not in app.text


async def test_silence_gives_no_text_and_enter_ends_and_sends(fixed_words, provider, sound):
    app = fixed_words
    provider.script("Hello.")
    app.type("Typed.")
    await app.click("Dictate")
    await shows(app, "Microphone on")

    app.press("Return")

    await shows(app, "Hello.")
    assert provider.requests[0].messages[-1]["content"] == "Typed."
    assert ENDPOINT not in [each.path for each in provider.lookups]


async def test_the_microphone_closes_when_its_sign_is_hidden(fixed_words, sound):
    await fixed_words.click("Voice call")
    await shows(fixed_words, "Microphone on")

    await fixed_words.click("Settings")

    await eventually(lambda: not (recognisers() or sound.is_microphone_open))


async def test_no_microphone_is_said_plainly(fixed_words, monkeypatch, tmp_path):
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/none")
    monkeypatch.setenv("ALSA_CONFIG_PATH", os.devnull)

    await fixed_words.click("Dictate")

    await shows(fixed_words, "No microphone could be opened")


async def test_what_the_speakers_play_is_not_taken_for_a_microphone(fixed_words, sound):
    sound.remove_all_devices()

    await fixed_words.click("Dictate")

    await shows(fixed_words, "No microphone could be opened")


@pytest.mark.parametrize("by_key", [False, True])
async def test_nothing_is_fetched_or_opened_before_the_user_agrees(app, by_key):
    await app.click("Dictate")
    await app.sees("Whisper small is a download of 191 MB")
    assert not recognisers()

    if by_key:
        app.press("Escape")
    else:
        await app.click("Cancel")

    await app.until(lambda: "Whisper" not in app.text)


async def test_a_recording_is_attached_as_a_primed_transcript(
    fixed_words, provider, speech, project, tmp_path
):
    app, broken = fixed_words, tmp_path / "broken.mp3"
    (project / "invoice_totals.py").touch()
    broken.write_text("Not sound.")
    provider.script("Painted.")

    drop(app, broken)
    await shows(app, "broken.mp3 is damaged")
    drop(app, speech)
    app.send("Do this.")

    await shows(app, "Painted.")
    assert '<attachment name="speech.wav">\nthe blue\n' in text_of(provider.requests[0])
    assert b"invoice_totals.py" in next(r.raw for r in provider.lookups if r.path == ENDPOINT)
