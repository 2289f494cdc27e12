"""The smoke test of a bundle, on any system."""

import ast
import dataclasses
import os
import re
import sys
from importlib.util import find_spec

import acp
import pytest
from PIL import Image

from tests.acp.editor import Editor
from tests.fakes.provider import call
from tests.installers.making import CHECKOUT, run
from tests.installers.tour import FAREWELL, Tour
from tests.voice.speech import resembles, synthesise, whisper_file
from ullage import __version__
from ullage.executor.connection import DaemonConnection
from ullage.executor.launch import env_rules, local_launch
from ullage.settings.config_file import edit_config
from ullage_daemon.protocol.tools import Terminal

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


@pytest.fixture
def bundled(program, project):
    return lambda *words, **options: run(program, *words, cwd=project, env=os.environ, **options)


def all_that_the_source_imports():
    """Wherever the import stands, as `module` or `module:name`."""
    for path in (CHECKOUT / "app").rglob("*.py"):
        if path.stem != "__main__":
            yield ".".join(path.relative_to(CHECKOUT / "app").with_suffix("").parts)
        source = path.read_text(encoding="utf-8")
        yield from re.findall(r'import_module[(,]\s*"([\w.]+)"', source)
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import():
                    yield from (alias.name for alias in node.names)
                case ast.ImportFrom() if not node.module.startswith("ullage"):
                    yield from (f"{node.module}:{alias.name}" for alias in node.names)


def test_nothing_that_the_app_imports_is_missing(bundled):
    names = {name.removesuffix(".__init__") for name in all_that_the_source_imports()}
    # Some of the standard library is for another system.
    elsewhere = {name for name in sys.stdlib_module_names if not find_spec(name)}
    names = sorted(name for name in names if name.partition(":")[0] not in elsewhere)

    for start in range(0, len(names), 600):  # Windows limits a command line.
        assert bundled("--find-missing", *names[start : start + 600]) == ""
    assert "gguf: ModuleNotFoundError" in bundled("--find-missing", "gguf", status=1)


def test_a_turn_uses_every_tool(bundled, provider, home, project):
    tour = Tour(provider, home, project, mcp_on_demand=True)

    assert FAREWELL in bundled("--print", "Go.")

    assert "use_tool" in tour.check()


async def test_it_serves_an_editor(program, provider, home, project):
    provider.configure(home)
    provider.script("Hello.")
    editor = Editor(project)
    spawning = acp.spawn_agent_process(
        editor, str(program), "acp", env=os.environ, observers=[editor.observe]
    )

    async with spawning as (editor.agent, _):
        await editor.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        await editor.new()

        assert (await editor.ask("Hi."), editor.text()) == ("end_turn", "Hello.")


def test_the_doctor_finds_the_daemon_ripgrep_and_qt(bundled, provider, home, monkeypatch):
    provider.configure(home)
    monkeypatch.setenv("PATH", "")

    report = bundled("doctor")

    assert re.search(r"ok +ripgrep", report)
    assert re.search(r"(ok|warning) +tray +(Available|This desktop has none)", report)
    assert bundled("--version").split() == ["ullage", __version__]


def test_images_prices_and_telemetry_have_their_plugins_and_data(bundled, provider, home, project):
    provider.configure(home, model="gpt-4o")
    provider.script("Seen.")
    provider.routes["/v1/metrics"] = {}
    edit_config(home.config_file, {("telemetry", "otlp_endpoint"): provider.root_url})
    attached = []
    for form in ("png", "jpeg", "gif", "webp", "bmp", "tiff"):
        Image.new("RGB", (8, 8)).save(project / f"a.{form}")
        attached += ["--attach", f"a.{form}"]

    bundled("--print", "Look.", *attached)

    assert provider.requests[0].raw.count(b";base64,") == 6
    assert "/v1/metrics" in [lookup.path for lookup in provider.lookups]
    assert "128,000" in bundled("models")


@pytest.fixture(scope="session")
def whisper():
    """As a session's fixture, it is fetched before the test loses the network."""
    return whisper_file()


@on_linux
def test_it_recognises_speech(bundled, home, whisper, tmp_path):
    said = "Please open the settings file and then run all of the tests again."
    edit_config(home.config_file, {("voice", "model"): str(whisper)})

    assert resembles(bundled("transcribe", synthesise(said, tmp_path / "said.wav")), said)


def test_it_carries_the_licences(program):
    [file] = program.parents[sys.platform == "darwin"].glob("[_R]*/licences.txt")
    text = file.read_text(encoding="utf-8")
    titles = [title.lower() for title in re.findall(r"={80}\n(\S+).*\n={80}", text)]
    bundled = [path.name.split("-")[0] for path in file.parent.glob("*.dist-info")]

    assert "GNU LESSER GENERAL PUBLIC LICENSE" in text
    assert "you may replace them" in text
    assert {"mit", "bsd-3-clause", "mpl-2.0", "unicode-3.0"} <= {*titles}
    for part in ("harfbuzz", "libmpdec", "libffi"):
        assert part in text
    for name in ("python", "qt", "ripgrep", "pyinstaller", *bundled):
        assert re.sub(r"[_.]", "-", name.lower()) in [re.sub(r"[_.]", "-", t) for t in titles]


@on_posix
@pytest.mark.parametrize("own", [{}, {"LD_LIBRARY_PATH": "/own/lib", "QT_PLUGIN_PATH": "/own/qt"}])
def test_a_child_of_the_app_has_exactly_the_users_environment(program, own):
    environ = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "VIRTUAL_ENV": "/own/venv"} | own
    reading, writing = os.pipe()  # The watchdog runs its command for as long as this is open.
    watchdog = [program, "--run-module", "ullage.models.local.parent_watchdog"]

    printed = run(*watchdog, "env", env=environ, input=None, stdin=reading)

    os.close(reading), os.close(writing)
    seen = dict(line.split("=", 1) for line in printed.splitlines())
    seen.pop("__CF_USER_TEXT_ENCODING", None)  # macOS adds it to every process.
    assert seen == environ


@on_linux
async def test_a_sandboxed_command_has_the_users_environment(program, home, project):
    route = local_launch(str(project), home, env_rules([], [], []))
    environ = {"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": "/own/lib", "HOME": os.environ["HOME"]}
    daemon = str(program.with_name("ullage-daemon"))
    route = dataclasses.replace(route, arguments=[daemon], env=environ)
    connection = await DaemonConnection.open(route, lambda _: None)
    await connection.send(dataclasses.replace(route.initialize, environment={}), None).answer
    command = Terminal(command="env; touch /usr/x", sandboxed=True, change_set="t")

    text = (await connection.send(command, None).answer)["text"]

    await connection.close()
    assert "LD_LIBRARY_PATH=/own/lib\n" in text
    assert "Read-only file system" in text
    assert not re.search(r"_internal|_PYI|_ORIG", text)


@on_posix
def test_the_daemon_travels_to_another_machine(bundled, provider, home, project, monkeypatch):
    provider.configure(home)
    provider.script(call("terminal", command="echo $((6 * 7))"), "Done.")
    ssh = home.data_dir / "ssh"
    ssh.write_text('#!/bin/sh\nfor last; do :; done\neval "$last"\n')
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{ssh.parent}:{os.environ['PATH']}")

    bundled("--print", "Go.", "--permissions=full", f"--folder=ssh://there.test{project}")

    assert "42" in provider.requests[-1].messages[-1]["content"]
