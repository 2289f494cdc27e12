"""The requests of each provider's sign-in, made with Authlib. All of them block."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import httpx2
from authlib.common.security import generate_token
from authlib.integrations.base_client import OAuthError
from authlib.integrations.httpx_client import OAuth2Client
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from ullage import __version__
from ullage.domain.errors import UllageError
from ullage.models.sign_in.stored import ClientRegistration, SignInSession
from ullage.providers.addresses import host_of
from ullage.providers.connection import proxy_for, trusted_certificates
from ullage.providers.interface import ErrorCode, ProviderError
from ullage.providers.presets import Preset
from ullage.settings import logs

_APP_NAME = "Ullage"
_TIMEOUT_S = 20
_VERIFIER_CHARS = 64
_CLOCK_SKEW_S = 300
_USUAL_TOKEN_LIFE_S = 3600

# With this id, OpenAI registers a client for the user, and sends that client's id back.
_REGISTERING_CLIENT = "dynamic_agent_client"
_PLAN_SCOPE = "chatgpt.tokens.use.direct"
_SCOPES = f"openid profile email offline_access resource.invoke {_PLAN_SCOPE}"
_AUTHORIZE = "/api/accounts/authorize"
_TOKEN = "/api/accounts/oauth/token"
_REVOKE = "/api/accounts/oauth/revoke"
_KEYS = "/.well-known/jwks.json"
# After any other error, the refresh token may still be good.
_SESSION_ENDED = (
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
)


class SignInError(UllageError):
    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__("sign_in_failed", message, logs.without_keys(detail))


class ChatGptAuthorization:
    """One attempt at OpenAI's OpenID Connect flow for open-source apps."""

    def __init__(
        self, preset: Preset, registration: ClientRegistration, port: int, state: str
    ) -> None:
        self._preset, self._client_id = preset, registration.client_id
        self._redirect_uri = f"http://127.0.0.1:{port}/auth/callback"
        self._verifier, self._nonce = generate_token(_VERIFIER_CHARS), generate_token()
        with _client(preset, self._client_id or _REGISTERING_CLIENT) as client:
            self.url, _ = client.create_authorization_url(
                f"{preset.sign_in_url}{_AUTHORIZE}",
                state,
                self._verifier,
                redirect_uri=self._redirect_uri,
                scope=_SCOPES,
                nonce=self._nonce,
                resource=preset.base_url,
                ext_agent_host_id=registration.host_id,
                agent_name_hint=None if self._client_id else _APP_NAME,
                prompt="consent" if registration.needs_consent else None,
            )

    def client_id_in(self, query: Mapping[str, str]) -> str:
        issued = query.get("client_id") or self._client_id
        if not issued or issued == _REGISTERING_CLIENT or self._client_id not in (None, issued):
            raise SignInError(f"{self._preset.name} did not finish registering Ullage. Try again.")
        return issued

    def exchange(self, code: str, client_id: str) -> SignInSession | None:
        """Exchange the code. Return None if the user signed in, but did not share the plan."""
        preset = self._preset
        with _client(preset, client_id) as client:
            try:
                token = client.fetch_token(
                    f"{preset.sign_in_url}{_TOKEN}",
                    code=code,
                    code_verifier=self._verifier,
                    redirect_uri=self._redirect_uri,
                    resource=preset.base_url,
                )
            except OAuthError as error:
                raise SignInError(
                    f"{preset.name} refused the sign-in. It may have expired, or the account may "
                    "not have a Plus or Pro plan. Try again.",
                    str(error),
                ) from None
            claims = self._verified_claims(client, token["id_token"], client_id)
            if _PLAN_SCOPE not in token.get("scope", _SCOPES).split():
                return None
            return _session(token, client_id, claims.get("email"))

    def _verified_claims(
        self, client: OAuth2Client, id_token: str, client_id: str
    ) -> dict[str, Any]:
        issuer = self._preset.sign_in_url or ""
        keys = client.request("GET", issuer + _KEYS, withhold_token=True).raise_for_status().json()
        expected = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_S,
            iss={"essential": True, "value": issuer},
            aud={"essential": True, "value": client_id},
            nonce={"essential": True, "value": self._nonce},
            exp={"essential": True},
        )
        try:
            claims = jwt.decode(id_token, KeySet.import_key_set(keys), ["RS256"]).claims
            expected.validate(claims)
        except JoseError as error:
            raise SignInError(
                f"The answer from {self._preset.name} could not be verified. "
                "Check this computer's clock, and try again.",
                str(error),
            ) from None
        return claims


def refreshed(preset: Preset, session: SignInSession) -> SignInSession | None:
    """Exchange the refresh token for new tokens. Return None if the session has ended."""
    with _client(preset, session.client_id) as client:
        try:
            token = client.refresh_token(
                f"{preset.sign_in_url}{_TOKEN}", session.refresh_token, resource=preset.base_url
            )
        except OAuthError as error:
            # OpenAI may send its API's error object, where OAuth has a string.
            reason: Any = error.error
            if (reason.get("code") if isinstance(reason, dict) else reason) in _SESSION_ENDED:
                return None
            raise
        return _session(token, session.client_id, session.email)


def revoke(preset: Preset, session: SignInSession) -> None:
    with _client(preset, session.client_id) as client:
        url = f"{preset.sign_in_url}{_REVOKE}"
        client.revoke_token(url, session.refresh_token, "refresh_token").raise_for_status()


def _session(token: Mapping[str, Any], client_id: str, email: str | None) -> SignInSession:
    logs.withhold([token["access_token"], token["refresh_token"]])
    return SignInSession(
        client_id=client_id,
        email=email,
        access_token=token["access_token"],
        refresh_token=token["refresh_token"],
        expires_at_s=time.time() + float(token.get("expires_in", _USUAL_TOKEN_LIFE_S)),
    )


class OpenRouterAuthorization:
    """One attempt at OpenRouter's flow, which has PKCE but no client, and ends in an API key."""

    def __init__(self, preset: Preset, port: int, state: str) -> None:
        self._preset, self._verifier = preset, generate_token(_VERIFIER_CHARS)
        query = {
            # OpenRouter knows loopback by this name, and promises to send back no state.
            "callback_url": f"http://localhost:{port}/callback/{state}",
            "code_challenge": create_s256_code_challenge(self._verifier),
            "code_challenge_method": "S256",
            "key_label": _APP_NAME,
        }
        self.url = f"{preset.sign_in_url}/auth?{urlencode(query)}"

    def exchange(self, code: str) -> str:
        url = f"{self._preset.base_url}/auth/keys"
        proof = {"code": code, "code_verifier": self._verifier, "code_challenge_method": "S256"}
        with _client(self._preset, None) as client:
            response = client.request("POST", url, json=proof, withhold_token=True)
            if response.is_client_error:
                message = (
                    f"{self._preset.name} refused the sign-in. It may have expired. Try again."
                )
                raise SignInError(message)
            key: str = response.raise_for_status().json()["key"].strip()
        logs.withhold([key])
        return key


@contextmanager
def _client(preset: Preset, client_id: str | None) -> Iterator[OAuth2Client]:
    """A client that uses the user's proxy. No error's cause is kept, as it may quote a token."""
    url = preset.sign_in_url or ""
    try:
        with OAuth2Client(
            client_id,
            code_challenge_method="S256",
            headers={"user-agent": f"ullage/{__version__}"},
            verify=trusted_certificates(),
            proxy=proxy_for(url),
            trust_env=False,
            timeout=_TIMEOUT_S,
        ) as client:
            yield client
    except httpx2.TransportError as error:
        message = f"Ullage can't connect to {host_of(url)}. Check the network and HTTPS_PROXY."
        raise ProviderError(
            ErrorCode.CONNECTION_FAILED, message, str(error), retryable=True
        ) from None
    except (httpx2.HTTPError, OAuthError, ValueError, LookupError, TypeError, AttributeError):
        message = f"{host_of(url)} failed to answer as a sign-in server does. Try again in a while."
        raise ProviderError(ErrorCode.SERVER_FAILED, message, retryable=True) from None
