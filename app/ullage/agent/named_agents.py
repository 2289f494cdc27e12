"""Sub-agents that files define, in Claude Code's Markdown or in Codex's TOML."""

import posixpath
import re
from collections.abc import Collection, Mapping

from ullage.agent.rules.front_matter import (
    BrokenFileError,
    FrontMatter,
    read_front_matter,
    whole_text,
)
from ullage.agent.rules.instruction_files import FoundFile
from ullage.agent.skills.loader import NAME
from ullage.agent.tools.aliases import tool_named
from ullage.domain.events import Notice
from ullage.domain.sub_agents import NamedAgent
from ullage.domain.text import shorten
from ullage.models.specs import ModelSpec
from ullage.settings.config_file import parse_toml

_DESCRIPTION_CHARS = 1_024
_CHANGING_TOOLS = ("terminal", "write_file", "edit_file", "mcp__*")


def read_agents(
    found: list[FoundFile],
    models: Mapping[str, ModelSpec],
    configured: Collection[str],
    parent: str,
) -> tuple[dict[str, NamedAgent], list[Notice]]:
    """Return the agents by name, and notices of what is not used. The first of a name wins."""
    agents, problems = dict[str, NamedAgent](), []
    for document, _ in found:
        try:
            fields = _fields(document.name, whole_text(document))
            name = _name(fields, document.name)
        except BrokenFileError as error:
            problems.append(f"The agent {document.name} is not used: {error}.")
            continue
        if name in agents:
            problems.append(f"The agent {document.name} is not used: another is named {name}.")
            continue
        wanted = fields.text("model").strip()
        model = find_model(wanted, models, configured, parent)
        if model is None:
            problems.append(
                f"No model here is called {shorten(wanted, 80)}, so the agents that ask for it "
                "use this conversation's."
            )
        if "hooks" in fields.fields:
            problems.append(f"The hooks in {document.name} don't run. Move them to settings.json.")
        agents[name] = _agent(name, fields, model)
    return agents, [Notice(kind="agent", message=text) for text in dict.fromkeys(problems)]


def find_model(
    wanted: str, models: Mapping[str, ModelSpec], configured: Collection[str], parent: str
) -> str | None:
    """Find a model by its id, or by a family's name such as `haiku`.

    A file may come with a cloned project, so it can't send the work to a provider whose key merely
    happens to be set. It gets the parent's server, or a model that has a table in config.toml.
    """
    if (wanted := wanted.lower()) in ("", "inherit"):
        return parent
    place = models[parent].place if parent in models else None
    nearby = [spec for spec in models.values() if spec.place == place]
    for spec in (*nearby, *(models[name] for name in configured if name in models)):
        if wanted in (spec.id.lower(), spec.model.lower()):
            return spec.id
    family = [spec.id for spec in nearby if wanted in re.split(r"[^a-z0-9]", spec.model.lower())]
    return parent if parent in family else next(iter(family), None)


def _fields(path: str, text: str) -> FrontMatter:
    if not path.lower().endswith(".toml"):
        return read_front_matter(text)
    try:
        table = parse_toml(text)
    except ValueError as error:
        raise BrokenFileError(f"it is not valid TOML: {error}") from error
    return FrontMatter(table, FrontMatter(table, "").text("developer_instructions").strip())


def _name(fields: FrontMatter, path: str) -> str:
    if not fields.text("description").strip():
        raise BrokenFileError("it has no description")
    names = (fields.text("name"), posixpath.splitext(posixpath.basename(path))[0])
    if name := next(filter(NAME.fullmatch, ("-".join(each.split()) for each in names)), None):
        return name.lower()
    raise BrokenFileError("its name must be up to 64 letters, digits and hyphens")


def _agent(name: str, fields: FrontMatter, model: str | None) -> NamedAgent:
    listed = [*map(_our_name, _words(fields, "tools"))]
    is_limited = (listed and "*" not in listed) or fields.fields.get("tools") == []
    withheld = [*map(_our_name, _words(fields, "disallowedtools"))]
    if fields.text("sandbox_mode") == "read-only" or fields.text("permissionmode") == "plan":
        withheld += _CHANGING_TOOLS
    return NamedAgent(
        name=name,
        description=shorten(fields.text("description"), _DESCRIPTION_CHARS),
        prompt=fields.body,
        model=model,
        effort=fields.text("model_reasoning_effort") or fields.text("effort") or None,
        tools=frozenset(listed) if is_limited else None,
        withheld=frozenset(withheld),
    )


def _words(fields: FrontMatter, key: str) -> list[str]:
    """List the tools in a field. A filter such as that of `Bash(git:*)` is left out."""
    return [word for item in fields.items(key) for word in item.partition("(")[0].split()]


def _our_name(tool: str) -> str:
    if tool.startswith("mcp__"):
        is_server = tool.count("__") == 1 and not tool.endswith("*")
        return f"{tool}__*" if is_server else tool
    return tool_named(tool) or tool
