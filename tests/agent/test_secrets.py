"""What the provider is sent of the project's secrets, in the default mode."""

from tests.agent.test_permissions import begin, sandbox
from tests.fakes.provider import call
from tests.harness import set_config, text_of
from ullage.domain.live import ApprovalRequest
from ullage_daemon.protocol.secrets import MASK

__all__ = ["begin", "sandbox"]


async def test_a_search_and_the_remotes_send_the_provider_no_secret(
    begin, provider, project, sandbox
):
    (project / ".env").write_text(
        "DB_PASSWORD=tiger\n# OLD_PASSWORD=letmein\nJWT_EXPIRY_MS=86400000\n"
    )
    (project / "prod.tfvars").write_text('DB_PASSWORD = "dragon"\n')
    (project / "remote").write_text("https://me:s3cond-pw@example.com/a.git")
    (project / "time.py").write_text("DAY_MS = 86400000\n")
    chat = await begin(
        None,
        call("terminal", command="grep -rn PASSWORD ."),
        call("terminal", command="git init -q; git remote add a $(cat remote); git remote -v"),
        call("read_file", path="time.py"),
        call("edit_file", path="time.py", old_text="DAY_MS = 86400000", new_text="DAY_MS = 1"),
    )

    seen = await chat.ask()

    sent = text_of(provider.requests[-1])
    assert seen.all(ApprovalRequest) == []
    assert not any(secret in sent for secret in ("tiger", "letmein", "dragon", "s3cond"))
    assert sent.count(MASK) >= 5
    assert (project / "time.py").read_text() == "DAY_MS = 1\n"


async def test_variables_reach_commands_unless_they_are_denied(
    begin, provider, home, project, monkeypatch, sandbox
):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:tiger@localhost/test")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "session-0123456789")
    set_config(home, "permissions", deny_env=["AWS_*"])
    chat = await begin(
        None, call("terminal", command="echo $DATABASE_URL $AWS_SESSION_TOKEN | tee got")
    )

    await chat.ask()

    assert (project / "got").read_text() == "postgres://app:tiger@localhost/test\n"
    assert f"app:{MASK}@localhost/test" in text_of(provider.requests[-1])
    assert "AWS_SESSION_TOKEN is set for the user" in text_of(provider.requests[-1])
