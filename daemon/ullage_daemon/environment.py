"""What commands get as their environment: the user's own, less providers' keys and any pager."""

import os
import re
import sys
import threading
from collections.abc import Mapping
from fnmatch import fnmatchcase

from ullage_daemon.protocol.secrets import key_digest
from ullage_daemon.protocol.session import Initialize
from ullage_daemon.protocol.shell_environment import SetEnvRules, after_login

PROVIDER_KEY_VARIABLES = frozenset(
    {
        *("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        *("GEMINI_API_KEY", "XAI_API_KEY", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY"),
        *("GROQ_API_KEY", "MISTRAL_API_KEY", "LLAMA_API_KEY", "LM_API_TOKEN", "VLLM_API_KEY"),
        *("MOONSHOT_API_KEY", "ZAI_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY"),
        "AWS_BEARER_TOKEN_BEDROCK",
    }
)
"""A profile, or another machine, may set these to keys that the app has never seen."""

_PROVIDER_KEY = re.compile(r"(sk-(ant|proj|svcacct|or)-|xai-|gsk_)[\w-]{30,}")
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER"), "cat"),
    "AWS_PAGER": "",
    # An editor that changes nothing: a rebase keeps its message, a commit without one fails.
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
}
_SHELL_STATE = ("PWD", "OLDPWD", "SHLVL", "_")


class Environment:
    """Reads the shell profile on a thread, so that only the first tool call may have to wait."""

    def __init__(self, hello: Initialize) -> None:
        self._rules = SetEnvRules(
            allow_env=hello.allow_env,
            withhold_env=hello.withhold_env,
            deny_env=hello.deny_env,
            key_digests=hello.key_digests,
        )
        self._lock = threading.Lock()
        self._ready = threading.Event()
        self._adopt(os.environ)
        if hello.read_profile and sys.platform != "win32":
            threading.Thread(target=self._read_profile, daemon=True).start()
        else:
            self._ready.set()

    @property
    def allowed(self) -> list[str]:
        """The variables whose values the user lets the model see."""
        return self._rules.allow_env

    def variables(self, wait_s: float | None = None) -> dict[str, str]:
        """Return the variables that a command gets."""
        self._ready.wait(wait_s)
        return self._variables

    def all_variables(self, wait_s: float | None = None) -> Mapping[str, str]:
        """Return every variable. The object stays the same until the variables or rules change."""
        self._ready.wait(wait_s)
        return self._environ

    def withheld_in(self, *texts: str) -> list[str]:
        """The variables that the user has set, that commands don't get and that a text names."""
        text = "\n".join(texts)
        return [name for name in self._withheld if re.search(rf"\b{re.escape(name)}\b", text)]

    def is_provider_key(self, name: str, value: str) -> bool:
        if name in PROVIDER_KEY_VARIABLES or name in self._rules.withhold_env:
            return True
        digests = self._rules.key_digests
        # The key may be only a part of the value, as in a header or an address.
        parts = {value.strip(), *re.findall(r"[\w.-]{8,}", value)} if digests else ()
        return bool(_PROVIDER_KEY.search(value)) or any(key_digest(p) in digests for p in parts)

    def set_rules(self, rules: SetEnvRules) -> bool:
        with self._lock:
            self._rules = rules
            self._adopt(self._environ)
        return True

    def _adopt(self, environ: Mapping[str, str]) -> None:
        withheld = {
            name
            for name, value in environ.items()
            if self.is_provider_key(name, value)
            or any(fnmatchcase(name, pattern) for pattern in self._rules.deny_env)
        }
        kept = {n: v for n, v in environ.items() if n not in withheld and n not in _SHELL_STATE}
        # The app has already taken some out of this process's own environment.
        self._withheld = sorted({*withheld, *self._rules.withhold_env})
        listing = {"ULLAGE_WITHHELD": " ".join(self._withheld)} if self._withheld else {}
        self._variables = kept | _UNATTENDED | listing
        self._environ = dict(environ)

    def _read_profile(self) -> None:
        try:
            environ = after_login()
            with self._lock:
                self._adopt(environ)
        finally:
            self._ready.set()
