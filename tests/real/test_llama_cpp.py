"""The whole app against real llama.cpp. The server's own log is the judge of every count."""

import json

import psutil
import pytest

from tests.harness import Chat
from tests.models.local.hosts import FileHost
from tests.real.downloads import TEMPLATE
from tests.ui.driver import Driver
from tests.ui.setup.clicks import choose_file, click, see, until
from ullage.domain.events import TurnEnd
from ullage.domain.live import TextDelta
from ullage.models.local.install import Downloads
from ullage.models.local.server import EXECUTABLE
from ullage.settings.config_file import edit_config, load_config
from ullage.settings.programs import size_label
from ullage.ui.setup.page import SetupPage

REQUEST = "Read the file note.txt"
# The model can know this word only from the file.
WORD = "walnut"


@pytest.fixture(autouse=True)
def _note(project):
    (project / "note.txt").write_text(f"The cask is made of {WORD}.\n")


@pytest.fixture
def llama(start_llama, home):
    """A running server, of which Ullage is told only the address."""
    llama = start_llama(6_144)
    table = {"base_url": llama.base_url, "temperature": 0, "max_completion_tokens": 100}
    edit_config(home.config_file, {("model", "smol"): table})
    return llama


@pytest.fixture
async def open_window(qapp, project):
    drivers = []

    async def launch():
        drivers.append(driver := Driver(project))
        await driver.loaded()
        return driver

    yield launch
    for driver in drivers:
        await driver.close()


def running_servers():
    return [each for each in psutil.Process().children(recursive=True) if each.name() == EXECUTABLE]


async def ask_and_see_the_answer(app):
    """Return the pieces in which the answer came."""
    conversation = await app.until(lambda: app.state.conversation)
    updates = Chat(app.state.agent, conversation).seen
    await app.ready("Message")
    app.send(REQUEST)
    await until(lambda: updates.all(TurnEnd), timeout_s=300)
    await app.idle()
    assert updates.outcome == "completed", app.text
    pieces = [delta.text for delta in updates.all(TextDelta)]
    assert WORD in "".join(pieces)
    assert "".join(pieces).strip() in app.text
    return pieces


def test_print_reads_a_file_and_reports_the_servers_counts(llama, ullage):
    run = ullage("--print", "--json", REQUEST)

    assert run.status == 0, run.err
    [call], [result] = run.events("tool_call"), run.events("tool_result")
    assert (call["name"], json.loads(call["arguments"])) == ("read_file", {"filename": "note.txt"})
    assert WORD in result["text"]
    assert WORD in run.events("assistant_message")[-1]["text"]

    first, last = served = llama.served()
    usages = run.events("usage")
    assert [(u["input"], u["cached_input"], u["output"]) for u in usages] == [
        (each.input, each.cached_input, each.output) for each in served
    ]
    assert {(u["source"], u["window"]) for u in usages} == {("provider", 6_144)}
    assert f"tokens {last.input + last.output}/6144" in run.err
    assert last.cached_input >= first.input, "the second request did not extend the first"


async def test_the_window_streams_the_answer_and_shows_the_servers_counts(llama, open_window):
    app = await open_window()

    pieces = await ask_and_see_the_answer(app)

    _, last = llama.served()
    assert len(pieces) > 3
    assert f"tokens {last.input + last.output}/6144" in app.text
    assert f"{last.input + last.output:,}" in app.find("Context:").text()


async def test_a_file_chosen_on_the_set_up_page_does_the_job(home_with_llama, gguf, open_window):
    app = await open_window()
    await click(app.window, "Run a model on this computer")
    await choose_file(app.window, gguf)
    await click(app.window, "Use this model")

    await ask_and_see_the_answer(app)

    assert "/8192" in app.text
    assert len(running_servers()) == 1
    await app.close()
    assert not running_servers()


async def test_a_downloaded_model_without_tools_is_pointed_out(qapp, home_with_llama, gguf):
    home, template = home_with_llama, TEMPLATE.read_bytes()
    plain = b"{% for message in messages %}{{ message.content }}{% endfor %}".ljust(len(template))
    with FileHost() as hub:
        model = hub.add_model(gguf.read_bytes().replace(template, plain))
        downloads = Downloads(models=[model], hub_url=hub.url)
        page = SetupPage(home, {}, local_presets=[], hosted_presets=[], downloads=downloads)
        saved = []
        page.finished.connect(saved.append)
        page.show()
        await click(page, "Run a model on this computer")
        await click(page, f"Download {size_label(model.size_bytes)}")

        await see(page, "has no tool calls")
        assert not home.config_file.exists()
        await click(page, "Use it anyway")

        assert await until(lambda: saved) == ["tiny-1b"]
        page.close()
    assert load_config(home.config_file).config.model["tiny-1b"].gguf == str(model.path(home))
    assert not running_servers()
