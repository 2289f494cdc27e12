"""The workspace that an Anthropic key acts in, which only the user can name."""

import re
from collections.abc import Mapping

from ullage.domain.errors import SetupError
from ullage.models.credentials import Credentials
from ullage.models.specs import ModelSpec, spec_for
from ullage.providers.presets import presets
from ullage.settings.config_file import KeyPath
from ullage.settings.schema import Config, ModelTable

HEADER = "anthropic-workspace-id"
_KEY = "extra_headers"


def with_workspace(headers: Mapping[str, str], typed: str) -> dict[str, str]:
    """Add the ID in what the user typed or pasted, which may be the workspace's whole address."""
    if not (found := re.search(r"\bwrkspc_[A-Za-z0-9]{1,100}\b", typed)):
        raise SetupError("bad_entry", "That is not a workspace's ID. One begins with wrkspc_.")
    others = {name: value for name, value in headers.items() if name.lower() != HEADER}
    return others | {HEADER: found[0]}


def workspace_changes(
    config: Config, environ: Mapping[str, str], spec: ModelSpec, typed: str
) -> dict[KeyPath, object]:
    """The edits to config.toml that give the ID to every table with this model's server and key."""

    def access(table: ModelTable) -> object:
        return table.base_url, table.key_command, Credentials(table, environ).known_endpoint().key

    changes: dict[KeyPath, object] = {}
    for name in (*config.model_providers, *presets()):
        table = spec_for(config, "", ModelTable(model_provider=name)).table
        if access(table) == access(spec.table):
            changes["model_providers", name, _KEY] = with_workspace(table.extra_headers, typed)
    for model_id, own in config.model.items():
        table = spec_for(config, model_id, own).table
        is_provider_changed = ("model_providers", table.model_provider, _KEY) in changes
        inherits = is_provider_changed and _KEY not in own.model_fields_set
        has_same_access = access(table) == access(spec.table)
        if has_same_access and not inherits:
            changes["model", model_id, _KEY] = with_workspace(table.extra_headers, typed)
        elif inherits and not has_same_access:  # Another key must not inherit this one's workspace.
            changes["model", model_id, _KEY] = table.extra_headers
    return changes
