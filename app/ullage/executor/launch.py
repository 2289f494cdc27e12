"""How to start a workspace's daemon, and what to tell it first."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping

from ullage.domain.errors import UllageError
from ullage.executor.process import start_up_environment
from ullage.settings.bundle import bundled_ripgrep, daemon_command
from ullage.settings.home import Home
from ullage.settings.programs import program_path
from ullage.settings.user_environment import needs_profile
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.secrets import is_distinctive, key_digest
from ullage_daemon.protocol.session import VERSION, Initialize
from ullage_daemon.protocol.shell_environment import SetEnvRules


@record(kw_only=True)
class DaemonLaunch:
    arguments: list[str]
    env: dict[str, str]
    preamble: bytes = b""
    """Bytes that are sent before the first message."""
    initialize: Initialize
    failure: Callable[[int | None, str], UllageError]
    """Explains a failed start, given the exit status and the end of standard error."""
    loss: str = "The exec daemon stopped, and its commands were ended."
    """Says what has become of the commands when the daemon can no longer be reached."""


def variables_holding(keys: Iterable[str], environ: Mapping[str, str] = os.environ) -> list[str]:
    """Name the variables that hold a key. A provider's key may be kept under any name."""
    keys = [key for key in keys if is_distinctive(key)]
    return [name for name, value in environ.items() if any(key in value for key in keys)]


def env_rules(allow: Iterable[str], deny: Iterable[str], keys: Collection[str]) -> SetEnvRules:
    return SetEnvRules(
        allow_env=list(allow),
        withhold_env=variables_holding(keys),
        deny_env=list(deny),
        key_digests=sorted(key_digest(key) for key in keys if is_distinctive(key)),
    )


def keyless_environment(rules: SetEnvRules) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in rules.withhold_env}


def local_launch(folder: str, home: Home, rules: SetEnvRules) -> DaemonLaunch:
    return DaemonLaunch(
        arguments=daemon_command(),
        env=start_up_environment(),
        initialize=Initialize(
            version=VERSION,
            root=folder,
            config_dir=str(home.config_dir),
            data_dir=str(home.data_dir),
            cache_dir=str(home.cache_dir),
            fetched_ripgrep=bundled_ripgrep() or str(program_path(home, "ripgrep", "rg")),
            **vars(rules),
            environment=keyless_environment(rules),
            read_profile=needs_profile(),
        ),
        failure=lambda _, stderr_tail: UllageError(
            "daemon_start",
            "The exec daemon could not start, so files and commands are out of reach. "
            "If this happens again, reinstall Ullage.",
            stderr_tail,
        ),
    )
