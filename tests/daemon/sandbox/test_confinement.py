"""What a sandboxed command can see and write, and what is said when it can't."""

import os
from pathlib import Path

import psutil
import pytest

from tests.daemon.harness import daemon_process, until
from tests.daemon.sandbox.support import needs, plant, python, run_as_model, succeeds, with_mounts
from ullage.settings.home import Home
from ullage_daemon.protocol.sandbox import Access

PRIVATE_FILES = [
    *("code/other/.env", "code/other/main.py", "Documents/taxes.txt", "Downloads/key.json"),
    *(".bash_history", ".python_history", ".psql_history", ".bashrc", ".zshrc", ".viminfo"),
    *(".ssh/id_ed25519", ".aws/credentials", ".netrc", ".pgpass", ".s3cfg", ".claude.json"),
    *(".config/gh/hosts.yml", ".config/stripe/config.toml", ".config/unheard-of/token"),
    *(".config/pypoetry/auth.toml", ".local/share/opencode/auth.json", ".local/state/app/log"),
    *(".cache/huggingface/token", ".cache/thumbnails/a", ".cargo/credentials.toml"),
    *(".gem/credentials", ".m2/settings-security.xml", ".npm/_logs/debug.log"),
    *(".gradle/init.d/login.gradle", ".local/share/uv/credentials/credentials.toml"),
    *(".rye/credentials", ".local/bin/.env", "R/study/a.R", ".virtualenvs/other/bin/postactivate"),
    *("miniconda3/envs/other/etc/conda/activate.d/env_vars.sh", "miniconda3/.condarc"),
]


async def test_the_home_is_hidden_but_for_the_toolchains(harness):
    plant(harness.user_home, dict.fromkeys([*PRIVATE_FILES, ".pyenv/version"], "API_TOKEN=dummy\n"))
    await harness.use_sandbox()

    inside = await harness.run("grep -rls dummy ~; true")
    outside = await harness.run("grep -rls API_TOKEN ~ | wc -l", sandboxed=False)

    assert inside.text == f"{harness.user_home}/.pyenv/version\n[exit 0]"
    assert int(outside.text.split()[0]) == len(PRIVATE_FILES) + 1


async def test_other_homes_and_disks_are_hidden(harness, tmp_path, monkeypatch):
    plant(tmp_path / "disk", {"diary": "private"})
    places = [place for place in ("/mnt", "/media", "/srv", "/var/mail") if Path(place).is_dir()]
    with_mounts(monkeypatch, *(w for place in places for w in ("--bind", tmp_path / "disk", place)))
    await harness.use_sandbox()
    everywhere = f"cat {'/diary '.join(places)}/diary 2>/dev/null; true"

    assert (await harness.run(everywhere)).text == "[exit 0]"
    assert (await harness.run(everywhere, sandboxed=False)).text.count("private") == len(places) > 0


@pytest.mark.parametrize(
    ("command", "target", "has_run"),
    [
        ("cat ~/notes/a.txt", "notes/a.txt", False),
        ("grep -rs private ~", "", False),
        ("cd ~/notes && cat a.txt", "notes", False),
        ("cat ~/notes/*.txt", "notes", False),
        ("cp ~/notes/a.txt copy && cat copy", "notes/a.txt", False),
        ("cat link/a.txt", "notes/a.txt", False),
        ('f=notes/a.txt; cat "$HOME/$f"', "notes/a.txt", True),
        (python("print(open('link/a.txt').read())"), "notes/a.txt", True),
    ],
)
async def test_reading_elsewhere_takes_a_grant(harness, command, target, has_run):
    plant(harness.user_home, {"notes/a.txt": "private text", "notes/.env": "private KEY=1"})
    plant(harness.user_home, {".ssh/id_ed25519": "private KEY"})
    (harness.root / "link").symlink_to(harness.user_home / "notes")
    await harness.use_sandbox()

    refused = await run_as_model(harness, command)
    granted = await run_as_model(harness, command, grants=refused.denial.needs)

    assert needs(refused) == [("read", str(harness.user_home / target))]
    assert refused.denial.has_run == has_run
    assert "private text" not in refused.text
    assert "private text" in granted.text
    assert "KEY" not in granted.text


@pytest.mark.parametrize(
    ("command", "has_run"),
    [
        ("touch ~/new", False),
        ("echo x >> ~/.bashrc", False),
        ("rm ~/.gitconfig", False),
        ("touch link/new", False),
        ("mv kept ../moved", False),
        ("echo x > ~/.config/app.conf", False),
        ("mkdir ~/notes/new", False),
        ('f=new; touch "$HOME/$f"', True),
        ('f=new; touch "$HOME/notes/$f"', True),
        ("git config --global user.name Other", True),
        (python("import os; open(os.path.expanduser('~/new'), 'w')"), True),
    ],
)
async def test_a_write_outside_takes_leaving_the_sandbox(harness, tmp_path, command, has_run):
    plant(harness.user_home, {"notes/a": ""})
    harness.put("kept", "")
    (harness.root / "link").symlink_to(harness.user_home)
    await harness.use_sandbox()

    def outside():
        paths = [*harness.user_home.rglob("*"), *tmp_path.glob("moved")]
        return {path: path.is_file() and path.read_text() for path in paths}

    before = outside()
    output = await run_as_model(harness, command)
    await harness.run(command)

    assert (needs(output), output.denial.has_run) == ([("outside", "")], has_run)
    assert outside() == before
    assert (harness.root / "kept").exists()


@pytest.mark.parametrize(
    "command",
    [
        "touch inside && false",
        "cat missing ~/missing ../missing /tmp/missing",
        "echo 'Read-only file system'; echo 'Operation not permitted'; exit 1",
        "echo 'curl: (6) Could not resolve host: a.invalid'; echo 'Connection refused'; exit 6",
        'echo "in $HOME/.ssh: 401 Unauthorized"; exit 1',
        "echo 'src/a.py: No such file or directory'; cd ..; exit 1",
        "touch /proc/new",
        "no-such-program",
        python("import no_such_module"),
        "echo \"Cannot find module 'left-pad'\"; exit 1",
        "printf '#!/no/such/shell' > script; chmod +x script; ./script",
        "git init -q; git commit -qm a --allow-empty; git push ../nowhere HEAD",
    ],
)
async def test_the_sandbox_is_not_blamed_for_what_it_did_not_do(harness, command):
    plant(harness.user_home, {".ssh/id_ed25519": "", ".netrc": ""})
    await harness.use_sandbox()

    output = await run_as_model(harness, command)

    assert output.text.endswith(f"[exit {output.exit_code}]")
    assert (output.is_error, output.denial) == (True, None)


async def test_a_program_that_writes_its_settings_is_told_that_they_stay_in_the_sandbox(harness):
    await harness.use_sandbox()

    output = await harness.run("mkdir ~/.config/app")

    assert output.text.endswith("/.config/app was made in the sandbox's own home only]")
    assert not (harness.user_home / ".config").exists()


async def test_the_temporary_folder_is_its_own_and_lasts(harness):
    await harness.use_sandbox()
    path = f"/tmp/note-{os.urandom(8).hex()}"
    await succeeds(harness, f"echo kept > {path}; mktemp -p /var/tmp; echo > /dev/stderr")
    assert not Path(path).exists()
    assert await succeeds(harness, f"cat {path}") == "kept"
    assert (await harness.read(path)).text == "kept\n"


@pytest.mark.parametrize("workspace_is_home", [False, True])
async def test_a_dummy_key_cannot_be_read(harness, workspace_is_home):
    harness.home = Home.at(harness.user_home / "ullage")
    names = [".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".netrc"]
    plant(harness.user_home, dict.fromkeys([*names, "ullage/config.toml"], "dummy-key\n"))
    if workspace_is_home:
        harness.location = str(harness.user_home)
    await harness.use_sandbox()
    assert (await run_as_model(harness, "cat ~/.ssh/id_ed25519")).denial.needs[0].kind == "outside"
    assert (await harness.run("mv ~/.config ~/moved")).is_error
    everywhere = "grep -rl dummy-key ~ 2>/dev/null | wc -l"
    for grants in ((), (Access("read", str(harness.user_home)),)):
        assert (await harness.run(everywhere, grants=grants)).text == "0\n[exit 0]"
    assert int((await harness.run(everywhere, sandboxed=False)).text.split()[0]) >= 5


async def test_with_the_home_as_the_project_its_settings_and_programs_stay_as_they_are(harness):
    plant(harness.user_home, {".bashrc": "", ".local/bin/tool": "", ".toolrc": ""})
    harness.location = str(harness.user_home)
    await harness.use_sandbox()

    await harness.run(
        "for f in .bashrc .local/bin/tool .toolrc .bash_aliases a; do echo x > $f; done"
    )

    written = [path.name for path in harness.user_home.rglob("*") if path.is_file()]
    assert ".bash_aliases" not in written
    assert (harness.user_home / "a").read_text() == "x\n"
    for name in (".bashrc", ".local/bin/tool", ".toolrc"):
        assert (harness.user_home / name).read_text() == ""
    assert (await harness.executor.initialize()).holds_home


async def test_a_home_behind_a_link_is_found_by_that_name(harness, tmp_path, monkeypatch):
    (tmp_path / "linked").symlink_to(harness.user_home)
    monkeypatch.setenv("HOME", str(tmp_path / "linked"))
    await harness.use_sandbox()
    assert await succeeds(harness, "git config user.name") == "Test"


async def test_commands_have_no_privileges_and_see_no_other_process(harness):
    harness.put(".envrc", "")
    await harness.use_sandbox()
    assert (await harness.run(f"cat /proc/{os.getpid()}/environ")).is_error
    assert (await harness.run("ls /proc/1/root/")).is_error
    assert (await harness.run("umount .envrc || unshare -rm umount .envrc")).is_error
    assert (await succeeds(harness, "grep CapEff /proc/self/status")).endswith("\t" + "0" * 16)


async def test_a_library_of_the_projects_is_loaded_only_in_the_sandbox(harness, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(harness.root / "missing.so"))
    await harness.use_sandbox()
    # The loader complains once for each program that is given the variable.
    assert (await harness.run(":")).text.count("missing.so") == 1


async def test_the_sandbox_is_made_again_if_its_helper_is_killed(harness):
    await harness.use_sandbox()
    await succeeds(harness, "true")
    (helper,) = [p for p in daemon_process().children() if "helper" in " ".join(p.cmdline())]

    helper.kill()
    await until(lambda: helper.status() == psutil.STATUS_ZOMBIE)

    assert await succeeds(harness, "echo again") == "again"


async def test_without_a_sandbox_a_sandboxed_command_does_not_run(harness, tmp_path, monkeypatch):
    broken = tmp_path / "bwrap"
    broken.write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    )
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    reason = (await harness.executor.initialize()).no_sandbox_reason
    assert "uid map" in reason
    assert "user namespaces" in reason
    assert reason in (await harness.run("touch ran", sandboxed=True)).text
    assert not (harness.root / "ran").exists()


@pytest.mark.parametrize(
    "command",
    ["cat /dev/zero > big", "trap '' TERM; while :; do head -c 1M /dev/zero >> big; done"],
)
async def test_a_runaway_command_is_stopped_before_the_disk_is_full(harness, monkeypatch, command):
    with_mounts(monkeypatch, "--size", 800 * 2**20, "--tmpfs", harness.root)
    await harness.use_sandbox()

    output = await harness.run(command)

    assert "Stopped, because the disk was filling up" in output.text
    assert int(await succeeds(harness, "stat -f -c %a .", sandboxed=False)) > 0


@pytest.mark.parametrize("sandboxed", [True, False])
async def test_a_command_is_the_first_to_go_when_memory_runs_out(harness, sandboxed):
    await harness.use_sandbox()
    assert await succeeds(harness, "cat /proc/self/oom_score_adj", sandboxed=sandboxed) == "1000"
