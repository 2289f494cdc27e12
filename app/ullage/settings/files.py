"""Small text files in Ullage's home that people may also edit by hand."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from ullage.domain.errors import SetupError

# This is far more than anyone writes by hand, so a larger file is there by mistake.
MAX_BYTES = 1_000_000

# Windows won't replace a file that is open. A reader, or a virus scanner, soon closes it.
_IN_USE_TRIES, _IN_USE_PAUSE_S = 50, 0.02


def read_text_file(path: Path) -> str:
    """Read a UTF-8 file. A missing file reads as empty."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise config_error(f"{path} is over the limit of {MAX_BYTES:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        raise config_error(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise config_error(f"{path} can't be read: {error.strerror}.") from error


def write_private_file(path: Path, text: str) -> None:
    """Write atomically, through any link, and readable only by its owner: it may hold keys."""
    target = path.resolve()
    draft = target.with_name(f"{target.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft.touch(mode=0o600)
        draft.write_text(text, encoding="utf-8")
        _replace_once_closed(draft, target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise config_error(f"{path} can't be written: {error.strerror}.") from error


def _replace_once_closed(draft: Path, target: Path) -> None:
    for _ in range(_IN_USE_TRIES if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(_IN_USE_PAUSE_S)
    draft.replace(target)


def config_error(message: str) -> SetupError:
    return SetupError("bad_config", message)
