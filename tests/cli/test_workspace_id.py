"""A key that is not tied to one workspace: the user is asked for its ID, and nothing more."""

import os
import subprocess
import tomllib

import pytest

from tests.harness import ULLAGE
from ullage.models.specs import configured, spec_for
from ullage.models.workspace import HEADER, workspace_changes
from ullage.settings.config_file import edit_config, load_config
from ullage.settings.schema import ModelTable


@pytest.fixture
def wants_workspace(provider, home):
    provider.workspace = "wrkspc_01Right"
    provider.configure(home, api_backend="messages", extra_headers={"x-team": "a"})
    provider.respond_with(lambda _: "Welcome.")


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_is_asked_until_the_id_works(wants_workspace, provider, home, project):
    controller, device = os.openpty()
    try:
        with subprocess.Popen(
            [*ULLAGE, "--print", "Hello there"],
            cwd=project,
            stdin=device,
            stderr=device,
            stdout=subprocess.PIPE,
        ) as process:
            os.close(device)
            shown = b""
            for count, typed in enumerate([b"Default", b"wrkspc_01Wrong", b" wrkspc_01Right "], 1):
                while shown.count(b"Workspace ID, or Enter") < count:
                    shown += os.read(controller, 4096)
                os.write(controller, typed + b"\n")
            answer = process.stdout.read()
    finally:
        os.close(controller)

    assert (process.returncode, answer) == (0, b"Welcome.\n")
    assert provider.requests[-1].raw.count(b"Hello there") == 1
    saved = tomllib.loads(home.config_file.read_text())["model"]["fake"]["extra_headers"]
    assert saved == {"x-team": "a", HEADER: "wrkspc_01Right"}


def test_a_script_is_told_the_line_to_add(wants_workspace, ullage, provider):
    run = ullage("--print", "Hello there")

    assert (run.status, len(provider.requests)) == (1, 1)
    assert "[provider_workspace_needed]" in run.err
    assert HEADER in run.err.partition("extra_headers")[2]


def test_the_id_goes_to_every_model_with_that_key_and_no_other(home):
    home.config_file.parent.mkdir(parents=True, exist_ok=True)
    home.config_file.write_text(
        '[model.a]\nbase_url = "https://api.anthropic.com/v1"\nenv_key = "ANTHROPIC_API_KEY"\n'
        '[model.b]\nmodel_provider = "anthropic"\n'
        '[model.other-key]\nmodel_provider = "anthropic"\napi_key = "another"\n'
        '[model.other-server]\nbase_url = "https://example.com/v1"\nenv_key = "ANTHROPIC_API_KEY"\n'
    )
    config = load_config(home.config_file).config
    address = "https://platform.claude.com/settings/workspaces/wrkspc_01A/keys"

    changes = workspace_changes(
        config, {"ANTHROPIC_API_KEY": "k"}, next(configured(config)), address
    )
    edit_config(home.config_file, changes)

    config = load_config(home.config_file).config
    specs = [
        *configured(config),
        spec_for(config, "listed", ModelTable(model_provider="anthropic")),
    ]
    given = [spec.id for spec in specs if spec.table.extra_headers == {HEADER: "wrkspc_01A"}]
    assert given == ["a", "b", "listed"]
