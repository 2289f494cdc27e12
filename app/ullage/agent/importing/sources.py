"""The agents whose conversations can be imported, and where each keeps them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from ullage.agent.importing import claude_code, codex
from ullage.agent.importing.foreign import ForeignConversation
from ullage.settings.agent_folders import agent_folder
from ullage_daemon.protocol.records import record


@record
class ImportSource:
    id: str
    name: str
    api_url: str
    """Its requests are priced as if they had gone to this address."""
    find_logs: Callable[[Path], list[Path]]
    read_log: Callable[[Path, Mapping[str, Path]], ForeignConversation]
    """This is given the log, and all of the agent's logs by name."""

    def home(self, environ: Mapping[str, str]) -> Path:
        return agent_folder(f".{self.id}", environ)

    def is_present(self, environ: Mapping[str, str]) -> bool:
        return os.path.isdir(self.home(environ))  # noqa: PTH112 - Path raises if access is denied.

    def logs(self, environ: Mapping[str, str]) -> dict[str, Path]:
        """Its logs by name. A name holds the session's id, and stays if the log is moved."""
        found = sorted(self.find_logs(self.home(environ)))
        return {log.stem: log for log in found if log.is_file()}


IMPORT_SOURCES = (
    ImportSource(
        "claude",
        "Claude Code",
        "https://api.anthropic.com",
        claude_code.find_logs,
        claude_code.read_log,
    ),
    ImportSource("codex", "Codex", "https://api.openai.com/v1", codex.find_logs, codex.read_log),
)
