"""What the command line asks for.

The window waits for this, so it imports little and defines tuples, cheaper than dataclasses.
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ullage import __version__
from ullage.domain.amounts import parse_dollars
from ullage.domain.effort import DEFAULT, EFFORTS
from ullage.domain.locations import is_remote
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec, LaunchOptions
from ullage.domain.text import fix_surrogates
from ullage.domain.window import parse_tokens


class OpenWindow(NamedTuple):
    options: LaunchOptions
    in_background: bool


class ServeEditor(NamedTuple):
    options: LaunchOptions


class Print(NamedTuple):
    prompt: str | None
    """If this is None, each JSON line of standard input gives a prompt."""
    options: LaunchOptions
    as_json: bool
    attach: Sequence[str] = ()


class ListModels(NamedTuple):
    options: LaunchOptions
    as_json: bool


class Login(NamedTuple):
    provider: str
    is_logout: bool
    new_account: bool = False


class ShowUsage(NamedTuple):
    form: str
    """The form is "text", "json" or "csv"."""
    days: int | None


class Doctor(NamedTuple):
    fix: bool
    live_model: str | None


class Transcribe(NamedTuple):
    path: Path


class Conversations(NamedTuple):
    verb: str
    as_json: bool = False
    id: str = ""
    words: Sequence[str] = ()
    """The query, or the new title."""
    archived: bool = False
    is_confirmed: bool = False
    source: str | None = None
    is_dry_run: bool = False


class Schedules(NamedTuple):
    verb: str
    as_json: bool = False
    id: str = ""
    prompt: str = ""
    when: str = ""
    repeats: bool = False
    spec: ConversationSpec = ConversationSpec()
    """How each run of a new task is to be opened."""


Headless = Print | Transcribe | ListModels | Login | ShowUsage | Conversations | Schedules | Doctor

_OTHER_COMMANDS = """\
other commands:
  ullage acp              serve an editor over the Agent Client Protocol
  ullage conversations    list, search, import, export, rename, archive or delete conversations
  ullage schedule         add, list, run, pause or remove scheduled tasks; tick runs what is due
  ullage models [--json]  list each model with its window, and where that came from
  ullage login PROVIDER   sign in to chatgpt or openrouter in the browser; logout undoes it
  ullage usage [--json]   show spend by day, model and project, and each budget
  ullage transcribe FILE  print the speech in a recording
  ullage doctor [--fix]   check this machine's set-up; --fix fetches what is missing
  ullage doctor --live ID try a model in three small turns
"""


def parse(argv: Sequence[str]) -> OpenWindow | ServeEditor | Headless:
    """Parse the arguments. If they make no sense, say why and exit with status 2."""
    match argv:
        case ["acp", *rest]:
            about = "Serve an editor over the Agent Client Protocol, on the standard streams."
            parser = argparse.ArgumentParser("ullage acp", description=about, allow_abbrev=False)
            _add_model_and_mode_options(parser)
            given = parser.parse_args(rest)
            mode = given.permissions and Mode(given.permissions)
            spec = ConversationSpec(model=given.model, mode=mode, effort=given.effort)
            return ServeEditor(LaunchOptions(spec, given.context_window))
        case ["models", *rest]:
            parser = argparse.ArgumentParser("ullage models", allow_abbrev=False)
            parser.add_argument("--json", action="store_true", help="write a JSON list")
            _add_window_option(parser)
            given = parser.parse_args(rest)
            return ListModels(LaunchOptions(context_window=given.context_window), given.json)
        case ["login" | "logout" as verb, *rest]:
            return _parse_login(verb, rest)
        case ["usage", *rest]:
            parser = argparse.ArgumentParser("ullage usage", allow_abbrev=False)
            forms = parser.add_mutually_exclusive_group()
            for form in ("json", "csv"):
                forms.add_argument(f"--{form}", dest="form", action="store_const", const=form)
            parser.add_argument("--days", metavar="N", type=_days, help="only the last N days")
            given = parser.parse_args(rest)
            return ShowUsage(given.form or "text", given.days)
        case ["conversations", *rest]:
            return _parse_conversations(rest)
        case ["transcribe", *rest]:
            about = "Print the speech in a recording, an utterance a line."
            parser = argparse.ArgumentParser("ullage transcribe", description=about)
            parser.add_argument("path", metavar="FILE", type=Path)
            return Transcribe(parser.parse_args(rest).path)
        case ["schedule", *rest]:
            return _parse_schedule(rest)
        case ["doctor", *rest]:
            parser = argparse.ArgumentParser("ullage doctor", allow_abbrev=False)
            either = parser.add_mutually_exclusive_group().add_argument
            either("--fix", action="store_true", help="fetch what is missing")
            either("--live", metavar="MODEL", help="try this model in a turn of a few cents")
            given = parser.parse_args(rest)
            return Doctor(given.fix, given.live)
    return _parse_main(argv)


def _parse_login(verb: str, argv: Sequence[str]) -> Login:
    parser = argparse.ArgumentParser(f"ullage {verb}", allow_abbrev=False)
    parser.add_argument("provider", metavar="PROVIDER", help="chatgpt or openrouter")
    if verb == "login":
        about = "use another ChatGPT account or workspace than last time"
        parser.add_argument("--new-account", action="store_true", help=about)
    return Login(is_logout=verb == "logout", **vars(parser.parse_args(argv)))


def _parse_main(argv: Sequence[str]) -> OpenWindow | Print:
    parser = _main_parser()
    given = parser.parse_args(argv)
    if given.print:
        if given.text is None and not given.json:
            parser.error("--print needs a prompt, or - to read one from standard input")
        if given.fork and not (given.resume or given.continue_last):
            parser.error("--fork goes with --continue or --resume")
        folder = given.folder or (None if given.resume else ".")
    elif given.json or given.fork or given.folder or given.attach:
        parser.error("--json, --fork, --attach and --folder go with --print")
    else:
        folder = given.text
    advice = ". To send a prompt, put --print before it"
    spec = ConversationSpec(
        folder=_location(parser, folder, advice) if folder else None,
        resume=given.resume,
        continue_last=given.continue_last,
        fork=given.fork,
        worktree=given.worktree,
        model=given.model,
        mode=given.permissions and Mode(given.permissions),
        attended=not given.print,
        effort=given.effort,
        max_cost=given.max_cost,
        max_tokens=given.max_tokens,
        check=given.check,
    )
    options = LaunchOptions(spec, given.context_window)
    if given.print:
        return Print(given.text, options, given.json, given.attach or ())
    return OpenWindow(options, given.background)


def _main_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "ullage",
        usage="%(prog)s [options] [FOLDER]\n       %(prog)s --print [options] PROMPT",
        description="Open the window on a folder, or run a turn without it.",
        epilog=_OTHER_COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("text", nargs="?", metavar="FOLDER | PROMPT", help="a prompt of - is standard input")
    add("-p", "--print", action="store_true", help="run one turn and print the answer")
    add("--json", action="store_true", help="write events as JSON lines")
    _add_model_and_mode_options(parser)
    _add_stop_options(parser, is_limit_required=False)
    earlier = parser.add_mutually_exclusive_group().add_argument
    earlier("--continue", dest="continue_last", action="store_true", help="the folder's latest")
    earlier("--resume", metavar="ID", help="go on with this conversation")
    earlier("--worktree", action="store_true", help="start in a new git worktree")
    add("--fork", action="store_true", help="go on in a copy of the conversation")
    add("--attach", metavar="FILE", action="append", help="add an image, a text or a recording")
    add("--folder", help="work here, or on ssh://host/path, and not in the current folder")
    add("--background", action="store_true", help="start in the tray, if the desktop has one")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="ID", help="one of those that `ullage models` lists")
    add("--effort", type=str.lower, choices=[*EFFORTS, DEFAULT], help="how hard the model thinks")


def _add_model_and_mode_options(parser: argparse.ArgumentParser) -> None:
    _add_model_options(parser)
    _add_window_option(parser)
    modes = [mode.value for mode in Mode]
    parser.add_argument("--permissions", choices=modes, help="the default is auto")


def _add_stop_options(parser: argparse.ArgumentParser, *, is_limit_required: bool) -> None:
    limit = parser.add_mutually_exclusive_group(required=is_limit_required).add_argument
    limit("--max-cost", metavar="DOLLARS", type=_dollars, help="the most a conversation may cost")
    limit("--max-tokens", metavar="N", type=_tokens, help="the same, for a model with no price")
    parser.add_argument("--check", metavar="COMMAND", type=_command, help="go on until this passes")


def _add_window_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--context-window", metavar="N", type=_tokens, help="lock the window at N tokens"
    )


def _tokens(text: str) -> int:
    if (tokens := parse_tokens(text)) is None:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number of tokens, such as 32768 or 128k"
        )
    return tokens


def _dollars(text: str) -> float:
    if not (dollars := parse_dollars(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount above zero, such as 2 or 0.50")
    return dollars


def _command(text: str) -> str:
    return fix_surrogates(text).strip()


def _days(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 36_500:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of days, such as 30")
    return int(text)


def _location(parser: argparse.ArgumentParser, text: str, advice: str = "") -> str:
    if is_remote(text):
        return text
    # Path's methods raise for an unknown user's `~name`, and for a name that is too long.
    folder = os.path.expanduser(text)  # noqa: PTH111
    if not os.path.isdir(folder):  # noqa: PTH112
        parser.error(f"{text!r} is not a folder{advice}")
    return str(Path(folder).resolve())


def _parse_schedule(argv: Sequence[str]) -> Schedules:
    shared = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    shared.add_argument("--json", dest="as_json", action="store_true", help="write JSON")
    parser = argparse.ArgumentParser("ullage schedule", parents=[shared], allow_abbrev=False)
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND")
    parser.set_defaults(verb="list")
    purposes = {
        "add": "add a task in the current folder",
        "list": "list the tasks and their latest runs; the default",
        "run": "run a task now",
        "pause": "keep a task from running",
        "resume": "let a paused task run again",
        "remove": "remove a task, and keep its conversations",
        "tick": "run what is due, and exit",
    }
    commands = {
        verb: verbs.add_parser(verb, help=purpose, parents=[shared], allow_abbrev=False)
        for verb, purpose in purposes.items()
    }
    for verb in ("run", "pause", "resume", "remove"):
        commands[verb].add_argument("id", metavar="ID")
    _add_task_options(commands["add"])
    given = parser.parse_args(argv)
    if given.verb != "add":
        return Schedules(**vars(given))
    spec = ConversationSpec(
        _location(commands["add"], given.folder or "."),
        worktree=not given.no_worktree,
        model=given.model,
        mode=given.permissions and Mode(given.permissions),
        effort=given.effort,
        max_cost=given.max_cost,
        max_tokens=given.max_tokens,
        check=given.check,
    )
    repeats = given.cron is not None
    when = given.cron if repeats else given.at
    return Schedules("add", "as_json" in given, "", given.prompt, when, repeats, spec)


def _add_task_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("prompt", metavar="PROMPT", help="what the agent is to do at each run")
    when = parser.add_mutually_exclusive_group(required=True).add_argument
    when("--cron", metavar="LINE", help="such as '0 9 * * 1-5', or 'every weekday at 9'")
    when("--at", metavar="ISO_TIME", help="run once, such as at 2030-01-31T09:00")
    _add_stop_options(parser, is_limit_required=True)
    _add_model_options(parser)
    modes = [mode.value for mode in Mode if mode is not Mode.FULL]
    add("--permissions", choices=modes, help="the default is auto")
    add("--folder", help="work here, or on ssh://host/path")
    add("--no-worktree", action="store_true", help="work in the folder itself")


def _parse_conversations(argv: Sequence[str]) -> Conversations:
    shared = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    shared.add_argument("--json", dest="as_json", action="store_true", help="write JSON")
    listing = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    listing.add_argument("--archived", action="store_true", help="list the archived ones")
    parser = argparse.ArgumentParser(
        "ullage conversations", parents=[shared, listing], allow_abbrev=False
    )
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND")
    parser.set_defaults(verb="list")

    def add(verb: str, purpose: str, *, takes_id: bool = True) -> argparse.ArgumentParser:
        parents = [shared, listing] if verb == "list" else [shared]
        command = verbs.add_parser(verb, help=purpose, parents=parents, allow_abbrev=False)
        if takes_id:
            command.add_argument("id", metavar="ID")
        return command

    add("list", "list them, newest first; the default", takes_id=False)
    search = add("search", "find those that have all these words", takes_id=False)
    search.add_argument("words", nargs="+", metavar="WORD")
    bring = add("import", "bring in those of Claude Code and Codex", takes_id=False)
    bring.add_argument("--from", dest="source", choices=("claude", "codex"), help="only this one's")
    bring.add_argument(
        "--dry-run", dest="is_dry_run", action="store_true", help="report, and store nothing"
    )
    add("export", "write one as Markdown, or as JSON")
    add("rename", "give one a title").add_argument("words", nargs="+", metavar="TITLE")
    add("archive", "take one out of the list")
    add("unarchive", "put one back")
    add("delete", "erase one").add_argument(
        "--yes", dest="is_confirmed", action="store_true", help="without being asked"
    )
    return Conversations(**vars(parser.parse_args(argv)))
