"""Signs in through the browser, and signs out."""

import asyncio
import threading
import webbrowser
from collections.abc import Callable

from ullage.domain.errors import SetupError, UllageError
from ullage.models.sign_in import oauth
from ullage.models.sign_in.oauth import SignInError
from ullage.models.sign_in.session import SessionStore
from ullage.models.sign_in.stored import ClientRegistration, SignInSession
from ullage.providers.presets import Preset
from ullage.providers.redirect import Redirect
from ullage.settings.home import Home
from ullage.settings.keys import (
    KEYRING_UNAVAILABLE,
    forget_key,
    keep_key,
    require_keyring,
    stored_key,
)

BROWSER_WAIT_S = 600


async def sign_in(
    preset: Preset, home: Home, show_url: Callable[[str], None], *, new_account: bool = False
) -> str:
    """Sign in, keep the result in the keyring, and return a sentence that says so.

    The browser is opened. `show_url` gets the address too, in case no browser appears.
    """
    try:
        await require_keyring()
    except SetupError as error:
        raise SetupError(
            KEYRING_UNAVAILABLE,
            "A sign-in is kept in the system keyring, and this system has none or it is locked. "
            "Unlock it and try again, or use an API key.",
        ) from error
    redirect = Redirect()

    async def visit(url: str) -> dict[str, str]:
        show_url(url)
        # Some browsers' commands return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        return await _answer(preset, redirect)

    async with redirect.listening():
        if not preset.is_plan:
            router = oauth.OpenRouterAuthorization(preset, redirect.port, redirect.state)
            key = await asyncio.to_thread(router.exchange, (await visit(router.url))["code"])
            await keep_key(preset.base_url, key)
            return f"Signed in to {preset.name}."
        store = SessionStore(preset, home)
        registration = await store.register()
        if new_account:  # A client belongs to the account that registered it.
            registration = ClientRegistration(host_id=registration.host_id)
        attempt = await asyncio.to_thread(
            oauth.ChatGptAuthorization, preset, registration, redirect.port, redirect.state
        )
        query = await visit(attempt.url)
    client_id = attempt.client_id_in(query)
    await store.register(client_id=client_id)  # If the exchange fails, the client still exists.
    session = await asyncio.to_thread(attempt.exchange, query["code"], client_id)
    await store.register(needs_consent=session is None)
    if session is None:
        raise SignInError(
            f"You did not let Ullage use your {preset.name} plan. "
            "Try again and allow that, or use an API key."
        )
    if (earlier := await store.replace(session)) and earlier.client_id != client_id:
        await _revoke(preset, earlier)
    return f"Signed in to {preset.name}{f' as {session.email}' if session.email else ''}."


async def sign_out(preset: Preset, home: Home) -> str:
    """Remove the sign-in from the keyring, and return a sentence that says what was done."""
    name = preset.name
    if preset.is_plan and (session := await SessionStore(preset, home).replace(None)):
        if await _revoke(preset, session):
            return f"Signed out of {name}."
        return f"Signed out here, but {name} did not confirm it. Disconnect Ullage in its settings."
    if not preset.is_plan and await stored_key(preset.base_url):
        await forget_key(preset.base_url)
        return f"Signed out of {name}. Its key stays valid until you delete it on {name}'s website."
    return f"You are not signed in to {name}."


async def _answer(preset: Preset, redirect: Redirect) -> dict[str, str]:
    try:
        async with asyncio.timeout(BROWSER_WAIT_S):
            query = await redirect.query
    except TimeoutError:
        raise SignInError("The sign-in was not finished in time. Try again.") from None
    if query.get("error") == "access_denied":
        raise SignInError(f"The sign-in to {preset.name} was declined in the browser.")
    if "error" in query or "code" not in query:
        reason = query.get("error_description") or query.get("error", "")
        raise SignInError(f"{preset.name} refused the sign-in. Try again.", reason)
    return query


async def _revoke(preset: Preset, session: SignInSession) -> bool:
    try:
        await asyncio.to_thread(oauth.revoke, preset, session)
    except UllageError:
        return False
    return True
