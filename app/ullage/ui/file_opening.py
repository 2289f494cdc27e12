"""Opens a file of the project in the user's editor.

The system's own opener is never used: it runs programs, scripts and launchers that it is handed.
"""

import asyncio
import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QProcess, QStandardPaths

from ullage.domain.errors import UllageError
from ullage.domain.locations import authority_of, is_remote
from ullage.settings.user_environment import user_environment
from ullage.ui.app_state import AppState

_EDITORS = {  # These editors have their own window. They are looked for in this order.
    program: f"{program} {arguments}"
    for programs, arguments in [
        ("code cursor windsurf codium", "--goto {path}:{line}"),
        ("zed zeditor subl", "{path}:{line}"),
        ("idea pycharm kate kwrite mate", "--line {line} {path}"),
        ("gnome-text-editor gedit xed pluma geany gvim emacs", "+{line} {path}"),
        ("notepad++", "-n{line} {path}"),
        ("mousepad notepad", "{path}"),
    ]
    for program in programs.split()
}
_MACOS_TEXT_EDITOR = "open -t {path}"
_OPENER = re.compile(
    r"(\w+-)?open\d?|gio|kioclient\d?|mimeopen|wslview|start|explorer|cmd", re.IGNORECASE
)
_NAMES_AN_APP = {"-a", "-b", "-e", "-t"}
_PLACEHOLDER = re.compile(r"\{(path|line)\}")
_HARMLESS_NAME = re.compile(r"([A-Z]:[\w\\ .-]+)|[\w/ .,:=+@-]+")
_ADVICE = "Set the editor's command in Settings, such as: code --goto {path}:{line}"


def open_in_editor(state: AppState, path: str, line: int | None = None) -> None:
    """Open `path`, which may be relative to the front project, and report any failure."""
    if state.agent and state.conversation:
        editor, workspace = state.agent.config.appearance.editor, state.conversation.workspace
        state.tasks.spawn(asyncio.to_thread(start_editor, editor, workspace, path, line or 1))


def detected_editor(environ: Mapping[str, str] = os.environ) -> str | None:
    """Return the command for the editor in VISUAL or EDITOR, or else for the first installed."""
    named = [Path(environ.get(name, "").partition(" ")[0]).stem for name in ("VISUAL", "EDITOR")]
    for program in [*named, *_EDITORS]:
        if program in _EDITORS and _installed(program, environ):
            return _EDITORS[program]
    return _MACOS_TEXT_EDITOR if sys.platform == "darwin" else None


def editor_command(template: str, path: str, line: int) -> list[str]:
    """Build the command. It is split before it is filled, so no file name can add an argument."""
    try:
        program, *words = shlex.split(template.replace("\\", "/") if os.name == "nt" else template)
    except ValueError as error:
        raise _bad_editor(f"The editor's command can't be read: {str(error).lower()}.") from error
    is_opener = _OPENER.fullmatch(Path(program).stem) and _NAMES_AN_APP.isdisjoint(words)
    if is_opener or _PLACEHOLDER.search(program):
        raise _bad_editor(f"“{program}” is not an editor, and might run the file.")

    def fill(word: str) -> str:
        name = _inside_a_command(word, path) if " " in word and "{path}" in word else path
        return _PLACEHOLDER.sub(lambda found: name if found[1] == "path" else str(line), word)

    return [program, *map(fill, words)]


def _inside_a_command(command: str, path: str) -> str:
    """Quote a path inside a command, as after `sh -c`. Refuse any that may need escaping."""
    if not _HARMLESS_NAME.fullmatch(path):
        raise _bad_editor(f"Part of the name {path} could be run as a command in “{command}”.")
    is_quoted = any(command.partition("{path}")[0].count(mark) % 2 for mark in "'\"")
    return path if is_quoted or " " not in path else shlex.quote(path)


def start_editor(template: str | None, workspace: str, path: str, line: int) -> None:
    """Start the editor. This may wait for the user's shell profile, so call it on a thread."""
    file, environ = str(_local_file(workspace, path)), user_environment()
    if not (template := template or detected_editor(environ)):
        raise _bad_editor(f"No editor was found to open {path} in.")
    name, *arguments = editor_command(template, file, line)
    program = _installed(_expanded(name), environ)
    if program.lower().endswith((".cmd", ".bat")) and re.search(r'[&|<>^%!"]', file):
        raise _bad_editor(f"Windows would read part of the name {path} as a command for “{name}”.")
    if not (program and QProcess.startDetached(program, arguments)[0]):
        raise _bad_editor(f"The editor “{name}” could not be started.")


def _installed(program: str, environ: Mapping[str, str]) -> str:
    """Find `program`, but never in the current folder (maybe the project), as Windows would."""
    folders = filter(os.path.isabs, environ.get("PATH", "").split(os.pathsep))
    return QStandardPaths.findExecutable(program, [*folders, os.devnull])  # Never an empty list.


def _local_file(workspace: str, path: str) -> Path:
    if is_remote(workspace):
        host = authority_of(workspace)
        raise UllageError(
            "file_is_remote",
            f"{path} is on {host}, and the editor opens only files on this machine. "
            "Open it in an editor that is connected there.",
        )
    file = Path(workspace, _expanded(path))
    # Windows signs in to another machine's share as soon as it is looked at.
    is_foreign = file.drive.startswith("\\\\") and file.drive != Path(workspace).drive
    if is_foreign or not os.path.isfile(file):  # noqa: PTH113  # Path's raises on long names.
        raise UllageError(
            "no_such_file",
            f"There is no file {file}. It may have been moved, or be in another folder.",
        )
    return file


def _expanded(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111  # Path's raises for a user who is unknown.


def _bad_editor(problem: str) -> UllageError:
    return UllageError("bad_editor", f"{problem} {_ADVICE}")
