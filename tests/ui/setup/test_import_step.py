"""Set-up copies from other agents only what the user saw and ticked."""

import json
import tomllib
from pathlib import Path

import pytest
from PySide6.QtWidgets import QCheckBox

from tests.fakes.keyrings import MemoryKeyring
from tests.ui.setup.clicks import click, find, see, shown, until
from ullage.agent.api import config_sources, read_items
from ullage.models.credentials import Credentials
from ullage.settings.config_file import load_config

THEIRS = """
[ui]
theme = "dark"
[models]
default = "team"
[model_providers.corp]
base_url = "https://corp.invalid/v1"
api_key = "sk-the-corp-key"
[model.plain]
base_url = "https://plain.invalid/v1"
api_key = "${PLAIN_KEY}"
supports_search = true
[model.team]
model = "big-1"
model_provider = "corp"
[model.broken]
context_window = "large"
[mcp_servers.files]
command = "npx"
args = ["-y", "files"]
env = { TOKEN = "${MY_TOKEN}" }
[mcp_servers.tracker]
url = "https://tracker.invalid/mcp"
headers = { Authorization = "Bearer the-tracker-token" }
"""


@pytest.fixture
async def page(open_page, tmp_path):
    (tmp_path / "config.toml").write_bytes(THEIRS.replace("\n", "\r\n").encode("utf-8-sig"))
    return open_page({"GROK_HOME": str(tmp_path)})


async def test_models_and_servers_are_copied_and_keys_go_to_the_keyring(page, home, use_keyring):
    use_keyring(MemoryKeyring())
    await click(page, "Grok Build")
    await see(page, "big-1 at https://corp.invalid/v1. Its key goes to the keyring")
    await see(page, "Not copied: context_window should be")
    await see(page, "Left out: supports_search")
    await see(page, "would be copied to config.toml as plain text")

    await click(page, "Import")

    assert await until(lambda: page.ids) == ["team"]
    loaded = load_config(home.config_file)
    config = loaded.config
    assert (loaded.notices, list(config.mcp_servers)) == ((), ["files"])
    assert config.model["plain"].env_key == "PLAIN_KEY"
    assert (
        await Credentials(config.model["team"], {}).endpoint(refused=False)
    ).key == "sk-the-corp-key"
    assert "sk-the" not in home.config_file.read_text()


async def test_without_a_keyring_nothing_is_saved_until_plain_text_is_chosen(page, home):
    await click(page, "Grok Build")
    await click(page, "Import")
    await see(page, "Nothing was imported")
    assert not home.config_file.exists()

    await click(page, "Save the keys in config.toml")

    await until(lambda: page.ids)
    assert load_config(home.config_file).config.model["team"].api_key == "sk-the-corp-key"


async def test_nothing_is_overwritten(page, home, use_keyring):
    ring = use_keyring(MemoryKeyring())
    ring.keys["https://corp.invalid:443"] = "sk-my-own-key"
    mine = '# Mine.\n[model.plain]\nbase_url = "https://mine.invalid/v1"\n'
    home.config_file.write_text(mine)
    await click(page, "Grok Build")
    await see(page, "Ullage has one of this name already")
    await click(page, "Import")
    await see(page, "The keyring has another key")

    find(page, "Model team").click()
    await click(page, "Import")

    assert await until(lambda: page.ids) == [""]
    assert home.config_file.read_text().startswith(mine)
    assert tomllib.loads(home.config_file.read_text()).keys() == {"model", "mcp_servers"}
    assert list(ring.keys.values()) == ["sk-my-own-key"]


async def test_a_file_that_is_not_toml_says_so(page, tmp_path):
    (tmp_path / "config.toml").write_text("[model")
    await click(page, "Grok Build")

    await see(page, "is not valid TOML")
    assert "Save the keys" not in shown(page)
    assert find(page, "Import") is None


@pytest.mark.parametrize(
    "line",
    [
        'env = { GITHUB_TOKEN = "hunter2-hunter2" }',
        'args = ["--api-key", "hunter2-hunter2"]',
        'args = ["-y", "s", "--token=hunter2-hunter2"]',
        'args = ["--header", "Authorization: Bearer hunter2-hunter2"]',
        'args = ["postgres://me:hunter2-hunter2@db/app"]',
        'url = "https://a.invalid/mcp?a=1&apiKey=hunter2-hunter2"',
    ],
)
def test_a_secret_is_noticed_wherever_it_is_written(home, tmp_path, line):
    (tmp_path / "config.toml").write_text(f'[mcp_servers.s]\ncommand = "s"\n{line}')

    (item,) = read_items(config_sources({"GROK_HOME": str(tmp_path)}), home)["Grok Build"]

    assert item.has_plain_secret
    assert "hunter2" not in item.about


CLAUDE = {
    "history": ["Half an emoji: \ud83d"],
    "mcpServers": {
        "docs": {"type": "http", "url": "https://docs.invalid/mcp", "oauth": {"clientId": "x"}},
        "files": {"type": "stdio", "command": "npx", "args": ["files"], "env": None},
        "socket": {"type": "ws", "url": "wss://socket.invalid"},
        "nothing": None,
    },
    "projects": {
        "/work/shop": {"mcpServers": {"db": {"command": "node", "args": ["./db.js"]}}},
        "/work/other": {"mcpServers": {}},
    },
}
CODEX = """
model = "gpt"
[model_providers.corp]
base_url = "https://corp.invalid/v1"
[mcp_servers.files]
command = "uvx"
startup_timeout_ms = 45000
"""


@pytest.fixture
def others(tmp_path):
    (tmp_path / ".claude.json").write_text(json.dumps(CLAUDE, indent=2), "utf-8-sig")
    (tmp_path / "config.toml").write_text(CODEX)
    return {"CLAUDE_CONFIG_DIR": str(tmp_path), "CODEX_HOME": str(tmp_path)}


async def imported(page, home):
    await click(page, "Import")
    await see(page, "Imported. Settings lists them")
    return tomllib.loads(home.config_file.read_text())


async def test_claude_codes_and_codexs_servers_are_offered_together(open_page, others, home):
    page = open_page(others)
    await click(page, "Import your MCP servers")
    await see(page, "Left out: oauth")
    await see(page, "Not copied: type should be")
    await see(page, "It was added for /work/shop")

    assert await imported(page, home) == {
        "mcp_servers": {
            "docs": {"type": "http", "url": "https://docs.invalid/mcp"},
            "files": {"type": "stdio", "command": "npx", "args": ["files"]},
        }
    }


async def test_one_folders_server_and_a_namesake_are_copied_when_ticked(open_page, others, home):
    page = open_page(others)
    await click(page, "Import your MCP servers")
    await see(page, "uvx")

    for box in page.findChildren(QCheckBox):
        if not box.isChecked() and box.accessibleDescription().startswith(("node", "uvx")):
            box.click()

    servers = (await imported(page, home))["mcp_servers"]
    assert servers["files"] == {"command": "uvx", "startup_timeout_sec": 45}
    shop = Path("/work/shop")
    assert servers["db"] == {"command": "node", "args": [str(shop / "db.js")], "cwd": str(shop)}


async def test_a_damaged_file_keeps_no_other_agents_out(open_page, others, home, tmp_path):
    (tmp_path / ".claude.json").write_text('{"mcpServers": {"cut')
    page = open_page(others)
    await click(page, "Import your MCP servers")
    await see(page, "is not valid JSON")

    assert list((await imported(page, home))["mcp_servers"]) == ["files"]


def test_an_agent_without_servers_is_not_offered(others, tmp_path):
    (tmp_path / ".claude.json").write_text('{"projects": {"/a": {"mcpServers": {}}}}')
    (tmp_path / "config.toml").write_text('model = "gpt"')

    assert config_sources(others) == []
