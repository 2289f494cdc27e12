"""Ullage and five other agents: how each is installed, configured and run."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import tomlkit

from tests.harness import ULLAGE

CACHE = Path(__file__).parents[2] / ".cache" / "peers"
MODEL = "mock-model"


@dataclass(frozen=True)
class Contender:
    name: str
    package: str | None
    """From npm, or with `==` from PyPI."""
    command: Callable[[str, bool], list[str]]
    """Given a prompt, and whether it goes on with the last conversation."""
    config_file: str
    config: Callable[[str, int | None], dict]
    """Given the server's address, and the window if it is to be told."""
    shell_call: Callable[[str], tuple[str, dict]]
    """The name and arguments of a call that runs this command."""
    summary_mark: str = ""
    """Words of its request for a summary, where that request also offers the tools."""
    aside_marks: tuple[str, ...] = ()
    """Words of its requests for titles and the like, which are neither timed nor billed."""
    environ: dict[str, str] = field(default_factory=dict)

    def configure(self, home: Path, url: str, window: int | None) -> None:
        path, config = home / self.config_file, self.config(url, window)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text((json if path.suffix == ".json" else tomlkit).dumps(config))


def _told(window: int | None, key: str) -> dict:
    return {key: window} if window else {}


def _program(name: str) -> str:
    return str(CACHE / "npm" / "node_modules" / ".bin" / name)


ULLAGE_ITSELF = Contender(
    "Ullage",
    None,
    lambda prompt, again: [*ULLAGE, "-p", "--permissions", "full", *["--continue"] * again, prompt],
    ".config/ullage/config.toml",
    lambda url, window: {"model": {MODEL: {"base_url": url, **_told(window, "context_window")}}},
    lambda command: ("terminal", {"command": command}),
)

PEERS = [
    Contender(
        "Codex CLI",
        "@openai/codex@0.177.4",
        lambda prompt, again: [
            *(_program("codex"), "exec", "--dangerously-bypass-approvals-and-sandbox"),
            *["resume", "--last"] * again,
            prompt,
        ],
        ".codex/config.toml",
        lambda url, window: {
            "model": MODEL,
            "model_provider": "mock",
            **_told(window, "model_context_window"),
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": {"plugins": False},
            "model_providers": {
                "mock": {
                    "name": "mock",
                    "base_url": url,
                    "env_key": "MOCK_KEY",
                    "wire_api": "responses",
                }
            },
        },
        lambda command: ("exec_command", {"cmd": command}),
    ),
    Contender(
        "Grok Build",
        "@xai-official/grok@1.0.41",
        lambda prompt, again: [_program("grok"), "--always-approve", *["-c"] * again, "-p", prompt],
        ".grok/config.toml",
        lambda url, window: {
            "cli": {"auto_update": False},
            "features": {"telemetry": False, "remote_fetch": False},
            "models": {"default": "mock"},
            "model": {
                "mock": {
                    "model": MODEL,
                    "base_url": url,
                    "api_key": "dummy",
                    "api_backend": "chat_completions",
                    **_told(window, "context_window"),
                }
            },
        },
        lambda command: ("run_terminal_command", {"command": command, "description": "Run"}),
        summary_mark="Your task is to produce a faithful, concise summary",
        aside_marks=("generating the session title", "ultra-short dashboard line"),
    ),
    Contender(
        "opencode",
        "opencode-ai@1.19.5",
        lambda prompt, again: [_program("opencode"), "run", *["--continue"] * again, prompt],
        ".config/opencode/opencode.json",
        lambda url, window: {
            "model": f"mock/{MODEL}",
            "permission": "allow",
            "autoupdate": False,
            "share": "disabled",
            "provider": {
                "mock": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": url, "apiKey": "dummy"},
                    "models": {
                        MODEL: {"limit": {"context": window, "output": 4096}} if window else {}
                    },
                }
            },
        },
        lambda command: ("bash", {"command": command}),
        aside_marks=("You are a title generator",),
        environ={
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "npm_config_offline": "true",
        },
    ),
    Contender(
        "pi",
        "@earendil-works/pi-coding-agent@1.11.0",
        lambda prompt, again: [
            *(_program("pi"), "--model", f"mock/{MODEL}", *["-c"] * again, "-p", prompt)
        ],
        ".pi/agent/models.json",
        lambda url, window: {
            "providers": {
                "mock": {
                    "baseUrl": url,
                    "api": "openai-completions",
                    "apiKey": "dummy",
                    "models": [{"id": MODEL, **_told(window, "contextWindow")}],
                }
            }
        },
        lambda command: ("bash", {"command": command}),
        environ={"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
    ),
    Contender(
        "Mistral Vibe",
        "mistral-vibe==3.0.2",
        lambda prompt, again: [
            *(str(CACHE / "vibe" / "bin" / "vibe"), "--auto-approve", "--trust"),
            *(*["--continue"] * again, "-p", prompt),
        ],
        ".vibe/config.toml",
        lambda url, window: {
            "active_model": MODEL,
            "enable_telemetry": False,
            "enable_update_checks": False,
            "enable_auto_update": False,
            "experiments": {"enable": False},
            "providers": [{"name": "mock", "api_base": url, "api_key_env_var": "MOCK_KEY"}],
            "models": [{"name": MODEL, "provider": "mock", **_told(window, "max_context_length")}],
        },
        lambda command: ("bash", {"command": command}),
        summary_mark="CONTEXT CHECKPOINT COMPACTION",
    ),
]

# These two have a sandbox by default, and run in it for the rows on large projects.
ULLAGE_SANDBOXED = replace(
    ULLAGE_ITSELF, command=lambda prompt, again: [*ULLAGE, "-p", *["--continue"] * again, prompt]
)
CODEX_SANDBOXED = replace(
    PEERS[0],
    command=lambda prompt, _: [_program("codex"), "exec", "--sandbox", "workspace-write", prompt],
)
