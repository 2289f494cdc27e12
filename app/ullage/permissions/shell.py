"""Parses a shell command for the programs that it runs and the files that it uses.

Programs are reported only where they are certain. Files are found where they are named plainly,
as models do, so that the user can be asked first. Masking and the sandbox are there for the rest.
"""

import glob
import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ullage_daemon.limits import COMMAND_MAX_BYTES
from ullage_daemon.protocol.sandbox import NamedPaths

Words = tuple[str, ...]

# This is far longer than any command that a person would want a standing rule for.
MAX_CHARS = 10_000

_STRUCTURE = {"program", "list", "pipeline", "redirected_statement"}
_JOINERS = {"&&", "||", ";", "|", "|&", "&"}
_LITERAL = {"command_name", "word", "number", "raw_string", "string", "string_content", '"'}
_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|[12&]?>\s*/dev/null")

# The parser and real shells disagree on these: an escaped line end can hide a second command
# from the one, and PowerShell takes curly quotes for quotes and a backslash for a letter.
_READ_DIFFERENTLY = re.compile(r"[\\\x00-\x08\x0b-\x1f\u2018-\u201e]")
_EXPANDS = re.compile(r"[$`*?\[\]{}()~!]")

_SHOW = {
    *("cat", "tac", "head", "tail", "less", "more", "bat", "nl", "strings", "od", "xxd", "hexdump"),
    *("base64", "base32", "cut", "sort", "uniq", "paste", "column", "fold", "fmt", "rev", "pr"),
    *("diff", "comm", "join", "iconv", "zcat", "type", "get-content", "gc"),
}
# The first operand of these programs is a pattern or a script, unless an option gives that.
_SEARCH = {"grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "gawk", "jq", "yq", "select-string"}
_GIT_SHOWS = {"show", "diff", "blame", "grep"}
_SHELLS = {"sh", "bash", "zsh", "dash"}
_RUN_ANOTHER = {"sudo", "env", "command", "exec", "time", "timeout", "nice", "nohup", "xargs"}
_GIVES_PATTERN = {"-e", "--regexp", "--expression", "-f", "--file"}
_TAKES_VALUE = {"-A", "-B", "-C", "-m", "-g", "-t", "--glob", "--exclude", "--exclude-dir"}
_VARIABLES = {"$HOME": "~", "${HOME}": "~", "$PWD": ".", "${PWD}": "."}
_MAX_SHELLS_DEEP = 3
_LIST = {"ls", "find", "tree", "du", "fd"}
_OPEN_NOTHING = {"echo", "printf", "export", "basename", "dirname", "tr", "test", "["}
_WRITE_EACH = {"touch", "mkdir", "tee", "truncate"}
_WRITE_LAST = {"cp", "mv", "ln", "install", "rsync"}
_REMOVE = {"rm", "rmdir", "unlink", "shred"}
_WRITING_REDIRECTS = {">", ">>", "&>", "&>>", ">|"}
_GIT_TAKES_VALUE = {"-b", "-B", "--branch", "--depth", "--reason", "--reference"}
# To an unknown program, these are more often a way back to the project, or a file to be made.
_RARELY_READ = re.compile(r"[./]*|~/?|/home/?[^/]*/?|(/var)?/tmp(/[^/]*)?/?")

Use = Literal["shown", "read", "written", "removed"]


class _UnknowableError(Exception):
    pass


def simple_commands(command: str) -> list[Words] | None:
    """The words of each part. None if any part expands, substitutes, writes to a file by
    redirection, sets a variable or does not parse, since its words then don't tell what it does.
    """
    if len(command) > MAX_CHARS or _READ_DIFFERENTLY.search(command):
        return None
    root = parser().parse(command.encode()).root_node
    if root.has_error:
        return None
    try:
        return list(_commands(root)) or None
    except _UnknowableError:
        return None


def _commands(root: Node) -> Iterator[Words]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _STRUCTURE:
            pending += reversed(node.children)
        elif node.type == "command":
            yield _words(node)
        elif node.type not in _JOINERS and not _HARMLESS_REDIRECT.fullmatch(text_of(node)):
            raise _UnknowableError


def _words(command: Node) -> Words:
    pending = list(command.children)
    while pending:
        node = pending.pop()
        expands = node.type == "word" and _EXPANDS.search(text_of(node))
        if expands or node.type not in (*_LITERAL, "concatenation"):
            raise _UnknowableError
        pending += node.children
    # Between words, a line end is a second command that the parser has missed.
    if any("\n" in gap for gap in re.split(r"'[^']*'|\"[^\"]*\"", text_of(command))):
        raise _UnknowableError
    return tuple(shlex.split(text_of(command)))


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


@cache
def parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def shown_files(command: str) -> list[str]:
    """The files that the command would print, as shell patterns from its starting folder."""
    # A `cd` may have failed, so the first folder stays a candidate.
    uses = ((folder, name) for use, folder, name in _uses(command) if use == "shown")
    return list(dict.fromkeys(_join(start, name) for at, name in uses for start in ("", at)))


def named_paths(command: str) -> NamedPaths:
    """The paths that the command would read, write or remove, except those that hold a variable."""

    def used(*kinds: Use) -> tuple[str, ...]:
        paths = (_join(folder, name) for use, folder, name in _uses(command) if use in kinds)
        return tuple(dict.fromkeys(path for path in paths if path and "$" not in path))

    return NamedPaths(used("shown", "read"), used("written"), used("removed"))


@lru_cache(maxsize=1)
def _uses(command: str, shells_deep: int = 0) -> list[tuple[Use, str, str]]:
    """Each use of a path, with the folder that the shell is in by then."""
    if len(command) > COMMAND_MAX_BYTES or shells_deep > _MAX_SHELLS_DEEP:
        return []
    uses: list[tuple[Use, str, str]] = []
    folder = ""
    # A string among the nodes is the folder to go back to at the end of a subshell.
    pending: list[Node | str] = [parser().parse(command.encode(errors="replace")).root_node]
    while pending:
        if isinstance(node := pending.pop(), str):
            folder = node
            continue
        pending += [folder] * (node.type in ("subshell", "command_substitution"))
        pending += reversed(node.children)
        if node.type == "file_redirect" and (target := node.child_by_field_name("destination")):
            operators = {child.type for child in node.children}
            if "<" in operators or operators & _WRITING_REDIRECTS:
                uses.append(("shown" if "<" in operators else "written", folder, _pattern(target)))
        elif node.type == "command":
            words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            match _unwrapped(words):
                case "cd" | "pushd", [*_, where]:
                    name = "/$OLDPWD" if text_of(where) == "-" else _pattern(where)
                    folder = posixpath.normpath(_join(folder, name))
                    uses += [] if _RARELY_READ.fullmatch(folder) else [("read", "", folder)]
                case program, [*_, option, script] if program in _SHELLS and "c" in text_of(option):
                    inner = _uses(text_of(script).strip("'\""), shells_deep + 1)
                    uses += ((use, _join(folder, at), name) for use, at, name in inner)
                case program, arguments:
                    found = _argument_uses(program, list(map(_pattern, arguments)))
                    uses += ((use, folder, name) for use, name in found)
    return uses


def _join(folder: str, name: str) -> str:
    return name if name.startswith("~") else posixpath.join(folder, name)


def _argument_uses(program: str, arguments: list[str]) -> Iterator[tuple[Use, str]]:
    yield from (("shown", name) for name in _operands(program, arguments))
    plain = [word for word in arguments if not word.startswith("-")]
    if program in _REMOVE:
        yield from (("removed", name) for name in plain)
    elif program in _WRITE_EACH:
        yield from (("written", name) for name in plain)
    elif program in _WRITE_LAST and len(plain) > 1 and "-t" not in arguments:
        yield "written", plain[-1]
        if program != "ln":
            yield from (("removed" if program == "mv" else "read", name) for name in plain[:-1])
    elif program == "sed" and _edits_in_place(arguments):
        yield from (("written", name) for name in _operands("grep", arguments))
    elif program == "git" and (made := _folder_made_by_git(arguments)):
        yield "written", made
    elif program in _LIST:
        yield from (("read", name) for name in plain)
    elif program not in _OPEN_NOTHING and program not in _SEARCH:
        values = (word.rpartition("=")[2] if word.startswith("--") else word for word in arguments)
        paths = (word for word in values if word.startswith(("/", "~", "../")))
        yield from (("read", path) for path in paths if not _RARELY_READ.fullmatch(path))


def _folder_made_by_git(arguments: list[str]) -> str | None:
    """Git makes a branch before it finds that it can't make the folder."""
    pairs = zip(["", *arguments], arguments, strict=False)
    match [word for before, word in pairs if before not in _GIT_TAKES_VALUE and word[:1] != "-"]:
        case (
            ["worktree", "add" | "remove" | "move", path, *_] | ["clone", _, path] | ["init", path]
        ):
            return path
    return None


def _edits_in_place(arguments: list[str]) -> bool:
    return any(word.startswith(("-i", "--in-place")) for word in arguments)


def _unwrapped(words: list[Node]) -> tuple[str, list[Node]]:
    """The program that really runs, as `cat` does in `timeout 5 cat a`, and its arguments."""
    for at, word in enumerate(words):
        name = posixpath.basename(_pattern(word)).lower()
        is_wrappers_own = at and re.match(r"-|\d|\w+=", text_of(word))
        if name not in _RUN_ANOTHER and not is_wrappers_own:
            return name, words[at + 1 :]
    return "", []


def _operands(program: str, arguments: list[str]) -> Iterator[str]:
    if program == "git" and arguments and arguments[0] in _GIT_SHOWS:
        program = "grep" if arguments[0] == "grep" else "cat"
        arguments = [word.rpartition(":")[2] for word in arguments[1:]]
    in_place = program == "sed" and _edits_in_place(arguments)
    if program in _SHOW:
        yield from (word for word in arguments if not word.startswith("-"))
    elif program in _SEARCH and not in_place:
        awaits_pattern = not any(word.partition("=")[0] in _GIVES_PATTERN for word in arguments)
        words = iter(arguments)
        for word in words:
            if word in _GIVES_PATTERN or (word in _TAKES_VALUE and program not in ("jq", "yq")):
                next(words, None)
            elif word.startswith("--include="):
                yield word.partition("=")[2]
            elif not word.startswith("-"):
                yield from [] if awaits_pattern else [word]
                awaits_pattern = False


def _pattern(word: Node) -> str:
    """Turn a word into a glob. Quoted text matches only itself, and an unknown variable nothing."""
    text = text_of(word)
    match word.type:
        case "word" | "number":
            return re.sub(r"\\(.)", lambda escaped: glob.escape(escaped[1]), text)
        case "raw_string":
            return glob.escape(text[1:-1])
        case "string_content":
            return glob.escape(text)
        case "command_name" | "string" | "concatenation":
            return re.sub(r"\{[^{},]*,[^{}]*\}", "*", "".join(map(_pattern, word.named_children)))
    return _VARIABLES.get(text, "$")
