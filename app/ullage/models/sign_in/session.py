"""Keeps a ChatGPT sign-in: the registration in a file, and fresh tokens in the keyring.

A refresh token works once, so tokens change only under a lock that all of Ullage's processes share.
"""

import asyncio
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from pydantic import ValidationError

from ullage.domain.errors import SetupError
from ullage.models.json_cache import read_saved
from ullage.models.sign_in.stored import ClientRegistration, SignInSession
from ullage.providers.interface import ErrorCode, ProviderError
from ullage.providers.presets import Preset
from ullage.settings import logs
from ullage.settings.blocking import on_own_thread
from ullage.settings.files import write_private_file
from ullage.settings.home import Home
from ullage.settings.keys import delete_secret, read_secret, write_secret

_REFRESH_MARGIN_S = 180
_LOCK_TIMEOUT_S = 60


class SessionStore:
    """Changes run on a thread that a cancellation doesn't stop, or new tokens could be lost."""

    def __init__(self, preset: Preset, home: Home) -> None:
        self._preset = preset
        self._file = home.data_dir / "sign_in" / f"{preset.id}.json"

    async def stored(self) -> SignInSession | None:
        return await on_own_thread(self._read)

    async def current(self, refused_token: str | None = None) -> SignInSession:
        """The session, refreshed if its token is about to expire or has been refused."""
        if (session := await self.stored()) is None:
            raise self._signed_out(f"You are not signed in to {self._preset.name}")
        left_s = session.expires_at_s - time.time()
        is_refused = session.access_token == refused_token
        if left_s > _REFRESH_MARGIN_S and not is_refused:
            return session
        try:
            return await asyncio.to_thread(self._refresh, session)
        except ProviderError:
            if is_refused or session.expires_at_s <= time.time():
                raise
            return session

    async def register(self, **changes: str | bool) -> ClientRegistration:
        """Return the registration, which is made at first use, after storing any changes to it."""
        return await asyncio.to_thread(self._register, changes)

    async def replace(self, session: SignInSession | None) -> SignInSession | None:
        """Store a session, or remove it with None. Return the one that was there before."""
        return await asyncio.to_thread(self._replace, session)

    def _register(self, changes: dict[str, str | bool]) -> ClientRegistration:
        with self._locked():
            saved = read_saved(self._file, ClientRegistration)
            known = saved or ClientRegistration(host_id=uuid.uuid4().urn)
            known = known.model_copy(update=changes)
            write_private_file(self._file, known.model_dump_json())
            return known

    def _replace(self, session: SignInSession | None) -> SignInSession | None:
        with self._locked():
            if (earlier := self._read()) or session:
                self._write(session)
            return earlier

    def _refresh(self, stale: SignInSession) -> SignInSession:
        from ullage.models.sign_in.oauth import refreshed

        with self._locked():
            session = self._read()
            if session == stale:  # Otherwise another process was first.
                self._write(session := refreshed(self._preset, stale))
        if session is None:
            raise self._signed_out(f"Your sign-in to {self._preset.name} has ended")
        return session

    def _entry_name(self) -> str | None:
        """The keyring's entry has the host id, as each of Ullage's homes has its own lock."""
        registration = read_saved(self._file, ClientRegistration)
        return f"{self._preset.id} {registration.host_id}" if registration else None

    def _read(self) -> SignInSession | None:
        if (name := self._entry_name()) and (text := read_secret(name)):
            with suppress(ValidationError):
                session = SignInSession.model_validate_json(text)
                logs.withhold(session.secrets)
                return session
        return None

    def _write(self, session: SignInSession | None) -> None:
        if (name := self._entry_name()) and session:
            write_secret(name, session.model_dump_json())
        elif name:
            delete_secret(name)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with FileLock(self._file.with_suffix(".lock"), _LOCK_TIMEOUT_S):
                yield
        except Timeout as error:
            message = f"Another Ullage is still renewing the sign-in to {self._preset.name}."
            raise ProviderError(ErrorCode.CONNECTION_FAILED, message, retryable=True) from error
        except OSError as error:
            message = f"{self._file.parent} can't be written: {error.strerror}."
            raise SetupError("bad_config", message) from error

    def _signed_out(self, cause: str) -> SetupError:
        return SetupError("missing_key", f"{cause}. {self._preset.sign_in_advice}")
