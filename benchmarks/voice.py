"""How soon dictated words appear and replies are spoken, and how many words are misheard.

python -m benchmarks.voice [tiny|base|small]

All speech is synthesised, by `piper`, which must be on the PATH (`pipx install piper-tts`). No
setting was chosen by these sentences. A word error is a word that is changed, added or missing.
"""

import asyncio
import subprocess
import sys
import time
from itertools import pairwise
from os import environ
from pathlib import Path

import _pywhispercpp as whisper_cpp
import psutil
from PySide6.QtCore import Qt, QTimer

from benchmarks.offscreen import run_offscreen
from tests.fakes.provider import FakeProvider
from tests.harness import set_config
from tests.real.downloads import _download
from tests.ui.driver import Driver
from tests.voice.sound_server import SoundServer, eventually
from tests.voice.speech import whisper_file, words_of, write_wav
from ullage.domain.live import TextDelta
from ullage.settings.home import Home
from ullage.voice.protocol import BYTES_PER_S
from ullage.voice.utterances import Utterance
from ullage.voice.vocabulary import vocabulary_of
from ullage.voice.worker.sources import read_recording
from ullage.voice.worker.whisper import Whisper

_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_FILES = [
    *("kubeconfig", "nginx.conf", "webpack.config.js", "pytest.ini", "oauth_client.py"),
    *("graphql_schema.ts", "redis_queue.py", "tokenizer.rs", "postgres_pool.go", "eslint.json"),
    *("webhook_router.py", "mutex_guard.cpp", "changelog.md", "Makefile", "sqlite_store.py"),
]
_WITH_NAMES = [
    "The kubeconfig points at the wrong cluster.",
    "Reload nginx after you change the port.",
    "Why does webpack bundle the fonts twice?",
    "Run pytest and stop at the first failure.",
    "The oauth client forgets to refresh its token.",
    "Add a field for the price to the graphql schema.",
    "Jobs in the redis queue are never retried.",
    "The tokenizer drops the last character of each line.",
    "Make the postgres pool twice as large.",
    "Tell eslint to ignore the generated folder.",
    "The webhook router should check the signature first.",
    "Hold the mutex until the write has finished.",
]
_PLAIN = [
    "Explain what this project does in a few sentences.",
    "Nobody can sign in since the update on Friday.",
    "Move the search box to the top of the page.",
    "Keep the old behaviour for people who already have an account.",
    "How long would it take to add a second language?",
    "That looks right, but the heading is too small.",
    "Find every place where we send an email.",
    "Leave the database alone and only change the report.",
]
_LONG = " and ".join(each.rstrip(".?") for each in _PLAIN[:3]) + "."
_REPEATS = 4
_AUDIBLE = 300  # This is 40 dB below the loudest sample.


def _synthesise(texts: list[str], folder: Path) -> list[bytes]:
    model, _ = (_download("rhasspy/piper-voices", _VOICE + end) for end in ("", ".json"))
    command = ["piper", "-m", model, "-d", folder, "--noise-scale", "0", "--noise-w-scale", "0"]
    subprocess.run(command, input="\n".join(texts).encode(), check=True, capture_output=True)
    return [b"".join(read_recording(path)) for path in sorted(folder.iterdir())]


def _without_final_silence(sound: bytes) -> bytes:
    """The delay is counted from the last sound, not from the end of the file."""
    samples = memoryview(sound).cast("h")
    return samples[: max(at for at, s in enumerate(samples) if abs(s) > _AUDIBLE)].tobytes()


def _word_errors(said: list[str], heard: list[str]) -> int:
    costs = list(range(len(heard) + 1))
    for count, word in enumerate(said, 1):
        before, costs = costs, [count]
        for at, other in enumerate(heard):
            costs.append(min(before[at] + (word != other), before[at + 1] + 1, costs[at] + 1))
    return costs[-1]


def _measure_errors(name: str, texts: list[str], model: str, root: Path) -> None:
    gap = bytes(BYTES_PER_S // 4)  # An utterance has about this much silence at each end.
    utterances = [
        Utterance(gap + sound + gap, 0, is_final=True) for sound in _synthesise(texts, root / name)
    ]
    said = words_of(" ".join(texts))
    for source, is_live in (("dictated", True), ("recorded", False)):
        whisper = Whisper(model, "en", is_live=is_live)
        for priming, vocabulary in (("unprimed", ""), ("primed", vocabulary_of([], _FILES))):
            lines = [whisper.recognise(each, vocabulary, lambda: False) for each in utterances]
            errors = _word_errors(said, words_of(" ".join(lines)))
            counts = f"{errors} errors in {len(said)} words, {errors / len(said):.1%}"
            print(f"{name}, {source}, {priming}: {counts}")


async def _measure_dictation(
    app: Driver, sound: SoundServer, speech: Path, length_s: float
) -> None:
    began_s = time.perf_counter()
    await app.click("Dictate")
    await eventually(lambda: app.find("Microphone on"))
    print(f"The microphone is on after {time.perf_counter() - began_s:.2f} s")
    editor, delays = app.find("Message"), []
    [recogniser] = (p for p in psutil.Process().children() if "ullage.voice.worker" in p.cmdline())
    ticks = [time.thread_time()]
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.thread_time()))
    timer.start()
    for _ in range(_REPEATS):
        before = editor.text
        await asyncio.to_thread(sound.say, speech)
        await asyncio.sleep(length_s)
        ends_s, cpu_s = time.perf_counter(), sum(recogniser.cpu_times()[:2])
        await eventually(lambda before=before: editor.text != before)
        cpu_s = sum(recogniser.cpu_times()[:2]) - cpu_s
        delays.append(f"{time.perf_counter() - ends_s:.2f} s ({cpu_s:.2f} s of CPU)")
    timer.stop()
    print(f"From the end of each {length_s:.1f} s utterance to its text: {', '.join(delays)}")
    print(f"The longest stall: {max(b - a for a, b in pairwise(ticks)) * 1000:.0f} ms of CPU")
    await app.click("Done")
    await eventually(lambda: not app.find("Done"))


async def _measure_call(app: Driver, sound: SoundServer, speech: Path, recorded: Path) -> None:
    """The speakers are in the microphone's room, so that it hears all of the reply."""
    conversation, deltas_at_s = app.state.conversation, []
    conversation.subscribe(
        lambda update: isinstance(update, TextDelta) and deltas_at_s.append(time.perf_counter())
    )
    sound.control("load-module", "module-loopback", "source=speakers.monitor", "sink=room")
    with sound.recording_speakers(recorded):
        await app.click("Voice call")
        await eventually(lambda: app.find("Microphone on"))
        sound.say(speech)
        await eventually(lambda: deltas_at_s)
        await eventually(lambda: any(recorded.read_bytes()[-BYTES_PER_S:]))
        print(f"From the reply to its sound: {time.perf_counter() - deltas_at_s[0]:.2f} s")
        await eventually(lambda: not app.find("Interrupt"))
        await asyncio.sleep(5)
    print(f"Turns that its own voice started: {conversation.turn - 1}")


async def _measure(root: Path, provider: FakeProvider) -> None:
    model, home = str(whisper_file(*sys.argv[1:])), Home.find()
    [long] = map(_without_final_silence, _synthesise([_LONG], root / "long"))
    speech = write_wav(long, root / "long.wav")
    (project := root / "project").mkdir()
    for name in [*_FILES, *(f"old_{name}" for name in _FILES)]:  # These fill the priming.
        (project / name).touch()
    provider.configure(home, context_window=32_000)
    provider.script(" ".join(_PLAIN[:4]))
    set_config(home, "voice", model=model)
    with SoundServer() as sound:
        environ.update(sound.variables)
        await (app := Driver(project)).loaded()
        await _measure_dictation(app, sound, speech, len(long) / BYTES_PER_S)
        await _measure_call(app, sound, speech, root / "speakers.raw")
        await app.close()
    whisper_cpp.whisper_log_set(lambda *_: None)
    _measure_errors("With names", _WITH_NAMES, model, root)
    _measure_errors("Plain", _PLAIN, model, root)
    whisper_cpp.whisper_log_set(None)  # Python crashes at exit if the library still holds ours.


if __name__ == "__main__":
    run_offscreen(_measure)
