import shutil

import pytest

from tests.daemon.harness import daemon_process, odd_seconds, sleepers, until
from ullage.providers.presets import presets
from ullage_daemon.environment import PROVIDER_KEY_VARIABLES
from ullage_daemon.protocol.secrets import MASK
from ullage_daemon.protocol.shell_environment import merge_paths
from ullage_daemon.protocol.workspace import Document, ReadDocuments

KEY = "sk-dummy-provider-0123456789"
TOKEN = "ghp_dummy0123456789"
LOGIN = "login-dummy-0123456789"


@pytest.fixture
def secrets(harness, monkeypatch):
    harness.keys.append(KEY)
    monkeypatch.setenv("MY_MODEL", KEY)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    profile = f"export MY_MODEL={KEY} DEPLOY_SECRET={LOGIN}\n"
    (harness.user_home / ".profile").write_text(profile)
    harness.put("settings.txt", f"a={KEY}\nb={TOKEN}\nc={LOGIN}\nport=1\n")


@pytest.mark.usefixtures("secrets")
async def test_keys_stay_home(harness):
    await harness.run("env > seen")
    seen = (harness.root / "seen").read_text() + str(daemon_process().environ())
    assert all(word in seen for word in ("HOME=", TOKEN, LOGIN, "ULLAGE_WITHHELD=MY_MODEL"))
    assert not any(word in seen for word in (KEY, "ULLAGE_COMMAND"))


async def test_keys_that_only_the_profile_sets_stay_home_too(harness):
    harness.keys.append(KEY)
    shaped = "sk-ant-" + "aB3" * 15
    (harness.user_home / ".profile").write_text(
        f"export HEADER='Bearer {KEY}' GROQ_API_KEY=unseen-0123 SPARE={shaped} OTHER=kept\n"
    )
    await harness.run("env > seen")
    seen = (harness.root / "seen").read_text()
    assert "OTHER=kept" in seen
    assert not any(word in seen for word in (KEY, "unseen-0123", shaped))


def test_every_presets_variable_is_known_to_the_daemon():
    assert {preset.env_key for preset in presets().values()} - {None} <= PROVIDER_KEY_VARIABLES


@pytest.mark.usefixtures("secrets")
async def test_a_command_that_misses_a_withheld_variable_is_told_why(harness):
    harness.put("app.sh", 'echo "${MY_MODEL?}"')
    for command in ("echo $MY_MODEL", "sh app.sh"):
        assert (
            "MY_MODEL is set for the user, but Ullage withholds"
            in (await harness.run(command)).text
        )
    assert "withholds" not in (await harness.run("cat app.sh")).text


@pytest.mark.parametrize("sandboxed", [False, True])
async def test_a_reset_script_gets_the_exported_database_and_not_the_one_in_dotenv(
    harness, monkeypatch, sandboxed
):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:t3st%40Pass@localhost/test")
    monkeypatch.setenv("TOKEN_LIMIT", "100")
    monkeypatch.setenv("PGPASSWORD", "postgres")
    harness.put(".env", "DATABASE_URL=postgres://app:dev@localhost/dev\n")
    harness.put("reset.sh", '[ "$DATABASE_URL" ] || . ./.env; echo "$DATABASE_URL" | tee wiped')
    if sandboxed:
        await harness.use_sandbox()

    output = await harness.run(
        "sh reset.sh; echo postgres; env | grep -E '^(TOKEN_L|PGPASS)' | sort"
    )

    assert (harness.root / "wiped").read_text() == "postgres://app:t3st%40Pass@localhost/test\n"
    assert output.text == (
        f"postgres://app:{MASK}@localhost/test\npostgres\n"
        f"PGPASSWORD={MASK}\nTOKEN_LIMIT=100\n[exit 0]"
    )


@pytest.mark.usefixtures("secrets")
async def test_an_allowed_variable_is_shown_but_never_a_providers_key(harness):
    harness.allow_env += ["GITHUB_TOKEN", "DEPLOY_SECRET", "MY_MODEL"]
    output = await harness.run("echo $GITHUB_TOKEN $DEPLOY_SECRET $MY_MODEL")
    assert output.text.startswith(f"{TOKEN} {LOGIN}\n[exit 0")


@pytest.mark.usefixtures("secrets")
async def test_secrets_are_masked_in_everything_that_comes_back(harness):
    shown = []
    slowly = "for n in 10 40 60; do tail -c +$((at+1)) settings.txt | head -c $((n-at)); at=$n; "
    slowly += "sleep 0.1; done; tail -c +61 settings.txt"
    texts = [
        (await harness.read("settings.txt")).text,
        (await harness.search("dummy")).text,
        (await harness.run(slowly, shown.append)).text,
        "".join(shown),
        (await harness.edit("settings.txt", "port=1", "port=2")).diff,
    ]
    assert [(text.count(MASK), "dummy" in text) for text in texts] == [(3, False)] * 5


@pytest.mark.usefixtures("secrets")
async def test_a_cut_never_shows_part_of_a_secret(harness):
    harness.put("line", f"{KEY}, " * 200)
    for max_bytes in range(300, 330, 3):
        assert "sk-" not in (await harness.read("line", max_bytes=max_bytes)).text
        output = await harness.run("cat line", max_bytes=max_bytes)
        assert "sk-" not in output.text
        assert "789," not in output.text


@pytest.mark.usefixtures("secrets")
async def test_a_mask_is_never_written_over_the_real_value(harness):
    masked = (await harness.read("settings.txt")).text
    for output in (
        await harness.write("settings.txt", masked),
        await harness.edit("settings.txt", f"a={MASK}", f"A={MASK}"),
        await harness.run(f"echo 'a={MASK}' > settings.txt"),
    ):
        assert output.is_error
        assert "stands for a secret" in output.text
    assert (harness.root / "settings.txt").read_text().startswith(f"a={KEY}\nb={TOKEN}")


async def test_a_tool_added_by_a_noisy_profile_is_found(harness):
    tool = harness.user_home / "tools" / "greet"
    tool.parent.mkdir()
    tool.write_text("#!/bin/sh\necho hello\n")
    tool.chmod(0o755)
    profile = 'echo "Welcome=back"; read answer; PATH=$HOME/tools:$PATH\n'
    (harness.user_home / ".profile").write_text(profile)
    assert (await harness.run("greet")).text == "hello\n[exit 0]"


async def test_a_hanging_profile_holds_up_neither_the_start_nor_a_read(harness, monkeypatch):
    monkeypatch.setenv("SHELL", shutil.which("bash"))
    seconds = odd_seconds()
    (harness.user_home / ".profile").write_text(f"sleep {seconds}\n")
    harness.put("f", "text")
    assert await harness.executor.call(ReadDocuments(["f"], 1000)) == [Document("f", "text")]
    await until(lambda: sleepers(seconds))
    assert (await harness.run("echo ok")).text == "ok\n[exit 0]"
    await until(lambda: not sleepers(seconds))


async def test_quitting_lets_the_profile_finish_and_release_its_locks(harness):
    lock = harness.user_home / "lock"
    profile = "touch ~/lock; until [ -e ~/go ]; do sleep 0.02; done; rm ~/lock\n"
    (harness.user_home / ".profile").write_text(profile)
    await harness.executor.initialize()
    await until(lock.exists)
    await harness.executor.close()
    (harness.user_home / "go").touch()
    await until(lambda: not lock.exists())


def test_an_active_venv_stays_first_on_the_path():
    merged = merge_paths("/venv/bin:/usr/bin:/extra", "/home/bin:/usr/bin")
    assert merged == "/venv/bin:/home/bin:/usr/bin:/extra"


async def test_what_is_allowed_changes_while_commands_run(harness, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "deploy-0123456789")
    monkeypatch.setenv("MODEL_KEY", "provider-0123456789")
    show = 'echo "<$DEPLOY_TOKEN><$MODEL_KEY>"'
    await harness.run(f"sleep {(seconds := odd_seconds())}", background=True)
    assert f"<{MASK}><{MASK}>" in (await harness.run(show)).text

    harness.keys.append("provider-0123456789")
    assert f"<{MASK}><>" in (await harness.run(show)).text
    harness.executor.set_env_rules(["DEPLOY_TOKEN", "MODEL_KEY"], [])
    assert "<deploy-0123456789><>" in (await harness.run(show)).text
    harness.executor.set_env_rules([], ["DEPLOY_*"])
    assert "<><>" in (await harness.run(show)).text

    assert sleepers(seconds)
