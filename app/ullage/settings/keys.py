"""Provider keys in the system keyring, each filed under the origin that it was given for."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from ullage.domain.errors import SetupError
from ullage.settings.blocking import on_own_thread

KEYRING_UNAVAILABLE = "keyring_unavailable"

_SERVICE = "ullage"
# This is long enough to type a password. A locked keyring that shows no prompt never answers.
_KEYRING_TIMEOUT_S = 30
_DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str:
    """Normalise a URL to its scheme, host and port."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.hostname}:{parts.port or _DEFAULT_PORTS.get(parts.scheme)}"


async def stored_key(base_url: str) -> str | None:
    """The key kept for this address; None without one, and without a keyring that opens."""
    return await stored_secret(origin_of(base_url))


async def store_key(base_url: str, key: str) -> None:
    await store_secret(origin_of(base_url), key)


async def keep_key(base_url: str, key: str) -> None:
    """Store the key, and fail unless the keyring then gives it back."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_KEYRING_TIMEOUT_S):
            await store_key(base_url, key)
            # A keyring that has been switched off takes any key, and keeps none.
            if await stored_key(base_url) == key:
                return
    raise SetupError(KEYRING_UNAVAILABLE, "The key was not saved: the keyring did not keep it.")


async def forget_key(base_url: str) -> None:
    await on_own_thread(lambda: _delete(origin_of(base_url)))


async def stored_secret(name: str) -> str | None:
    return await on_own_thread(lambda: _read(name))


async def store_secret(name: str, secret: str) -> None:
    await on_own_thread(lambda: _write(name, secret))


def _read(name: str) -> str | None:
    import keyring.errors  # Slow to import, like the calls themselves.

    try:
        return keyring.get_password(_SERVICE, name)
    except keyring.errors.KeyringError:
        return None


def _write(name: str, secret: str) -> None:
    import keyring.errors

    try:
        keyring.set_password(_SERVICE, name, secret)
    except keyring.errors.KeyringError as error:
        raise _unavailable("saved", error) from error


def _delete(name: str) -> None:
    import keyring.errors

    try:
        keyring.delete_password(_SERVICE, name)
    except keyring.errors.KeyringError as error:
        raise _unavailable("removed", error) from error


def _unavailable(undone: str, error: Exception) -> SetupError:
    message = f"The key was not {undone}, because this system has no keyring or it is locked."
    return SetupError(KEYRING_UNAVAILABLE, message, str(error))
