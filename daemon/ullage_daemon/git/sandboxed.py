"""Has git run its hooks, filters and merge drivers in the sandbox, as they may run a model's code.

Git itself stays outside, where it can sign with the user's keys.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ullage_daemon.errors import RefusedError
from ullage_daemon.git.running import Git
from ullage_daemon.protocol.sandbox import Access
from ullage_daemon.sandbox.layout import CommandSpec
from ullage_daemon.sandbox.sandbox import Sandbox

_NAMES_PROGRAM = re.compile(
    r"filter\..+\.(clean|smudge|process)|hook\..+\.command|merge\..+\.driver"
)
# Git replaces each of these with a name that it has quoted.
_QUOTED_PLACEHOLDER = re.compile(r"%[fPSXY]")
# Git LFS runs nothing of the project's, and needs the user's credentials.
_GIT_LFS = re.compile(r"git-lfs [a-z-]+( --skip)?( -- %f)?")
# Git's settings for its children would send a hook's own git to the wrappers, which it can't see.
_INSIDE = 'unset GIT_CONFIG_PARAMETERS; cd "$0" 2>/dev/null; exec "$@"'


@contextmanager
def with_sandboxed_programs(
    git: Git, sandbox: Sandbox, grants: Sequence[Access], *, hooks: bool = True
) -> Iterator[Git]:
    """Yield a git whose hooks and filters run in the sandbox, or the same one if there is none."""
    runnable = git.hooks() if hooks else []
    entries = (entry.partition("\n") for entry in git.run("config", "--list", "-z").split("\0"))
    programs = {
        key: value
        for key, _, value in entries
        if _NAMES_PROGRAM.fullmatch(key) and value and not _GIT_LFS.fullmatch(value)
    }
    outside = git.without_planted_programs()
    if sandbox.unavailable or not (runnable or programs):
        yield git if runnable or programs else outside
        return
    confinement = sandbox.confine(CommandSpec("git", git.top, git.env, grants))
    confinement.gate.close()  # Nobody is asked, so only the standing rules grant a connection.
    launcher = confinement.enter(git.env, supervised=False)
    try:
        with tempfile.TemporaryDirectory() as folder:
            changed = [f"{k}={v}" for k, v in launcher.env.items() if outside.env.get(k) != v]
            dropped = [word for name in git.env.keys() - launcher.env for word in ("-u", name)]
            enter = shlex.join(["env", *dropped, *changed, *launcher.prefix, "sh", "-c", _INSIDE])
            wrapper = _write_script(Path(folder, "enter"), f'{enter} "$PWD" "$@"')
            for hook in runnable:
                _write_script(Path(folder, hook.name), f'{shlex.join([wrapper, str(hook)])} "$@"')
            settings = {key: _wrapped(wrapper, value) for key, value in programs.items()}
            yield replace(
                outside, settings=settings, hooks_folder=folder, inherited=launcher.descriptors
            )
    except RefusedError as error:
        notes = confinement.gate.take_notes() + confinement.diagnose(str(error), failed=True)[1]
        raise RefusedError("\n".join([str(error), *(f"[{note}]" for note in notes)])) from error
    finally:
        confinement.finish()


def _write_script(path: Path, command: str) -> str:
    path.write_bytes(os.fsencode(f"#!/bin/sh\nexec {command}\n"))
    path.chmod(0o700)
    return str(path)


def _wrapped(wrapper: str, command: str) -> str:
    """Wrap a command. Git fills in its placeholders, or else appends a hook's arguments."""
    if names := _QUOTED_PLACEHOLDER.findall(command):
        script = _QUOTED_PLACEHOLDER.sub(lambda name: f'"${names.index(name[0]) + 1}"', command)
        return " ".join([shlex.join([wrapper, "sh", "-c", script, "sh"]), *names])
    return shlex.join([wrapper, "sh", "-c", f'{command} "$@"', "sh"])
