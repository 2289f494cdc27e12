"""Words the questions about what the sandbox withholds, and decides those that need none."""

from collections.abc import Sequence

from ullage.domain.modes import Mode
from ullage.permissions.policy import PLAN_REFUSAL, Allow, Ask, Decision
from ullage.permissions.rules import AccessRule, Rule
from ullage_daemon.protocol.sandbox import Access, SandboxQuestion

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


def standing_grants(rules: Sequence[Rule]) -> list[Access]:
    return [Access(rule.kind, rule.target) for rule in rules if isinstance(rule, AccessRule)]


def rules_for(needs: Sequence[Access]) -> tuple[Rule, ...]:
    """What is written to a guarded file is new each time, so no rule is offered for one."""
    lasting = (access for access in needs if access.kind not in ("guarded", "outside"))
    return tuple(AccessRule(kind=access.kind, target=access.target) for access in lasting)


def granted_by_yes(question: SandboxQuestion) -> tuple[Access, ...]:
    """What was asked for comes first."""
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
    if mode is Mode.FULL or set(question.needs) <= set(standing_grants(rules)):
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
