"""The profile's shape and the linked home, which can be checked on any POSIX system."""

from pathlib import Path

from ullage_daemon.sandbox.policy import Exposure, Mount, Policy
from ullage_daemon.sandbox.seatbelt import link_home, profile, redirected


def policy_in(folder):
    home, root = f"{folder}/home", f'{folder}/home/odd ") name'
    for path in (f"{root}/.git/hooks", f"{home}/.cache/ms-playwright", f"{home}/Documents"):
        Path(path).mkdir(parents=True)
    (folder / "npmrc").write_text("copy")
    mounts = {
        root: Mount(Exposure.WRITE),
        f"{root}/.git/hooks": Mount(Exposure.PROTECTED),
        f"{home}/.cache": Mount(Exposure.PRIVATE, f"{folder}/own-cache"),
        f"{home}/.cache/ms-playwright": Mount(Exposure.READ),
        f"{home}/.npmrc": Mount(Exposure.COPY, f"{folder}/npmrc"),
    }
    return Policy(home, mounts), root


def rules_of(policy, **more):
    """Each line of the profile, with its parameter filled in."""
    _, text, *parameters = profile(policy, "/own-home", system_temp="/var-folders/T", **more)
    assert "odd" not in text
    assert text.count("(") == text.count(")")
    for name, _, path in (parameter[2:].partition("=") for parameter in parameters):
        text = text.replace(f'(param "{name}")', path)
    return text.splitlines()


def test_only_what_the_policy_shows_can_be_read_and_deeper_rules_come_later(tmp_path):
    policy, root = policy_in(tmp_path)
    rules = rules_of(policy)

    readable = {
        rule.partition("(subpath ")[2][:-2] for rule in rules if "allow file-read* " in rule
    }

    assert readable == {
        *(root, f"{policy.home}/.cache/ms-playwright", f"{tmp_path}/own-cache"),
        *(f"{tmp_path}/npmrc", "/own-home", "/private/tmp", "/var-folders/T"),
        f"{root}/.git/hooks",
    }
    writes = [rule for rule in rules if root in rule and "file-write" in rule]
    assert writes[0].startswith("(allow")
    assert writes[-2:] == [
        f"(deny file-write-unlink (literal {root}/.git))",
        f"(deny file-write* (subpath {root}/.git/hooks))",
    ]


def test_only_the_loopback_is_open_and_not_the_users_ports_on_it(tmp_path):
    rules = rules_of(policy_in(tmp_path)[0], closed_ports={5432})

    assert [rule for rule in rules if "remote ip" in rule] == [
        '(allow network-outbound (remote ip "localhost:*"))',
        '(deny network-outbound (remote ip "localhost:5432"))',
    ]


def test_the_own_home_leads_to_toolchains_stand_ins_and_the_project(tmp_path):
    policy, root = policy_in(tmp_path)
    own = tmp_path / "own"

    for _ in range(2):
        link_home(policy, str(own))

    assert {path.name: str(path.resolve()) for path in own.iterdir()} == {
        ".cache": f"{tmp_path}/own-cache",
        ".npmrc": f"{tmp_path}/npmrc",
        'odd ") name': root,
    }
    assert str((own / ".cache/ms-playwright").resolve()) == f"{policy.home}/.cache/ms-playwright"
    variables = {"XDG_CACHE_HOME": f"{policy.home}/.cache", "PWD": root}
    assert redirected(policy, variables) == variables | {"XDG_CACHE_HOME": f"{tmp_path}/own-cache"}
