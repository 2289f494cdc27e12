"""The record of what the user has trusted in each project: its MCP servers and its hooks."""

import hashlib
from collections.abc import Collection, Iterable
from pathlib import Path

from ullage.domain.errors import UllageError
from ullage.settings.files import read_text_file, write_private_file
from ullage.settings.home import Home
from ullage_daemon.protocol.records import record

# The code is long enough that nobody can write two files that share one.
_CODE_CHARS = 24


@record
class TrustPrompt:
    text: str
    code: str
    """Trusting requires this code, so that consent covers only what was shown."""


def trusted_digests(home: Home, location: str) -> frozenset[str]:
    return frozenset(read_text_file(_record(home, location)).split())


def record_trust(home: Home, location: str, digests: Collection[str]) -> None:
    write_private_file(_record(home, location), "\n".join(sorted(digests)))


def trust_code(digests: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:_CODE_CHARS]


def check_code(given: str, current: str) -> None:
    if given != current:
        raise UllageError(
            "trust_outdated",
            "Nothing was trusted, because that is not what the project asks for now. "
            "Review it again with /trust.",
        )


def _record(home: Home, location: str) -> Path:
    return home.data_dir / "trusted" / hashlib.sha256(location.encode(errors="replace")).hexdigest()
