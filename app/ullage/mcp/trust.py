"""What the user is shown before a project's server may start, and the record of all consent."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ullage.domain.errors import UllageError
from ullage.domain.text import spell_out_hidden
from ullage.executor.launch import variables_holding
from ullage.mcp.definition import PROJECT_VARIABLE, ServerDefinition, target_of
from ullage.settings.files import read_text_file, write_private_file
from ullage.settings.home import Home
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.secrets import secret_variables

# The code is long enough that nobody can write two files that share one.
_CODE_CHARS = 24


@record
class TrustPrompt:
    text: str
    code: str
    """Trusting requires this code, so that consent covers only what was shown."""


def trusted_digests(home: Home, location: str) -> frozenset[str]:
    return frozenset(read_text_file(_record(home, location)).split())


def record_trust(home: Home, location: str, digests: Collection[str]) -> None:
    write_private_file(_record(home, location), "\n".join(sorted(digests)))


def code_of(digests: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:_CODE_CHARS]


def check_code(given: str, current: str) -> None:
    if given != current:
        raise UllageError(
            "trust_outdated",
            "Nothing was trusted, because that is not what the project asks for now. "
            "Review it again with /trust.",
        )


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
    return TrustPrompt("\n\n".join(paragraphs), code_of(each.digest for each in definitions))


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


def _record(home: Home, location: str) -> Path:
    return home.data_dir / "trusted" / hashlib.sha256(location.encode(errors="replace")).hexdigest()
