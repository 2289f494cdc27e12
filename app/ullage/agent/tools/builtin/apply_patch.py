"""The `apply_patch` tool, and its format: the one that OpenAI's models are trained to write."""

import math
import os
import re
from dataclasses import replace
from itertools import groupby, pairwise

from ullage.agent.tools.base import Arguments, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.file_changes import change_files
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage_daemon.protocol.tools import ApplyPatch, FilePatch, PatchHunk, ToolOutput

# Each file costs a request to the daemon, and the user reads them all in one question.
MOST_FILES = 200

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_HEREDOC = re.compile(r"<<-? *(['\"]?)(\w+)\1 *\n(.*)\n\2", re.DOTALL)
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: *(\S.*)")
_MOVE = re.compile(r"\*\*\* Move to: *(\S.*)")
# Models add a unified diff's line numbers from habit. They are ignored, as the text places a hunk.
_ANCHOR = re.compile(r"@@(?: -\d+(?:,\d+)? \+\d+(?:,\d+)? @@)?(.*?)(?: @@)?")
_SHAPE = f"{_BEGIN}\n*** Update File: PATH\n@@\n context\n-old line\n+new line\n{_END}"

# A line of the patch, with its number for error messages.
_Line = tuple[int, str]


class ApplyPatchArguments(Arguments):
    patch: Text
    cwd: str = ""


class ApplyPatchTool(Tool[ApplyPatchArguments]):
    name = "apply_patch"
    description = "Add, update, move and delete files with a patch."
    arguments = ApplyPatchArguments
    min_window_tokens = math.inf  # Models that know the format use it without being told.

    @classmethod
    def describe(cls, arguments: ApplyPatchArguments) -> CallDescription:
        try:
            files = parse_patch(arguments.patch, arguments.cwd)
        except ToolError:
            return CallDescription("Patch", "", "edit", detail=arguments.patch)
        paths = list(dict.fromkeys(file.move_to or file.path for file in files))
        is_one_file = len(paths) == 1 and files[-1].action != "delete"
        path = paths[0] if is_one_file else None
        return CallDescription("Patch", ", ".join(paths), "edit", path=path)

    async def run(self, arguments: ApplyPatchArguments, context: ToolContext) -> ToolOutput:
        files = parse_patch(arguments.patch, arguments.cwd)
        paths = dict.fromkeys(path for file in files for path in (file.path, file.move_to) if path)
        places = [await context.resolve(path) for path in paths]
        request = ApplyPatch(
            files=files,
            permitted=tuple(place.path for place in places),
            change_set=context.changes.change_set,
        )
        return await change_files(request, places, context)


def parse_patch(patch: str, cwd: str = "") -> tuple[FilePatch, ...]:
    """Parse a patch, and raise `ToolError` unless all of it is understood."""
    text = patch.replace("\r\n", "\n").strip()
    if heredoc := _HEREDOC.fullmatch(text):
        text = heredoc[3].strip()
    lines = list(enumerate(text.split("\n"), 1))
    if lines[0][1].strip() != _BEGIN:
        raise _invalid(f"The patch must start with {_BEGIN}. Its shape is:\n{_SHAPE}")
    if lines[-1][1].strip() != _END:
        raise _invalid(f"The patch does not end with {_END}, so it may be cut off. Send all of it.")
    body = lines[1:-1]
    starts = _section_starts(body)
    if not starts or any(text.strip() for _, text in body[: starts[0]]):
        raise _invalid(f"Each file needs *** Add File:, Update File: or Delete File:.\n{_SHAPE}")
    if len(starts) > MOST_FILES:
        raise _invalid(f"A patch can have at most {MOST_FILES} files. Send it in parts.")
    files = (_file_patch(body[start:end]) for start, end in pairwise([*starts, len(body)]))
    return tuple(
        replace(f, path=_joined(cwd, f.path), move_to=_joined(cwd, f.move_to or "") or None)
        for f in files
    )


def _section_starts(lines: list[_Line]) -> list[int]:
    """Find each file's header. Inside an update, an indented header is a line of context."""
    starts, is_update = [], False
    for index, (_, text) in enumerate(lines):
        if header := _HEADER.fullmatch(text.rstrip() if is_update else text.strip()):
            starts.append(index)
            is_update = header[1] == "Update"
    return starts


def _file_patch(section: list[_Line]) -> FilePatch:
    (number, first), *lines = section
    action, path = _HEADER.findall(first.strip())[0]
    lines = _without_last_blanks(lines)
    if action == "Add":
        for number, text in lines:
            if text and not text.startswith("+"):
                raise _invalid(f"Line {number} of the patch must start with +, in a new file.")
        content = "".join(f"{text[1:]}\n" for _, text in lines)
        return FilePatch(action="add", path=path, content=content)
    if action == "Delete":
        if lines:
            raise _invalid(f"Line {lines[0][0]} of the patch is unexpected after Delete File.")
        return FilePatch(action="delete", path=path)
    move = _MOVE.fullmatch(lines[0][1].rstrip()) if lines else None
    hunks = _hunks(lines[1:] if move else lines)
    if not (hunks or move):
        raise _invalid(f"The update of {path}, at line {number} of the patch, is empty.")
    return FilePatch(action="update", path=path, hunks=hunks, move_to=move[1] if move else None)


def _hunks(lines: list[_Line]) -> tuple[PatchHunk, ...]:
    hunks, anchors = [], list[str]()
    for is_anchor, group in groupby(lines, key=lambda line: line[1].startswith("@@")):
        if is_anchor:
            anchors += (
                found[1] for _, text in group if (found := _ANCHOR.fullmatch(text.rstrip()))
            )
        elif body := _without_last_blanks(list(group)):
            hunks.append(_hunk(body, tuple(filter(None, map(str.strip, anchors)))))
            anchors = []
    return tuple(hunks)


def _hunk(lines: list[_Line], anchors: tuple[str, ...]) -> PatchHunk:
    at_end = lines[-1][1].rstrip() == _END_OF_FILE
    old, new = [], []
    for number, text in lines[:-1] if at_end else lines:
        # Models often leave out the space that marks an empty line as context.
        sign, line = text[:1] or " ", f"{text[1:]}\n"
        if sign not in " +-" and not text.startswith("\\ No newline"):
            raise _invalid(f"Line {number} of the patch must start with a space, + or -.")
        if sign in " -":
            old.append(line)
        if sign in " +":
            new.append(line)
    return PatchHunk(old_text="".join(old), new_text="".join(new), anchors=anchors, at_end=at_end)


def _without_last_blanks(lines: list[_Line]) -> list[_Line]:
    """Drop trailing empty lines, which only separate one hunk or file from the next."""
    end = len(lines)
    while end and not lines[end - 1][1]:
        end -= 1
    return lines[:end]


def _joined(cwd: str, path: str) -> str:
    if path.endswith(("/", "\\")):
        raise _invalid(f"{path} is a folder's name. Name a file in it.")
    return os.path.join(cwd, path) if path and not path.startswith("~") else path  # noqa: PTH118


def _invalid(problem: str) -> ToolError:
    return ToolError(f"No file was changed. {problem}")
