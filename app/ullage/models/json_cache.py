"""Reads and writes small JSON cache files. Losing one is never an error."""

import logging
import os
import threading
from pathlib import Path
from typing import TypeVar

from ullage.domain.frozen import Frozen

Value = TypeVar("Value", bound=Frozen)

_log = logging.getLogger(__name__)


def read_saved(path: Path, kind: type[Value]) -> Value | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def save(path: Path, value: Frozen) -> None:
    """Replace the file in one step, because another Ullage may be reading it."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft.write_text(value.model_dump_json(exclude_defaults=True), encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        _log.info("%s was not saved: %s", path, error)
