import pytest

from ullage.domain.modes import Mode
from ullage.permissions.commands import decide_command, decide_denial
from ullage.permissions.policy import (
    Allow,
    Ask,
    Deny,
    decide_edit,
    decide_question,
    decide_read,
    stored_grants,
)
from ullage.permissions.rules import SandboxLevel, parse_rules
from ullage_daemon.protocol.sandbox import Access, Denial, SandboxQuestion
from ullage_daemon.protocol.workspace import ResolvedPath

INSIDE = ResolvedPath("/p/a.py", "a.py", holds_secrets=False, runs_later=False)
OUTSIDE = ResolvedPath("/p2/a.py", None, holds_secrets=False, runs_later=False)
SECRET = ResolvedPath("/p/.env", ".env", holds_secrets=True, runs_later=False)
HOOK = ResolvedPath("/p/.git/hooks/x", ".git/hooks/x", holds_secrets=False, runs_later=True)
SCRATCH = ResolvedPath("/t/tmp/a", None, holds_secrets=False, runs_later=False, is_scratch=True)


def edit(place, mode, rules=()):
    return decide_edit(place, "/p", mode, rules)


def connect(host, mode, rules=()):
    return decide_question(SandboxQuestion(1, "make", (Access("host", host),)), mode, rules)


def run(reach, mode, rules=(), command="make"):
    return decide_command(command, reach, mode, rules).decision


@pytest.mark.parametrize(
    ("decide", "subject", "by_mode"),
    [
        (decide_read, INSIDE, [Allow, Allow, Allow, Allow]),
        (decide_read, OUTSIDE, [Ask, Ask, Ask, Allow]),
        (decide_read, SECRET, [Ask, Ask, Ask, Allow]),
        (decide_read, SCRATCH, [Allow, Allow, Allow, Allow]),
        (edit, SCRATCH, [Deny, Allow, Allow, Allow]),
        (edit, INSIDE, [Deny, Ask, Allow, Allow]),
        (edit, OUTSIDE, [Deny, Ask, Ask, Allow]),
        (edit, SECRET, [Deny, Ask, Ask, Allow]),
        (edit, HOOK, [Deny, Ask, Ask, Allow]),
        (run, SandboxLevel.SANDBOX, [Deny, Ask, Allow, Allow]),
        (connect, "a.test", [Deny, Ask, Ask, Allow]),
        (run, SandboxLevel.EVERYTHING, [Deny, Ask, Ask, Allow]),
    ],
)
def test_plan_ask_auto_and_full(decide, subject, by_mode):
    assert [type(decide(subject, mode, ())) for mode in Mode] == by_mode


def test_a_rule_for_the_project_covers_no_neighbour_and_no_sensitive_file():
    rules = parse_rules(rule.model_dump_json() for rule in edit(INSIDE, Mode.ASK).always)

    decisions = [type(edit(place, Mode.ASK, rules)) for place in (INSIDE, OUTSIDE, SECRET, HOOK)]

    assert decisions == [Allow, Ask, Ask, Ask]
    assert isinstance(edit(INSIDE, Mode.PLAN, rules), Deny)


@pytest.mark.parametrize(
    ("allowed", "reach", "command", "expected"),
    [
        ("git status", SandboxLevel.SANDBOX, "git status -s", Allow),
        ("git status", SandboxLevel.SANDBOX, "git push", Ask),
        ("git status", SandboxLevel.SANDBOX, "git status; touch marker", Ask),
        ("git status", SandboxLevel.SANDBOX, "git status | touch marker", Ask),
        ("git status", SandboxLevel.SANDBOX, "git status\ntouch marker", Ask),
        ("git status", SandboxLevel.SANDBOX, "git status > marker", Ask),
        ("git status && ls", SandboxLevel.SANDBOX, "ls src | git status", Allow),
        ("npm install", SandboxLevel.SANDBOX, "npm install left-pad", Allow),
        ("uv run pytest", SandboxLevel.SANDBOX, "uv run curl", Ask),
        ("python a.py", SandboxLevel.SANDBOX, "python b.py", Ask),
        ("git diff", SandboxLevel.EVERYTHING, "git diff", Allow),
        ("git diff", SandboxLevel.EVERYTHING, "git diff --output=/etc/passwd", Ask),
    ],
)
def test_what_always_allows(allowed, reach, command, expected):
    rules = run(reach, Mode.ASK, command=allowed).always

    assert type(run(reach, Mode.ASK, rules, command)) is expected


def test_rules_stored_by_the_released_version_grant_no_more_than_they_did():
    rules = parse_rules(
        [
            '{"words":["npm","install"],"any_arguments":true,"reach":2}',
            '{"words":["make"],"any_arguments":false,"reach":3}',
            '{"access":"read","path":"/p2"}',
            '{"host":"a.test"}',
        ]
    )

    def reach_of(command):
        return decide_command(command, SandboxLevel.SANDBOX, Mode.AUTO, rules).reach

    assert [*map(reach_of, ("npm test", "npm install a", "make"))] == list(SandboxLevel)
    assert isinstance(run(SandboxLevel.EVERYTHING, Mode.AUTO, rules, "npm install"), Ask)
    assert isinstance(decide_read(OUTSIDE, Mode.AUTO, rules), Allow)
    assert stored_grants(rules) == []


def test_one_answer_covers_the_hosts_of_one_registry_and_no_others():
    rules = parse_rules(rule.model_dump_json() for rule in connect("pypi.org", Mode.AUTO).always)

    hosts = ("pypi.org", "files.pythonhosted.org", "pypi.org:8080", "test.pypi.org")

    assert [type(connect(host, Mode.AUTO, rules)) for host in hosts] == [Allow, Allow, Ask, Ask]


@pytest.mark.parametrize("mode", [Mode.ASK, Mode.AUTO])
def test_always_on_a_rerun_spares_the_next_question(mode):
    denial = Denial((Access("outside"),), "signing keys are hidden")
    rules = decide_denial("git commit", SandboxLevel.SANDBOX, denial).decision.always

    ruling = decide_command("git commit", SandboxLevel.SANDBOX, mode, rules, was_blocked=True)

    assert (ruling.decision, ruling.reach) == (Allow(), SandboxLevel.EVERYTHING)
    assert (
        decide_command("git commit; make", SandboxLevel.SANDBOX, mode, rules).reach
        is SandboxLevel.SANDBOX
    )


def test_no_rule_is_offered_for_a_command_that_cannot_be_read():
    assert run(SandboxLevel.EVERYTHING, Mode.AUTO, command="curl $URL").always == ()


def test_without_a_sandbox_the_question_says_why():
    ruling = decide_command(
        "make", SandboxLevel.SANDBOX, Mode.AUTO, (), no_sandbox_reason="None here."
    )

    assert (ruling.decision.reason, ruling.reach) == ("None here.", SandboxLevel.EVERYTHING)
