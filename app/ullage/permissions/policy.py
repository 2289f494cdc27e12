"""Decides whether a read, an edit, a fetch or an MCP call runs, asks or is refused."""

from collections.abc import Sequence
from dataclasses import dataclass

from ullage.domain.modes import Mode
from ullage.permissions.rules import HostRule, PathRule, Rule, ToolRule
from ullage_daemon.protocol.workspace import ResolvedPath


@dataclass(frozen=True)
class Allow:
    pass


@dataclass(frozen=True)
class Ask:
    reason: str
    always: tuple[Rule, ...] = ()
    """The rules that would spare the question next time; none where no rule would be safe."""


@dataclass(frozen=True)
class Deny:
    reason: str


Decision = Allow | Ask | Deny

PLAN_REFUSAL = Deny(
    "Plan mode changes nothing and runs no commands. Read, search, and propose a plan."
)
_SECRETS = "Files like this one usually hold secrets, which the model's provider would see."
_OUTSIDE = "It is outside the project's folder."


def decide_read(place: ResolvedPath, mode: Mode, rules: Sequence[Rule]) -> Decision:
    if mode is Mode.FULL or _allowed(rules, "read", place.path, sensitive=place.holds_secrets):
        return Allow()
    always = (PathRule(access="read", path=place.path),)
    if place.holds_secrets:
        return Ask(_SECRETS, always)
    return Ask(_OUTSIDE, always) if place.relative is None and not place.is_scratch else Allow()


def decide_edit(place: ResolvedPath, root: str, mode: Mode, rules: Sequence[Rule]) -> Decision:
    if mode is Mode.PLAN:
        return PLAN_REFUSAL
    sensitive = place.holds_secrets or place.runs_later
    if mode is Mode.FULL or _allowed(rules, "edit", place.path, sensitive=sensitive):
        return Allow()
    always = (PathRule(access="edit", path=place.path),)
    if place.runs_later:
        return Ask("What this file holds can run later, outside the sandbox.", always)
    if place.holds_secrets:
        return Ask(_SECRETS, always)
    if place.is_scratch:
        return Allow()
    if place.relative is None:
        return Ask(_OUTSIDE, always)
    if mode is Mode.ASK:
        return Ask("Ask mode asks before each edit.", (PathRule(access="edit", path=root),))
    return Allow()


def decide_tool(rule: ToolRule, mode: Mode, rules: Sequence[Rule], *, read_only: bool) -> Decision:
    """`read_only` is only the server's word, so it lifts plan mode's refusal and no question."""
    if mode is Mode.PLAN and not read_only:
        return PLAN_REFUSAL
    if mode is Mode.FULL or rule in rules:
        return Allow()
    return Ask("An MCP server works outside the sandbox, and undo can't take that back.", (rule,))


def decide_fetch(host: str, mode: Mode, rules: Sequence[Rule]) -> Decision:
    rule = HostRule(host=host)
    if mode is Mode.FULL or rule in rules:
        return Allow()
    return Ask("The site sees the address, which can hold anything the model has read.", (rule,))


def _allowed(rules: Sequence[Rule], access: str, path: str, *, sensitive: bool) -> bool:
    return any(
        isinstance(rule, PathRule) and rule.covers(access, path, sensitive=sensitive)
        for rule in rules
    )
