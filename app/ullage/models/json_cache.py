"""Reads and writes small JSON cache files. Losing one is never an error."""

import logging
from pathlib import Path
from typing import TypeVar

from ullage.domain.errors import SetupError
from ullage.domain.frozen import Frozen
from ullage.settings.files import write_private_file

Value = TypeVar("Value", bound=Frozen)

_log = logging.getLogger(__name__)


def read_saved(path: Path, kind: type[Value]) -> Value | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def save(path: Path, value: Frozen) -> None:
    try:
        write_private_file(path, value.model_dump_json(exclude_defaults=True))
    except SetupError as error:
        _log.info("A cache was not saved. %s", error.message)
