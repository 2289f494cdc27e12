"""What Whisper gets wrong, and how little work is left for it once the speech has ended."""

import _pywhispercpp as whisper_cpp
import pytest

from tests.voice.speech import resembles, synthesise, whisper_file
from ullage.voice.mistakes import may_be_loop, tidy, without_loop
from ullage.voice.protocol import BYTES_PER_S
from ullage.voice.utterances import Utterance
from ullage.voice.worker import whisper as whisper_module
from ullage.voice.worker.sources import read_recording
from ullage.voice.worker.whisper import Whisper

SAID = "Please open the settings file and then run all of the tests again."


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (" [BLANK_AUDIO] (coughs) ", ""),
        (" Open  Tax_rules.py (now).\n", "Open Tax_rules.py (now)."),
        ("Work_out_why tax_rules fails.____", "Work out why tax_rules fails."),
    ],
)
def test_only_words_and_known_names_are_kept(written, kept):
    assert tidy(written, "tax_rules.py, cart.") == kept


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Commit it. Commit it. Commit it. Commit", "Commit it."),
        ("Try that again. Try that again.", "Try that again."),
        ("好的。好的。好的", "好的。"),
        ("Run the tests, and then run the rest...", "Run the tests, and then run the rest..."),
        ("", ""),
    ],
)
def test_a_loop_is_found_and_cut(text, kept):
    assert without_loop(text) == kept
    assert may_be_loop(text) == (text != kept)


def test_a_repeat_with_changes_may_be_a_loop():
    assert may_be_loop("Rename the function and its callers. rename the function and so on.")


@pytest.fixture
def sound(tmp_path):
    return b"".join(read_recording(synthesise(SAID, tmp_path / "speech.wav")))


@pytest.fixture
def passes(monkeypatch):
    """The language and the encoder's positions of each pass that whisper.cpp is asked for."""
    found, run = [], whisper_cpp.whisper_full

    def note(context, options, *sound):
        if options.max_tokens:
            found.append((options.language, options.audio_ctx))
        return run(context, options, *sound)

    monkeypatch.setattr(whisper_cpp, "whisper_full", note)
    return found


def recognise(whisper, sound, *, is_rough=False):
    return whisper.recognise(
        Utterance(sound, 0, not is_rough, is_rough=is_rough), "", lambda: False
    )


@pytest.mark.timeout(900)
def test_drafts_settle_the_language_and_leave_one_quick_pass(sound, passes):
    whisper = Whisper(str(whisper_file()), "auto", is_live=True)
    for seconds in (3, 4):
        recognise(whisper, sound[: seconds * BYTES_PER_S], is_rough=True)
    passes.clear()

    assert resembles(recognise(whisper, sound), SAID)
    assert passes[0] == ("en", 768)


@pytest.mark.timeout(900)
def test_a_quick_pass_that_may_have_looped_is_made_again_in_full(sound, passes, monkeypatch):
    monkeypatch.setattr(whisper_module, "may_be_loop", lambda _: True)

    text = recognise(Whisper(str(whisper_file()), "en", is_live=True), sound)

    assert resembles(text, SAID)
    assert passes == [("en", 768), ("en", 1500)]
