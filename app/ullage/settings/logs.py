"""The log files: small, private, and with no key in them."""

import logging
import os
import re
import sys
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from types import TracebackType

from ullage import __version__
from ullage.settings.bundle import IS_BUNDLED
from ullage.settings.home import Home
from ullage_daemon.protocol.secrets import MASK, Masker, secret_variables

MAX_FILE_BYTES = 1_000_000
OLDER_FILES = 3
_MAX_RECORD_CHARS = 20_000

# This catches unregistered keys, by their place in a request or by a vendor's prefix.
_KEY_PATTERN = re.compile(
    r"(Bearer )[^\s'\"]+"
    r"|((?i:authorization|api-key)['\"]?(?::|(?<=['\"]),) b?['\"]?(?i:bearer |basic )?)[^\s'\"]+"
    r"|(://)[^/\s]+(?=@)"
    r"|([?&][\w.-]+=)[^&\s'\"]+"
    r"|\b(sk-|xai-|gsk_|hf_|gh[opsu]_|AIza)[\w-]{20,}"
)
_keys: set[str] = set()


def withhold(keys: Iterable[str | None]) -> None:
    """Keep these keys out of the logs and of error reports from now on."""
    _keys.update(filter(None, keys))


def without_keys(text: str) -> str:
    masker = Masker([*_keys, *secret_variables(os.environ, ()).values()])
    return _KEY_PATTERN.sub(lambda found: found[found.lastindex or 0] + MASK, masker.text(text))


class KeylessFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text, half = without_keys(super().format(record)), _MAX_RECORD_CHARS // 2
        return text if len(text) <= _MAX_RECORD_CHARS else f"{text[:half]}\n…\n{text[-half:]}"


def version_line() -> str:
    """Describe Ullage's version and platform, for the first line of a report."""
    import platform

    kind = "installer" if IS_BUNDLED else f"Python {platform.python_version()}"
    return f"Ullage {__version__} ({kind}) on {platform.platform()}"


def start(front_end: str) -> None:
    """Log to `front_end`.log from now on, along with every exception that nothing catches."""
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    terminal.setFormatter(KeylessFormatter())
    # Libraries stay at the root's level, WARNING: below it they quote requests.
    logging.basicConfig(handlers=[terminal, _LogFile(front_end)])
    logging.getLogger("ullage").setLevel(logging.INFO)
    logging.raiseExceptions = False  # A record that can't be written would be printed unmasked.
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda raised: _log_uncaught(*raised[:3])


def _log_uncaught(
    kind: type[BaseException], error: BaseException | None, _: TracebackType | None
) -> None:
    if issubclass(kind, Exception):
        logging.getLogger("ullage").error("Ullage met a fault of its own.", exc_info=error)


class _LogFile(logging.Handler):
    """Imports and opens nothing until there is a record, which most commands never have."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self.setFormatter(KeylessFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        # A home that can't be written is explained where it matters, and must not stop the work.
        with suppress(OSError):
            self._append(Home.find().log_dir / f"{self._name}.log", self.format(record))

    def _append(self, path: Path, text: str) -> None:
        """The file is not kept open, since another Ullage may rotate it."""
        from logging.handlers import RotatingFileHandler

        for folder in (path.parents[1], path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = RotatingFileHandler(
            path, "a", MAX_FILE_BYTES, OLDER_FILES, "utf-8", errors="backslashreplace"
        )
        with closing(file):
            file.emit(logging.makeLogRecord({"msg": text}))
