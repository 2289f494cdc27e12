"""`ullage transcribe` and `--attach`, with the real recogniser's process."""

import json
import subprocess

import pytest

from tests.fakes.steps import Raw, error
from tests.harness import set_config, text_of
from tests.voice.speech import resembles, synthesise, whisper_file, write_wav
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


def test_a_providers_refusal_is_shown_and_costs_nothing(ullage, remote, recording):
    remote.routes[ENDPOINT] = error(401, "Incorrect API key provided.")

    run = ullage("transcribe", str(recording))

    assert "key" in run.err
    assert json.loads(ullage("usage", "--json").out)["by_model"] == []
