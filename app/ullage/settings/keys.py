"""Secrets in the system keyring. A provider's key is filed under the origin it was given for."""

import asyncio
import re
from contextlib import suppress
from secrets import token_hex
from urllib.parse import urlsplit

from ullage.domain.errors import SetupError
from ullage.settings.blocking import on_own_thread

KEYRING_UNAVAILABLE = "keyring_unavailable"

_SERVICE = "ullage"
# This is long enough to type a password. A locked keyring that shows no prompt never answers.
_KEYRING_TIMEOUT_S = 30
_DEFAULT_PORTS = {"http": 80, "https": 443}
# A Windows credential holds 1,280 units of UTF-16, which is less than most OAuth tokens need.
_ENTRY_CHARS = 1200
_INDEX = re.compile(r"ullage-parts:([0-9a-f]{8}):([0-9]{1,4})")


def origin_of(url: str) -> str:
    """Normalise a URL to its scheme, host and port."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.hostname}:{parts.port or _DEFAULT_PORTS.get(parts.scheme)}"


async def stored_key(base_url: str) -> str | None:
    """The key kept for this address; None without one, and without a keyring that opens."""
    return await stored_secret(origin_of(base_url))


async def keep_key(base_url: str, key: str) -> None:
    """Store the key for this address, or raise `SetupError` if the keyring does not keep it."""
    await _keep(origin_of(base_url), key)


async def require_keyring() -> None:
    """Fail unless the keyring keeps what it is given."""
    name = f"probe {token_hex(4)}"
    await _keep(name, "probe")
    await on_own_thread(lambda: delete_secret(name))


async def forget_key(base_url: str) -> None:
    await on_own_thread(lambda: delete_secret(origin_of(base_url)))


async def stored_secret(name: str) -> str | None:
    return await on_own_thread(lambda: read_secret(name))


async def store_secret(name: str, secret: str) -> None:
    await on_own_thread(lambda: write_secret(name, secret))


async def _keep(name: str, secret: str) -> None:
    """Store the secret, and fail unless the keyring then gives it back."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_KEYRING_TIMEOUT_S):
            await store_secret(name, secret)
            # A keyring that has been switched off takes any key, and keeps none.
            if await stored_secret(name) == secret:
                return
    raise SetupError(KEYRING_UNAVAILABLE, "The key was not saved: the keyring did not keep it.")


def read_secret(name: str) -> str | None:
    """Read a secret. Like the two functions below, this blocks while the keyring is locked."""
    entry = _entry(name)
    while names := _part_names(name, entry):
        parts = [_entry(part) for part in names]
        if None not in parts:
            return "".join(filter(None, parts))
        # Another process may have replaced the secret since its index was read.
        index, entry = entry, _entry(name)
        if entry == index:
            return None
    return entry


def write_secret(name: str, secret: str) -> None:
    """Write a secret, in parts if it is long. A reader gets all of the old one or of the new."""
    import keyring

    size = _ENTRY_CHARS if secret.isascii() else _ENTRY_CHARS // 2
    entries = {name: secret}
    if len(secret) > size or _INDEX.fullmatch(secret):
        parts = [secret[at : at + size] for at in range(0, len(secret), size)]
        index = f"ullage-parts:{token_hex(4)}:{len(parts)}"
        entries = dict(zip(_part_names(name, index), parts, strict=True)) | {name: index}
    unused = _part_names(name, _entry(name))
    try:
        for entry_name, value in entries.items():
            keyring.set_password(_SERVICE, entry_name, value)
    except Exception as error:  # Windows raises errors that are not the library's own.
        unused = [entry_name for entry_name in entries if entry_name != name]
        raise _unavailable("saved", error) from error
    finally:
        _discard(unused)


def delete_secret(name: str) -> None:
    import keyring

    parts = _part_names(name, _entry(name))
    try:
        keyring.delete_password(_SERVICE, name)
    except Exception as error:
        raise _unavailable("removed", error) from error
    _discard(parts)


def _entry(name: str) -> str | None:
    import keyring.errors  # Slow to import, like the calls themselves.

    try:
        return keyring.get_password(_SERVICE, name)
    except keyring.errors.KeyringError:
        return None


def _part_names(name: str, entry: str | None) -> list[str]:
    """The entries that hold a long secret, given its index. There are none for a short one."""
    index = _INDEX.fullmatch(entry or "")
    return [f"{name} {index[1]} {number}" for number in range(int(index[2]))] if index else []


def _discard(names: list[str]) -> None:
    import keyring

    for name in names:
        with suppress(Exception):  # No index leads to this part any more.
            keyring.delete_password(_SERVICE, name)


def _unavailable(undone: str, error: Exception) -> SetupError:
    message = f"The key was not {undone}, because this system has no keyring or it is locked."
    return SetupError(KEYRING_UNAVAILABLE, message, str(error))
