"""Decides whether a read, edit, fetch, MCP call or sandbox request runs, asks or is refused."""

from collections.abc import Sequence

from ullage.domain.modes import Mode
from ullage.permissions.rules import AccessRule, HostRule, PathRule, Rule, ToolRule
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import Access, SandboxQuestion
from ullage_daemon.protocol.workspace import ResolvedPath

# Each of these is one service, which a tool can't use without all of its hosts.
_HOST_GROUPS = (
    ("pypi.org", "files.pythonhosted.org"),
    ("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"),
    ("index.crates.io", "static.crates.io", "crates.io"),
    ("proxy.golang.org", "sum.golang.org"),
    ("repo.maven.apache.org", "repo1.maven.org"),
    ("services.gradle.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"),
    ("rubygems.org", "index.rubygems.org"),
    ("repo.packagist.org", "packagist.org"),
    ("cdn.playwright.dev", "playwright.download.prss.microsoft.com"),
    (
        *("github.com", "codeload.github.com", "raw.githubusercontent.com"),
        *("objects.githubusercontent.com", "release-assets.githubusercontent.com"),
    ),
)
_SERVICES = {
    "3306": "MySQL",
    "5432": "PostgreSQL",
    "5672": "RabbitMQ",
    "6379": "Redis",
    "9200": "Elasticsearch",
    "11211": "memcached",
    "11434": "Ollama",
    "27017": "MongoDB",
}
_CONTAINER_ENGINES = ("docker", "podman", "containerd", "lxd", "incus", "libvirt")


@record
class Allow:
    pass


@record
class Ask:
    reason: str
    always: tuple[Rule, ...] = ()
    """The rules that would spare the question next time; none where no rule would be safe."""
    is_routine: bool = False
    """The call stays in the sandbox and away from secrets, or goes to a tool or site that it names.

    Only such a question may be answered with a yes by one of the user's hooks.
    """


@record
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
        in_project = (PathRule(access="edit", path=root),)
        return Ask("Ask mode asks before each edit.", in_project, is_routine=True)
    return Allow()


def decide_tool(rule: ToolRule, mode: Mode, rules: Sequence[Rule], *, read_only: bool) -> Decision:
    """Decide on an MCP call. `read_only` is the server's claim, so it only lifts plan mode."""
    if mode is Mode.PLAN and not read_only:
        return PLAN_REFUSAL
    if mode is Mode.FULL or rule in rules:
        return Allow()
    reason = "An MCP server works outside the sandbox, and undo can't take that back."
    return Ask(reason, (rule,), is_routine=True)


def decide_fetch(host: str, mode: Mode, rules: Sequence[Rule]) -> Decision:
    rule = HostRule(host=host)
    if mode is Mode.FULL or rule in rules:
        return Allow()
    reason = "The site sees the address, which can hold anything the model has read."
    return Ask(reason, (rule,), is_routine=True)


def _allowed(rules: Sequence[Rule], access: str, path: str, *, sensitive: bool) -> bool:
    path_rules = (rule for rule in rules if isinstance(rule, PathRule))
    return any(rule.covers(access, path, sensitive=sensitive) for rule in path_rules)


def stored_grants(rules: Sequence[Rule]) -> list[Access]:
    return [Access(rule.kind, rule.target) for rule in rules if isinstance(rule, AccessRule)]


def rules_for(needs: Sequence[Access]) -> tuple[Rule, ...]:
    """The rules to offer. A guarded file gets none, since what is written is new each time."""
    lasting = (access for access in needs if access.kind not in ("guarded", "outside"))
    return tuple(AccessRule(kind=access.kind, target=access.target) for access in lasting)


def granted_by_yes(question: SandboxQuestion) -> tuple[Access, ...]:
    """The access that a yes grants: what was asked for, then the same service's other hosts."""
    first = question.needs[0]
    group = next((hosts for hosts in _HOST_GROUPS if first.target in hosts), ())
    return tuple(dict.fromkeys([*question.needs, *(Access("host", host) for host in group)]))


def title_of(question: SandboxQuestion) -> str:
    kind, target = question.needs[0].kind, question.needs[0].target
    if kind == "guarded":
        return "Keep what the command wrote?"
    return f"Connect to {f'port {target} on this machine' if kind == 'port' else target}?"


def decide_question(question: SandboxQuestion, mode: Mode, rules: Sequence[Rule]) -> Decision:
    if mode is Mode.PLAN:
        return PLAN_REFUSAL
    if mode is Mode.FULL or set(question.needs) <= set(stored_grants(rules)):
        return Allow()
    first, *others = granted = granted_by_yes(question)
    if first.kind == "guarded":
        return Ask("What these files hold can run later, outside the sandbox.")
    if first.kind == "host":
        reason = "The command is waiting to connect. It could send that host anything it can read."
        if others:
            reason += f" This also covers {', '.join(access.target for access in others)}."
    elif any(engine in first.target for engine in _CONTAINER_ENGINES):
        reason = "That is a container engine, through which the command could do all that you can."
    else:
        usual = f", probably {_SERVICES[first.target]}" if first.target in _SERVICES else ""
        reason = f"That is a service of yours{usual}. Undo can't take back what is done there."
    return Ask(reason, rules_for(granted))
