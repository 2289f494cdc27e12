"""An authorisation server on loopback, with OpenAI's and OpenRouter's sign-ins, and a browser.

It is as strict as they are about PKCE, redirects, codes that expire and tokens that work once.
"""

import base64
import hashlib
import json
import secrets
import threading
import time
import webbrowser
from dataclasses import replace
from functools import cache
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from tests.fakes.keyrings import MemoryKeyring
from tests.fakes.provider import FakeProvider, Raw, error
from ullage.providers.presets import preset_at, presets

PLAN_SCOPE = "chatgpt.tokens.use.direct"
PLAN_MODELS = [
    {"slug": "gpt-sol", "display_name": "Sol", "visibility": "list", "context_window": 272_000},
    {"slug": "gpt-9", "display_name": "Nine", "visibility": "list", "context_window": 500_000},
    {"slug": "auto-review", "display_name": "Reviewer", "visibility": "hide"},
]


@cache
def signing_key(name):
    return RSAKey.generate_key(2048, {"kid": "1"})


def _refusal(code):
    return Raw(400, {"error": code})


class AuthorisationServer(FakeProvider):
    """It also serves the models, and takes only the keys and tokens that it has issued."""

    def __init__(self):
        super().__init__()
        self.declines = False
        self.shares_plan = True
        self.code_life_s = 600
        self.token_life_s = 3600
        self.id_claims, self.signer = {}, "own"
        self.before_refresh = lambda: None
        """If it returns an answer, that is sent in place of new tokens."""
        self.visits, self.clients, self.issued = [], [], []
        self.access_tokens, self.refresh_tokens, self.router_keys = set(), {}, set()
        self.refreshes = 0
        self._codes = {}
        self.routes |= {
            "/api/accounts/oauth/token": self._token,
            "/api/accounts/oauth/revoke": self._revoke,
            "/.well-known/jwks.json": lambda _: KeySet([signing_key("own")]).as_dict(False),
            "/v1/auth/keys": self._router_key,
            "/v1/models": self._models,
        }

    def presets(self):
        here = {"base_url": self.base_url, "sign_in_url": self.root_url}
        return [replace(presets()[name], **here) for name in ("openrouter", "chatgpt")]

    def approve(self, url):
        """Do what the sign-in page does, and return the address to which it sends the browser."""
        assert url.startswith(self.root_url + "/")
        self.visits.append(asked := dict(parse_qsl(urlsplit(url).query)))
        assert asked["code_challenge_method"] == "S256"
        answer = {"code": secrets.token_hex(8)}
        self._codes[answer["code"]] = asked = asked | {"until_s": time.time() + self.code_life_s}
        if urlsplit(url).path == "/auth":
            target = asked["callback_url"]
            assert urlsplit(target).hostname == "localhost"
            target = target.replace("localhost", "127.0.0.1")
        else:
            target, answer["state"] = asked["redirect_uri"], asked["state"]
            assert urlsplit(url).path == "/api/accounts/authorize"
            assert target == f"http://127.0.0.1:{urlsplit(target).port}/auth/callback"
            assert (asked["response_type"], asked["resource"]) == ("code", self.base_url)
            assert asked["ext_agent_host_id"].startswith("urn:uuid:")
            assert {"openid", "offline_access", PLAN_SCOPE} <= set(asked["scope"].split())
            if asked["client_id"] == "dynamic_agent_client":
                self.clients.append(f"oaiapp_{len(self.clients)}")
                asked["client_id"] = answer["client_id"] = self.clients[-1]
            assert asked["client_id"] in self.clients
        if self.declines:
            answer = {"error": "access_denied", "state": asked.get("state", "")}
        return f"{target}?{urlencode(answer)}"

    def browse(self, url):
        return httpx.get(self.approve(url), trust_env=False).is_success

    def _check_key(self, request):
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        needs_key = request.path.startswith("/v1/") and request.path != "/v1/auth/keys"
        if needs_key and given not in self.access_tokens | self.router_keys:
            return error(401, "The token was not accepted.")
        return None

    def _check(self, request, protocol, body):
        if self._is_plan(request):
            banned = {"max_output_tokens", "temperature", "top_p", "tools"} & set(body)
            has_system = any(item.get("role") == "system" for item in body.get("input", ()))
            if banned or has_system or protocol != "responses" or body["store"]:
                self.refusals.append("subscription_sharing_unsupported_capability")
                return error(400, self.refusals[-1])
            items = [item for item in body["input"] if item.get("type") != "additional_tools"]
            body = body | {"input": items}
        return super()._check(request, protocol, body)

    def _is_plan(self, request):
        return request.headers["authorization"].removeprefix("Bearer ") in self.access_tokens

    def _models(self, request):
        return {"models": PLAN_MODELS} if self._is_plan(request) else {"data": [{"id": "a/one"}]}

    def _redeem(self, given):
        asked = self._codes.pop(given["code"], None)
        digest = hashlib.sha256(given["code_verifier"].encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        is_good = asked and asked["code_challenge"] == challenge and time.time() < asked["until_s"]
        return asked if is_good and 43 <= len(given["code_verifier"]) <= 128 else None

    def _router_key(self, request):
        if not self._redeem(json.loads(request.raw)):
            return error(403, "Invalid code or code_verifier")
        self.router_keys.add(key := f"router-{secrets.token_hex(24)}")
        return {"key": key}

    def _token(self, request):
        given = dict(parse_qsl(request.raw.decode()))
        if given["grant_type"] == "refresh_token":
            self.refreshes += 1
            if answer := self.before_refresh():
                return answer
            if self.refresh_tokens.pop(given["refresh_token"], None) != given["client_id"]:
                return _refusal("refresh_token_reused")
            return _refusal("invalid_scope") if "scope" in given else self._issue(given)
        asked = self._redeem(given)
        if not asked or any(asked[k] != given[k] for k in ("client_id", "redirect_uri")):
            return _refusal("invalid_grant")
        claims = {"iss": self.root_url, "aud": given["client_id"], "nonce": asked["nonce"]}
        claims |= {"sub": "1", "email": "me@example.com", "exp": int(time.time()) + 3600}
        header = {"alg": "RS256", "kid": "1"}
        id_token = jwt.encode(header, claims | self.id_claims, signing_key(self.signer))
        scope = asked["scope"] if self.shares_plan else asked["scope"].replace(PLAN_SCOPE, "")
        return self._issue(given) | {"id_token": id_token, "scope": scope}

    def _issue(self, given):
        assert given["resource"] == self.base_url
        access, refresh = secrets.token_hex(1000), secrets.token_hex(100)
        self.issued += [access, refresh]
        self.access_tokens.add(access)
        self.refresh_tokens[refresh] = given["client_id"]
        tokens = {"access_token": access, "refresh_token": refresh}
        return tokens | {"token_type": "Bearer", "expires_in": self.token_life_s}

    def _revoke(self, request):
        given = dict(parse_qsl(request.raw.decode()))
        if self.refresh_tokens.get(given["token"]) == given["client_id"]:
            del self.refresh_tokens[given["token"]]
        return {}


@pytest.fixture
def vendor(monkeypatch, use_keyring):
    """The server, in place of both providers, with a keyring and a browser that approves."""
    browsers = []

    def open_browser(url):
        browsers.append(threading.current_thread())
        return server.browse(url)

    with AuthorisationServer() as server:
        server.keyring = use_keyring(MemoryKeyring())
        for preset in server.presets():
            monkeypatch.setitem(presets(), preset.id, preset)
        monkeypatch.setattr(webbrowser, "open", open_browser)
        preset_at.cache_clear()
        yield server
        for browser in browsers:
            browser.join()
    preset_at.cache_clear()
