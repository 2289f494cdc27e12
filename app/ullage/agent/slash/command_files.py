"""Slash commands from Markdown files, in Claude Code's format."""

import re
from collections.abc import Callable
from functools import partial

from ullage.agent.attachments.texts import attach_start
from ullage.agent.rules.front_matter import (
    BrokenFileError,
    FrontMatter,
    read_front_matter,
    whole_text,
)
from ullage.agent.rules.instruction_files import InstructionFiles, is_user_file
from ullage.agent.skills.loader import NAME, read_skills
from ullage.agent.slash.prompts import PromptCommand
from ullage.domain.events import Notice
from ullage.domain.messages import Attachment
from ullage.domain.text import shorten, spell_out_hidden

_LABEL_CHARS = 200
_PLACEHOLDER = re.compile(r"\$ARGUMENTS\[(\d{1,2})\]|\$(\d{1,2})(?!\w)|\$ARGUMENTS")
_WORD = re.compile(r""" "([^"]*)"(?!\S) | '([^']*)'(?!\S) | (\S+) """, re.VERBOSE)
_INLINE_SHELL = re.compile(r"(?<!\S)!`[^`\n]+`|^```!", re.MULTILINE)
# Claude Code runs these itself. Left to the model, they are under the permissions.
_RUN_FIRST = "Each command that is marked with ! stands for its output. Run those first.\n\n"
# Each of these fields would change how the command runs, with what happens in its place.
_UNUSED_FIELDS = {
    "model": "It runs on this conversation's model.",
    "allowed-tools": "Your permissions decide what it may do.",
    "context": "It runs in this conversation.",
    "hooks": "Only the hooks in your settings run.",
}


async def read_commands(
    found: InstructionFiles, is_built_in: Callable[[str], bool]
) -> tuple[list[PromptCommand], list[Notice]]:
    """A command whose name is taken is named after its owner, as `/project:commit` is."""
    skills, _ = await read_skills(found.skills)
    taken = {f"/{skill.name}" for skill in skills.values() if skill.folder}
    commands, problems = list[PromptCommand](), []
    for document, inner_name in found.commands:
        name = "-".join(inner_name[: -len(".md")].replace("/", ":").lower().split())
        try:
            fields = read_front_matter(whole_text(document))
            if not NAME.fullmatch(name):
                raise BrokenFileError("its name must be up to 64 letters, digits and hyphens")
            if not fields.body:
                raise BrokenFileError("it has no prompt")
        except BrokenFileError as error:
            problems.append(f"The command {document.name} is not used: {error}.")
            continue
        command = f"/{name}"
        if command in taken or is_built_in(command):
            command = f"/{'user' if is_user_file(document) else 'project'}:{name}"
            outcome = "is not used" if command in taken else f"is {command}"
            problems.append(f"/{name} is taken, so the command {document.name} {outcome}.")
        if command not in taken:
            taken.add(command)
            purpose = fields.text("description") or fields.body.partition("\n")[0].lstrip("# ")
            takes, fetch = _label(fields.text("argument-hint")), partial(_fetch, fields.body)
            warning = _unused_fields(document.name, fields)
            commands.append(PromptCommand(command, takes, _label(purpose), fetch, warning))
    return commands, [Notice(kind="command", message=problem) for problem in problems]


def filled_in(prompt: str, arguments: str) -> str:
    """`$ARGUMENTS` is all the text, and `$0` its first word. Any other `$1` stays as it is."""
    words = ["".join(groups) for groups in _WORD.findall(arguments)]

    def value(found: re.Match[str]) -> str:
        if (number := found[1] or found[2]) is None:
            return arguments
        return words[int(number)] if int(number) < len(words) else found[0]

    return _RUN_FIRST * bool(_INLINE_SHELL.search(prompt)) + _PLACEHOLDER.sub(value, prompt)


def _unused_fields(file_name: str, fields: FrontMatter) -> str:
    unused = [key for key in _UNUSED_FIELDS if fields.fields.get(key, "") not in ("", "inherit")]
    if not unused:
        return ""
    ignored = f"Ullage ignores {' and '.join(unused)} in {spell_out_hidden(file_name)}."
    return " ".join([ignored, *(_UNUSED_FIELDS[key] for key in unused)])


async def _fetch(prompt: str, name: str, arguments: str) -> list[Attachment]:
    return [attach_start(name, filled_in(prompt, arguments))]


def _label(text: str) -> str:
    return spell_out_hidden(shorten(text, _LABEL_CHARS))
