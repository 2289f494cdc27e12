"""How to start a workspace's daemon, and what to tell it first."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ullage.domain.errors import UllageError
from ullage.settings.bundle import bundled_ripgrep, daemon_command
from ullage.settings.home import Home
from ullage.settings.programs import program_path
from ullage.settings.user_environment import needs_profile
from ullage_daemon.protocol.secrets import is_distinctive, without_secrets
from ullage_daemon.protocol.session import VERSION, Hello


@dataclass(frozen=True, kw_only=True)
class Route:
    arguments: list[str]
    env: dict[str, str]
    preamble: bytes = b""
    """Sent before the first message."""
    hello: Hello
    failure: Callable[[int | None, str], UllageError]
    """Explains a start that failed, from the exit status and the last words."""
    loss: str = "The exec daemon stopped, and its commands were ended."
    """Says what has become of the commands when the daemon can no longer be reached."""


def variables_holding(keys: Iterable[str], environ: Mapping[str, str] = os.environ) -> list[str]:
    """Whatever their names: a provider's key may be kept in any variable."""
    keys = [key for key in keys if is_distinctive(key)]
    return [name for name, value in environ.items() if any(key in value for key in keys)]


def local_route(folder: str, home: Home, allow_env: Sequence[str], keys: Sequence[str]) -> Route:
    withheld = variables_holding(keys)
    env = without_secrets(os.environ, allow_env)
    return Route(
        arguments=daemon_command(),
        env={name: value for name, value in env.items() if name not in withheld},
        hello=Hello(
            version=VERSION,
            root=folder,
            config_dir=str(home.config_dir),
            data_dir=str(home.data_dir),
            cache_dir=str(home.cache_dir),
            fetched_ripgrep=bundled_ripgrep() or str(program_path(home, "ripgrep", "rg")),
            allow_env=list(allow_env),
            withhold_env=withheld,
            read_profile=needs_profile(),
        ),
        failure=lambda _, last_words: UllageError(
            "daemon_start",
            "The exec daemon could not start, so files and commands are out of reach. "
            "If this happens again, reinstall Ullage.",
            last_words,
        ),
    )
