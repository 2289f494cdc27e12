"""Given nothing but an address, Ullage finds a real server's window and reads its overflows."""

import asyncio
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.fakes.catalogs import send, until
from tests.fakes.prompts import results
from ullage.domain.errors import UllageError
from ullage.domain.events import Notice
from ullage.domain.live import TextDelta
from ullage.domain.messages import AssistantMessage, UserMessage
from ullage.domain.window import Source, Window
from ullage.providers.interface import ErrorCode, ProviderError, Reported
from ullage.settings.config_file import edit_config
from ullage.settings.home import Home
from ullage.settings.programs import fetch_program, plan_fetch, program_path

TRAINED_TOKENS = 8192
READ = UserMessage(text="Read the file note.txt")
LLAMA_BACKENDS = ["chat_completions", "responses", "messages"]


def words(count):
    return UserMessage(text="one two three four " * (count // 4))


def configure(home, base_url, **keys):
    table = {"base_url": base_url, "temperature": 0.0} | keys
    edit_config(home.config_file, {("model", "tiny"): table})


def last_counts(items):
    return [item.counts for item in items if isinstance(item, Reported)][-1]


async def refusal(model, *messages, **options):
    with pytest.raises(ProviderError) as caught:
        await send(model, *messages, **options)
    return caught.value


@pytest.fixture(scope="module")
def ollama(gguf, tmp_path_factory):
    """The address of an Ollama that has the model as `tiny`, and a default window of 1,024."""
    cache = Home.at(Path(__file__).parents[2] / ".cache" / "home")
    program = program_path(cache, "ollama", "ollama")

    async def fetch():
        await fetch_program(cache, await plan_fetch(cache, "ollama", "* cpu*"))

    if not program.exists():
        try:
            asyncio.run(fetch())
        except UllageError as error:
            pytest.skip(f"{error.message} ({error.detail})")
    folder = tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environ = os.environ | {
        "HOME": str(folder),
        "USERPROFILE": str(folder),
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_CONTEXT_LENGTH": "1024",
        "OLLAMA_NO_CLOUD": "1",
    }
    log_file = folder / "server.log"
    with log_file.open("w") as log:
        server = subprocess.Popen([program, "serve"], env=environ, stdout=log, stderr=log)
    try:
        while "Listening on" not in log_file.read_text():
            assert server.poll() is None, log_file.read_text()
            time.sleep(0.05)
        (folder / "Modelfile").write_text(OLLAMA_RECIPE.replace("GGUF", str(gguf)))
        create = [program, "create", "tiny", "--file", folder / "Modelfile"]
        subprocess.run(create, env=environ, check=True, capture_output=True)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


OLLAMA_RECIPE = '''FROM GGUF
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
TEMPLATE """<|im_start|>system
{{ .System }}{{ range .Tools }}
{{ .Function.Name }}{{ end }}<|im_end|>
<|im_start|>user
Read the file a.txt<|im_end|>
<|im_start|>assistant
<tool_call>{"name": "read_file", "arguments": {"path": "a.txt"}}</tool_call><|im_end|>
<|im_start|>user
Read the file b.py<|im_end|>
<|im_start|>assistant
<tool_call>{"name": "read_file", "arguments": {"path": "b.py"}}</tool_call><|im_end|>
{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", \
"arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
'''


@pytest.mark.parametrize("backend", LLAMA_BACKENDS)
async def test_llama_gives_its_loaded_window_and_takes_back_a_tool_call(
    start_llama, home, launcher, backend
):
    llama = start_llama(2048)
    configure(home, llama.base_url, api_backend=backend)
    model = await launcher.model()

    first = await send(model, READ, max_output_tokens=64)
    reply = first[-1].message
    second = await send(model, READ, reply, *results(reply), max_output_tokens=16)
    plain = AssistantMessage(text="Hello.")
    third = await send(model, UserMessage(text="Hi."), plain, words(4), max_output_tokens=16)

    assert model.window == Window(2048, Source.LISTED)
    assert model.one_slot
    assert [call.name for call in reply.tool_calls] == ["read_file"]
    assert any(isinstance(item, TextDelta) for item in second + third)
    counts = [last_counts(items) for items in (first, second, third)]
    await until(lambda: len(llama.served()) == 3)
    assert [(c.input, c.output) for c in counts] == [(s.input, s.output) for s in llama.served()]


@pytest.mark.parametrize("backend", LLAMA_BACKENDS)
async def test_llamas_overflow_corrects_a_configured_window(start_llama, home, launcher, backend):
    configure(home, start_llama(1024).base_url, api_backend=backend, context_window=100_000)
    model = await launcher.model()

    error = await refusal(model, words(2000), estimated_input=2000)

    assert (error.code, error.window_tokens) == (ErrorCode.CONTEXT_TOO_LARGE, 1024)
    assert error.prompt_tokens > 2000
    assert model.window == Window(1024, Source.ERROR)


async def test_a_model_file_is_served_at_the_size_that_the_user_sets(
    gguf, home_with_llama, launcher
):
    table = {"gguf": str(gguf), "context_window": 2048}
    edit_config(home_with_llama.config_file, {("model", "tiny"): table})
    model = await launcher.model()
    assert (model.sources.listed, model.one_slot) == (2048, True)

    await model.set_window(1024)
    await model.prepare()

    assert (await refusal(model, words(1500))).window_tokens == 1024
    assert (await send(model, max_output_tokens=16))[-1].message


@pytest.mark.parametrize("path", ["", "/v1"])
async def test_ollama_is_recognised_by_either_of_its_addresses(ollama, home, launcher, path):
    configure(home, ollama + path)

    assert (await launcher.model()).window == Window(TRAINED_TOKENS, Source.LISTED)


async def test_ollama_is_asked_for_more_than_its_default_and_calls_tools(ollama, home, launcher):
    configure(home, ollama)
    model = await launcher.model()

    reply = (await send(model, READ, max_output_tokens=64))[-1].message
    second = await send(model, READ, reply, *results(reply), words(1000), max_output_tokens=16)

    assert [call.name for call in reply.tool_calls] == ["read_file"]
    assert last_counts(second).input > 1024


async def test_ollama_refuses_what_does_not_fit_instead_of_truncating(ollama, home, launcher):
    configure(home, ollama, api_backend="ollama", context_window=2048)
    model = await launcher.model()

    error = await refusal(model, words(3000), estimated_input=3000)

    assert error.code is ErrorCode.CONTEXT_TOO_LARGE
    assert model.window == Window(2048, Source.CONFIG)


async def test_a_window_above_what_ollama_loads_is_lowered(ollama, home, launcher):
    configure(home, ollama, api_backend="ollama", context_window=100_000)
    model = await launcher.model()

    await send(model, max_output_tokens=16)

    await until(lambda: model.window.tokens == TRAINED_TOKENS)


async def test_truncation_by_ollamas_openai_endpoint_is_noticed(ollama, home, launcher):
    configure(home, f"{ollama}/v1", api_backend="chat_completions")
    model = await launcher.model()

    items = await send(model, words(4000), estimated_input=4100, max_output_tokens=16)

    assert [item.kind for item in items if isinstance(item, Notice)] == ["context"]
    await until(lambda: model.window == Window(1024, Source.LISTED))
