"""A workspace with its real daemon, as the tests of the daemon and the executor use it."""

import asyncio
import contextlib
import os
import time

import psutil
import pytest

from ullage.executor.client import Executor
from ullage_daemon.protocol.tools import (
    EditFile,
    ReadFile,
    ReadTerminal,
    Ripgrep,
    Terminal,
    WriteFile,
)


class DaemonHarness:
    """The daemon starts with the first call, so a test can set the environment before it."""

    def __init__(self, root, user_home, home):
        self.root, self.user_home, self.home = root, user_home, home
        self.location = str(root)
        self.keys, self.allow_env, self.background = [], [], []
        self.sandboxed = False
        self.questions, self.says_yes = [], False
        self._executor = None

    @property
    def executor(self):
        self._executor = self._executor or Executor(
            self.location,
            self.home,
            allow_env=self.allow_env,
            secrets=lambda: self.keys,
            on_background=self.background.append,
        )
        return self._executor

    def put(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, path, **more):
        return self.executor.call(ReadFile(path=path, **more))

    def write(self, path, content, **more):
        return self.executor.call(WriteFile(path=path, content=content, change_set="t", **more))

    def edit(self, path, old, new, **more):
        request = EditFile(path=path, old_text=old, new_text=new, change_set="t", **more)
        return self.executor.call(request)

    def run(self, command, on_output=None, **more):
        more.setdefault("sandboxed", self.sandboxed)
        request = Terminal(command=command, change_set="t", **more)
        return self.executor.call(request, on_output, self._answer)

    def follow(self, number, on_output=None, **more):
        return self.executor.call(ReadTerminal(id=number, **more), on_output, self._answer)

    async def _answer(self, question):
        self.questions.append(question)
        return question.needs if self.says_yes else ()

    async def next_exit(self, owner):
        news = []
        await until(lambda: news.extend(self.executor.take_exits(owner)) or news)
        return news

    def search(self, pattern=None, **more):
        return self.executor.call(Ripgrep(pattern=pattern, **more))

    async def reopen(self, folder):
        await self.executor.close()
        self.location, self._executor = str(folder), None

    async def use_sandbox(self):
        if reason := (await self.executor.initialize()).no_sandbox_reason:
            pytest.skip(reason)
        self.sandboxed = True


@pytest.fixture
async def harness(tmp_path, home, monkeypatch):
    root, user_home = tmp_path / "the 项目", tmp_path / "user"
    root.mkdir()
    user_home.mkdir()
    (user_home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    monkeypatch.setenv("HOME", str(user_home))
    monkeypatch.setenv("USERPROFILE", str(user_home))
    monkeypatch.setenv("SHELL", "/bin/sh")
    harness = DaemonHarness(root.resolve(), user_home.resolve(), home)
    yield harness
    await harness.executor.close()


def daemon_process():
    (daemon,) = [each for each in psutil.Process().children() if "ullage_daemon" in each.cmdline()]
    return daemon


def odd_seconds():
    """An argument for `sleep` that tells its processes from all others on the machine."""
    return f"60.{int.from_bytes(os.urandom(5))}"


def sleepers(seconds):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cmdline() == ["sleep", seconds]:
                found.append(process)
    return found


async def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.02)
