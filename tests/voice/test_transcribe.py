"""`ullage transcribe` and `--attach`, with the real recogniser's process."""

import json
import subprocess
from functools import partial

import pytest

from tests.fakes.steps import Raw, error, reply
from tests.harness import set_config, text_of, until
from tests.voice.speech import resembles, synthesise, whisper_file, write_wav
from ullage.agent.voice.provider import ProviderRecogniser
from ullage.domain.errors import UllageError
from ullage.settings.config_file import edit_config
from ullage.voice.models import speech_models

SAID = "Please open the settings file and then run all of the tests again."
ENDPOINT = "/v1/audio/transcriptions"


@pytest.fixture
def recording(tmp_path):
    return synthesise(SAID, tmp_path / "Ma réunion.WAV")


@pytest.fixture(autouse=True)
def _hub(provider, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", provider.root_url)


@pytest.fixture
def remote(provider, home):
    table = {"base_url": provider.base_url, "api_key": "sesame-sesame"}
    edit_config(home.config_file, {("model_providers", "own", k): v for k, v in table.items()})
    set_config(home, "voice", provider="own", provider_model="ears", price_per_minute=60.0)
    provider.routes[ENDPOINT] = {"text": " Open the file. "}
    return provider


@pytest.mark.timeout(900)
def test_a_recording_is_printed_and_attached(ullage, home, provider, recording, tmp_path):
    provider.configure(home, context_window=32_000)
    provider.script("Will do.")
    set_config(home, "voice", model=str(whisper_file()))
    memo = tmp_path / "memo.m4a"
    subprocess.run(["ffmpeg", "-loglevel", "error", "-i", recording, memo], check=True)

    printed = ullage("transcribe", str(recording))
    ullage("--print", "--attach", str(memo), "Do this.")

    assert printed.status == 0
    assert resembles(printed.out, SAID)
    assert resembles(text_of(provider.requests[0]).partition('"memo.m4a"')[2], SAID)


@pytest.mark.parametrize(
    ("content", "problem"),
    [(None, "can't be read"), (b"", "is empty"), (b"RIFF junk", "is damaged"), (3, "no speech")],
)
def test_a_file_is_checked_before_the_model_is_fetched(
    ullage, provider, tmp_path, content, problem
):
    path = tmp_path / "call.wav"
    if isinstance(content, int):
        write_wav(bytes(content * 32_000), path)
    elif content is not None:
        path.write_bytes(content)

    run = ullage("transcribe", str(path))

    assert (run.status, run.out, provider.lookups) == (2, "", [])
    assert "call.wav" in run.err
    assert problem in run.err


def test_the_download_says_its_size_and_resumes(ullage, provider, home, recording):
    model = speech_models()["small"]
    model.path(home).parent.mkdir()
    model.path(home).with_suffix(".partial").write_bytes(bytes(2_000_000))
    provider.routes[f"/{model.repository}/resolve/{model.revision}/{model.file}"] = Raw(503, "")

    run = ullage("transcribe", str(recording))

    assert "Downloading Whisper small: 2 MB of 191 MB" in run.err
    assert provider.lookups[-1].headers["range"] == "bytes=2000000-"
    assert run.status == 1


def test_a_file_that_is_no_model_is_named(ullage, home, recording):
    set_config(home, "voice", model=str(recording))

    assert "is not a model for whisper.cpp" in ullage("transcribe", str(recording)).err


def test_a_provider_recognises_it_as_spend_until_the_budget_is_used(
    ullage, remote, home, recording
):
    set_config(home, "budget", cost_budget_per_user_7d=7.0)

    first, second = ullage("transcribe", str(recording)), ullage("transcribe", str(recording))

    [request] = remote.lookups
    assert first.out == "Open the file.\n"
    assert request.headers["authorization"] == "Bearer sesame-sesame"
    assert request.headers["content-type"].startswith("multipart/form-data; boundary=")
    assert b'name="model"\r\n\r\nears\r\n' in request.raw
    seconds = len(request.raw.partition(b"WAVEfmt")[2]) / 32_000
    [spend] = json.loads(ullage("usage", "--json").out)["by_model"]
    assert (spend["model"], spend["cost"]) == ("ears", pytest.approx(seconds, abs=0.01))
    assert "Raise cost_budget_per_user_7d" in second.err


def test_speech_is_not_sent_over_a_conversations_limit(ullage, remote, home, recording):
    remote.configure(home, context_window=32_000)

    run = ullage("--print", "--max-cost", "2", "--attach", str(recording), "Do this.")

    assert run.status == 3
    assert "Raise --max-cost" in run.err
    assert ENDPOINT not in [each.path for each in remote.lookups]


async def test_speech_is_charged_to_the_turn_that_it_starts(start, remote, home, recording):
    remote.configure(home, context_window=32_000)
    remote.script("Done.")
    set_config(home, "budget", cost_budget=7.0)
    chat = await start()
    chat.conversation.allow_unpriced()
    transcribe = partial(chat.agent.voice.transcribe, recording, chat.conversation, lambda *_: None)

    await transcribe()
    with pytest.raises(UllageError, match="Raise cost_budget"):
        await transcribe()
    await chat.ask("Open the file.")
    [gauge] = chat.conversation.gauges
    await transcribe()

    assert 3 < gauge.used < 7
    assert [each.path for each in remote.lookups].count(ENDPOINT) == 2


async def test_speech_waits_for_a_reply_that_has_reserved_the_rest_of_a_limit(
    start, remote, home, recording, monkeypatch
):
    remote.configure(home, context_window=32_000, price={"input": 0, "output": 1_000_000})
    remote.script(reply("Hi.").stalled(after=0))
    chat, lines, tries = await start(max_cost=1_000.0), [], []
    try_to_reserve = ProviderRecogniser._try_to_reserve

    async def note_try(*arguments):
        tries.append(await try_to_reserve(*arguments))
        remote.release()
        return tries[-1]

    monkeypatch.setattr(ProviderRecogniser, "_try_to_reserve", note_try)
    await chat.conversation.submit("Hello.")
    await until(lambda: remote.requests)

    await chat.agent.voice.transcribe(recording, chat.conversation, lambda t, _: lines.append(t))

    assert (tries[0], lines) == (False, ["Open the file."])


def test_a_providers_refusal_is_shown_and_costs_nothing(ullage, remote, recording):
    remote.routes[ENDPOINT] = error(401, "Incorrect API key provided.")

    run = ullage("transcribe", str(recording))

    assert "key" in run.err
    assert json.loads(ullage("usage", "--json").out)["by_model"] == []
