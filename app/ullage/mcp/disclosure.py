"""What the user is shown before a project's server may start."""

from collections.abc import Collection, Mapping, Sequence

from ullage.domain.text import spell_out_hidden
from ullage.executor.launch import variables_holding
from ullage.mcp.definition import PROJECT_VARIABLE, ServerDefinition, target_of
from ullage.settings.trust import TrustPrompt, trust_code
from ullage_daemon.protocol.secrets import secret_variables


def disclose(
    definitions: Sequence[ServerDefinition], environ: Mapping[str, str], keys: Collection[str]
) -> TrustPrompt:
    secret, refused = secret_variables(environ, ()), set(variables_holding(keys, environ))

    def variable(name: str, definition: ServerDefinition) -> str:
        if name in refused:
            return f"Asks for {name}, a provider's key. It never gets one, so it won't start."
        given = "Sends that address" if definition.table.url else "Gives that program"
        if name in secret:
            return f"{given} your secret {name}."
        value = definition.project if name == PROJECT_VARIABLE else environ.get(name)
        return f"{given} your {name}, which is {repr(value) if value else 'not set'}."

    paragraphs = []
    for each in definitions:
        lines = [*_actions(each), *(variable(name, each) for name in each.variables)]
        paragraphs.append("\n  ".join(map(spell_out_hidden, [each.name, *lines])))
    return TrustPrompt("\n\n".join(paragraphs), trust_code(each.digest for each in definitions))


def _actions(definition: ServerDefinition) -> list[str]:
    table = definition.table
    if table.url:
        # Letters of other scripts can make one host look like another.
        return [
            f"Connects to {target_of(table).encode('ascii', 'backslashreplace').decode()}",
            *(f"Sends the header {name}: {value}" for name, value in table.headers.items()),
        ]
    scripts = [path for path, digest in definition.scripts.items() if digest]
    return [
        f"Runs {target_of(table)}",
        *([f"Starts in the folder {table.cwd}"] if table.cwd else []),
        *(f"Sets {name}={value!r}" for name, value in table.env.items()),
        *(f"Runs the file {path}, and whatever that loads. Read it first." for path in scripts),
        "It runs outside the sandbox, and can reach all your files and the network.",
    ]
