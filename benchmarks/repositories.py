"""Makes a git repository of any number of source files, packed as a fresh clone is."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO

_FILES_IN_A_FOLDER, _FOLDERS_IN_A_PACKAGE = 10, 100
# Both git and Ullage read a file again while its timestamp is too recent to trust.
_SETTLE_S = 2.5


def file_name(number: int) -> str:
    folder = number // _FILES_IN_A_FOLDER
    return f"package{folder // _FOLDERS_IN_A_PACKAGE}/module{folder}/file{number}.py"


def make(root: Path, files: int) -> None:
    root.mkdir(parents=True)
    git(root, "init", "--initial-branch=main")
    with tempfile.TemporaryFile("w+", newline="") as stream:
        stream.write("commit refs/heads/main\ncommitter User <user@example.com> 0 +0000\ndata 0\n")
        for number in range(files):
            text = "".join(f"value_{line} = {number * line}\n" for line in range(100))
            stream.write(f"M 644 inline {file_name(number)}\ndata {len(text)}\n{text}\n")
        stream.seek(0)
        git(root, "fast-import", "--depth=0", given=stream)
    git(root, "reset", "--hard")
    time.sleep(_SETTLE_S)
    git(root, "status")


def git(root: Path, *arguments: str, given: IO[str] | None = None) -> None:
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    command = ["git", *arguments]
    subprocess.run(command, cwd=root, env=environment, stdin=given, check=True, capture_output=True)
