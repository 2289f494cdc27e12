from fnmatch import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.permissions.shell import named_paths, shown_files


def shows(command, name=".env"):
    return any(fnmatch(name, pattern.removeprefix("./")) for pattern in shown_files(command))


@pytest.mark.parametrize(
    "command",
    [
        "cat .env",
        "cat .en*",
        "/bin/cat .e??",
        "cat '.e'nv",
        "cat .env{,.local}",
        'head -n 3 "$PWD/.env"',
        "ls && grep -i key .env | sort",
        "grep -e KEY .env",
        "grep -r --include=.env KEY src",
        "sed -n 1,5p .env",
        "jq -C keys .env",
        "echo $(cat .env)",
        "echo $(< .env)",
        "while read line; do echo $line; done < .env",
        "timeout 5 env A=1 cat .env",
        "bash -lc 'cat .env'",
        "git show HEAD:.env",
        "(cd api); cat .env",
    ],
)
def test_commands_that_show_it(command):
    assert shows(command)


@pytest.mark.parametrize(
    "command",
    [
        "echo .env >> .gitignore",
        'git commit -m "Ignore .env"',
        "git check-ignore .env",
        "grep -r --exclude=.env KEY src",
        "grep -r KEY --exclude .env src",
        "grep -A 2 .env .gitignore",
        "cat > README <<EOF\ncat .env\nEOF",
        "cp .env.example .env",
        "cat .env.example > .env",
        "node --env-file=.env app.js",
        "sed -i s/a/b/ .env",
        "ls -la .env",
        "cat '.en*'",
        "cat $file",
    ],
)
def test_commands_that_do_not(command):
    assert not shows(command)


def test_a_change_of_folder_is_followed():
    assert shows("cd apps && cd api && cat .env", "apps/api/.env")


@pytest.mark.parametrize(
    ("command", "read", "written", "removed"),
    [
        ("python ../tool.py --data=~/data /tmp/out", "../tool.py ~/data", "", ""),
        ("cd build && cmake .. && cd .. && ls ..", "build ./..", "", ""),
        ("(cd a; touch x); touch y > ~/log 2>&1", "a", "a/x y ~/log", ""),
        ("cp ~/a b; mv c ~/d; rm -rf e", "~/a", "b ~/d", "c e"),
        ("git worktree add -b x ../x main", "", "../x", ""),
        ('echo $HOME ~/a; rm -r "$out"; cd -; touch a; sed -i /x/d ~/b', "", "~/b", ""),
        ("git commit -m 'move ~/a to ../b'; tr / _", "", "", ""),
    ],
)
def test_the_paths_that_a_command_names(command, read, written, removed):
    named = named_paths(command)

    found = [set(named.written), set(named.removed)]

    assert found == [set(written.split()), set(removed.split())]
    assert set(named.read) == set(read.split())


@given(st.lists(st.sampled_from([*"<>'\"$(){}\\;&|\n*", "cat ", "cd ", "sh -c ", "grep -e "])))
def test_any_text_gives_only_patterns(pieces):
    assert all(isinstance(pattern, str) for pattern in shown_files("".join(pieces)))
