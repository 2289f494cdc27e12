"""The .deb, installed with apt in a minimal Debian and used there by an ordinary user."""

import os
import re
import signal
import ssl
import subprocess
import time
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest
import trustme

from tests.fakes.provider import FakeProvider, call
from tests.installers.debian import User
from tests.installers.making import run
from tests.installers.tour import FAREWELL, Tour
from ullage import __version__

ENTRY = "/usr/share/applications/ullage.desktop"


def until(condition):
    give_up_s = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < give_up_s, "It never happened."
        time.sleep(0.05)
    return value


@pytest.fixture
def user(root, tmp_path):
    return User(root, tmp_path / "home")


@pytest.fixture
def start():
    """Starts a program, which is ended with all its children when the test is."""

    def end(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def start(*command, **options):
        process = stack.enter_context(subprocess.Popen(command, process_group=0, **options))
        stack.callback(end, process)
        return process

    with ExitStack() as stack:
        yield start


@pytest.fixture
def display(start, monkeypatch):
    """The X server is outside the root, so that it brings no library into it."""
    xvfb = ["Xvfb", "-displayfd", "1", "-nolisten", "unix", "-noreset"]
    server = start(*xvfb, "-screen", "0", "1280x900x24", stdout=subprocess.PIPE)
    monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
    assert b"ready\n" in start("openbox", "--startup", "echo ready", stdout=subprocess.PIPE).stdout
    run("setxkbmap", "-layout", "us", "-variant", "intl", env=os.environ)  # It has dead keys.
    return SimpleNamespace(name=os.environ["DISPLAY"], server=server)


def xdotool(*words):
    return subprocess.run(["xdotool", *words], capture_output=True, text=True).stdout.split()


def failed_connections():
    """With only loopback, any other attempt fails, and the kernel counts it."""
    counts = run("nstat", "--ignore", "--noupdate", "--zeros")
    return dict(re.findall(r"(\w+(?:OutNoRoutes|NoPorts|AttemptFails)) +(\d+)", counts))


def test_it_starts_from_its_desktop_entry_and_uses_every_tool(root, user, provider, display, start):
    assert not list(root.folder.glob("usr/bin/python*"))
    tour = Tour(provider, user.home, user.project)
    # `gio` returns at once, and the pipe stays open for as long as the app runs.
    launch = f"gio launch {ENTRY} /home/user/project | cat"
    app = start(*user.command("sh", "-c", launch, DISPLAY=display.name))

    [window] = until(lambda: xdotool("search", "--onlyvisible", "--name", "^project .* Ullage$"))
    # The dead key is first, because Qt inserts a composed letter ahead of keys that are queued.
    xdotool("windowactivate", "--sync", window, "key", "dead_acute", *"ecole", "Return")
    # The key answers the model's question, whenever that comes.
    until(lambda: xdotool("key", "ctrl+1") or tour.is_over)

    results = tour.check()
    assert "école" in str(provider.requests[0].messages[-1])
    assert "/usr/lib/ullage" not in results["mcp__shell__env"]
    assert window in xdotool("search", "--class", "^ullage$")
    until(lambda: FAREWELL in user.run("ullage", "conversations", "search", "every tool"))
    xdotool("key", "ctrl+q")
    assert app.wait(30) == 0
    assert set(failed_connections().values()) == {"0"}
    assert (user.home.log_dir / "window.log").read_text().strip().endswith("has started.")


def test_it_ends_with_its_display(user, provider, display, start):
    provider.configure(user.home)
    app = start(*user.command("ullage", ".", DISPLAY=display.name))
    until(lambda: xdotool("search", "--name", "^project .* Ullage$"))

    display.server.kill()

    assert app.wait(30) == 0


def test_it_paints_on_wayland(user, provider, start):
    provider.configure(user.home)
    (runtime := user.folder / "runtime").mkdir(mode=0o700)
    weston = ["weston", "--backend=headless-backend.so", "--use-pixman", "--socket=wayland-0"]
    start(*weston, "--no-config", env=os.environ | {"XDG_RUNTIME_DIR": str(runtime)})
    until((runtime / "wayland-0").exists)
    session = {"XDG_RUNTIME_DIR": "/home/user/runtime", "WAYLAND_DISPLAY": "wayland-0"}
    protocol = user.folder / "protocol"

    with protocol.open("w") as file:
        start(*user.command("ullage", ".", WAYLAND_DEBUG="1", **session), stderr=file)

    until(lambda: re.search(r'set_title\("project .* Ullage"', protocol.read_text()))
    until(lambda: re.search(r"wl_surface@\d+\.enter", protocol.read_text()))
    assert 'set_app_id("ullage")' in protocol.read_text()


def test_every_library_comes_with_it_and_a_missing_one_is_named(root, user, display):
    linked = "find /usr/lib/ullage -name '*.so*' ! -name libqgtk3.so -exec ldd {} +"
    with_own = "/usr/lib/ullage/_internal"
    assert "not found" not in user.run("sh", "-c", linked, LD_LIBRARY_PATH=with_own)

    [library] = root.folder.glob("usr/lib/*/libxcb-cursor.so.0")
    aside = library.rename(library.with_name("aside"))
    try:
        assert "apt-get install libxcb-cursor0\n" in user.run(
            "ullage", DISPLAY=display.name, status=2
        )
    finally:
        aside.rename(library)


def test_a_first_run_offline_chats_counts_searches_and_tries_nothing_else(user, provider):
    provider.configure(user.home)
    (user.project / "cask.txt").write_text("oak\n")
    write_outside = call("terminal", command='touch "$(echo ~)/x"')
    provider.script(call("ripgrep", pattern="oak"), write_outside, "Done.")

    events = user.run("ullage", "--print", "--json", "Look.")

    assert "cask.txt" in provider.requests[1].messages[-1]["content"]
    assert "Read-only file system" in provider.requests[2].messages[-1]["content"]
    assert re.search(r'"estimated_input": [1-9]', events)
    assert set(failed_connections().values()) == {"0"}


def test_an_authority_is_trusted_once_the_system_trusts_it(root, user):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with FakeProvider(tls=context) as provider:
        provider.configure(user.home)
        provider.script("Hello.")
        assert "add it to the system's store" in user.run("ullage", "--print", "Hi.", status=1)

        authority.cert_pem.write_to_path(root.folder / "usr/local/share/ca-certificates/own.crt")
        root.run("update-ca-certificates")

        assert "Hello." in user.run("ullage", "--print", "Hi.")


def test_its_desktop_entry_and_appstream_data_are_valid(root):
    assert run("desktop-file-validate", f"{root.folder}{ENTRY}") == ""
    assert list(root.folder.glob("usr/share/icons/hicolor/*/apps/ullage.png"))
    [metainfo] = root.folder.glob("usr/share/metainfo/*Ullage*")
    validate = ["appstreamcli", "validate", "--no-net", "--no-color", metainfo]
    report = subprocess.run(validate, capture_output=True, text=True).stdout
    # The project has no home page.
    assert set(re.findall(r"^[EW]: \S+ (\S+)", report, re.MULTILINE)) <= {"url-homepage-missing"}
    assert "Validation" in report


def test_upgrading_and_removing_keep_conversations(root, user, provider, tmp_path):
    provider.configure(user.home)
    provider.script("Oak.", "Chestnut.", "Acacia.")
    user.run("ullage", "--print", "Name a wood.")
    run("dpkg-deb", "--raw-extract", root.package, tmp_path / "next")
    run("sed", "-i", "/^Version/s/$/.1/", tmp_path / "next/DEBIAN/control")
    run("dpkg-deb", "-Znone", "--build", tmp_path / "next", tmp_path / "next.deb")
    home = ["--bind", user.folder, "/home/user"]

    root.install(tmp_path / "next.deb", *home)
    assert f"{__version__}.1" in root.run("dpkg-query", "--show", "ullage")
    user.run("ullage", "--print", "--continue", "Another.")
    root.apt("purge", "ullage", mounts=home)
    assert not list((root.folder / "usr").rglob("*ullage*"))
    root.install(root.package, *home)
    user.run("ullage", "--print", "--continue", "Another.")

    assert re.search(r"Oak\..*Chestnut\.", str(provider.requests[-1].messages))
