"""Keeps every test away from the user's own home, keys, keyring and display."""

import os
import signal
import time

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from ullage.providers.presets import presets
from ullage.settings.home import Home

pytest_plugins = [
    "tests.fakes.catalogs",
    "tests.fakes.keyrings",
    "tests.fakes.provider",
    "tests.fakes.authorisation",
    "tests.harness",
    "tests.systems",
]

# Started in the background, pytest would ignore SIGINT, and so would all that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["QT_QPA_PLATFORM"] = "offscreen"
if "WINDIR" in os.environ:  # Off the screen, Qt does not look for Windows' fonts.
    os.environ.setdefault("QT_QPA_FONTDIR", os.environ["WINDIR"] + r"\Fonts")
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"

settings.register_profile("ullage", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("ullage")
# Hypothesis also draws on the constants in whichever of our modules have been imported, so its
# examples would depend on which tests had run before in the same process.
providers.is_local_module_file = lambda _: False

MIDNIGHT_MARGIN_S = 45


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol():
    """Start no test just before midnight, when daily budgets renew. This is outside its timeout."""
    now = time.localtime()
    left_s = 86_400 - (now.tm_hour * 3600 + now.tm_min * 60 + now.tm_sec)
    if left_s <= MIDNIGHT_MARGIN_S:
        time.sleep(left_s + 1)
    return (yield)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home for Ullage, named in the environment."""
    ours = [
        name for name in os.environ if name.startswith(("ULLAGE_", "GROK_", "CLAUDE_", "CODEX_"))
    ]
    ours.append("PYTHONUTF8")  # Only the tests' own files need it, and a user doesn't have it.
    for name in ours + [preset.env_key for preset in presets().values() if preset.env_key]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ULLAGE_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
    monkeypatch.setenv("USERPROFILE", os.environ["HOME"])  # Windows has this in place of HOME.
    # Whichever language servers this machine has would add to the results of edits.
    monkeypatch.setenv("ULLAGE_CHECK_EDITS", "0")
    return Home.find()


@pytest.fixture(autouse=True)
def no_listener_fails(caplog):
    """The agent only logs a listener that raises, which would hide a front end's fault."""
    yield
    failures = [each for each in caplog.get_records("call") if each.message == "A listener failed."]
    assert not failures, failures[0].exc_text
