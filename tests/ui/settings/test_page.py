"""Settings, used by clicks and keys, and what then stands in config.toml or crosses the wire."""

import tomllib

import pytest
from PySide6.QtTest import QTest

from tests.fakes.keyrings import MemoryKeyring
from ullage.permissions.rules import CommandRule, PathRule, SandboxLevel
from ullage.settings.autostart import starts_at_login
from ullage.settings.config_file import edit_config
from ullage.settings.schema import Config, ModelTable
from ullage.ui.settings.descriptions import model_settings
from ullage.ui.settings.form import Setting
from ullage.ui.settings.page import SECTIONS
from ullage.ui.setup.page import SetupPage

KEY = "sk-0123456789abcdef"


class ForgetfulKeyring(MemoryKeyring):
    def delete_password(self, service, username):
        del self.keys[username]


def in_file(home):
    return tomllib.loads(home.config_file.read_text())


async def visit(app, section):
    app.press("Ctrl+,")
    await app.choose("Sections", section)


async def enter(app, name, text, keys="Return"):
    field = await app.ready(name)
    field.setFocus()
    field.selectAll()
    app.press("Backspace")
    app.type(text)
    app.press(keys)


async def pick(app, name, text):
    await app.click(name)
    box = app.find(name)
    box.view().setCurrentIndex(box.model().index(box.findText(text), 0))
    QTest.keyClick(box.view(), "\r")


def test_every_description_names_a_key_of_the_schema():
    def keys(groups):
        return [each.key for rows in groups.values() for each in rows if isinstance(each, Setting)]

    for key in (key for section in SECTIONS.values() for key in keys(section.groups)):
        table, name = key.split(".")
        assert name in type(getattr(Config(), table)).model_fields
    assert set(keys(model_settings(["low"]))) <= set(ModelTable.model_fields)


async def test_it_opens_from_the_sidebar_and_esc_leads_back_to_the_draft(app):
    app.type("half a")
    await app.click("Settings")
    for name in SECTIONS:
        await app.choose("Sections", name)
        assert app.find(name)
    assert app.find("Message") is None

    app.press("Esc")
    app.type(" thought")

    assert app.draft == "half a thought"


async def test_each_kind_of_control_saves_at_once_and_comments_stay(app, home):
    home.config_file.write_text("# Mine\n" + home.config_file.read_text())
    await visit(app, "Budgets")
    await enter(app, "Tokens each day", "2m")
    await enter(app, "Dollars each turn", "1,5", keys="Tab")
    await app.click("Resume by itself")
    await app.until(lambda: app.find("Dollars each turn").text() == "$1.50")
    await app.choose("Sections", "Permissions")
    await pick(app, "Default mode", "Plan")
    await enter(app, "Variables that the model may see", "GH_TOKEN, NPM_TOKEN", keys="End")
    await app.click("Back to the conversation")

    await app.until(lambda: len(in_file(home).get("permissions", ())) == 2)
    saved = in_file(home)
    assert saved["permissions"] == {"mode": "plan", "allow_env": ["GH_TOKEN", "NPM_TOKEN"]}
    budget = {"token_budget_per_user": 2_000_000, "cost_budget": 1.5, "auto_resume": True}
    assert saved["budget"] == budget
    assert home.config_file.read_text().startswith("# Mine\n")


async def test_a_mistake_is_shown_beside_its_field_and_is_not_saved(app, home):
    before = home.config_file.read_text()
    await visit(app, "General")
    await enter(app, "Telemetry collector", "localhost:4318")
    await app.sees("This should start with https:// or http://")
    assert app.find("This should").parent() is app.find("Telemetry collector").parent()
    assert app.find("Telemetry collector").text() == "localhost:4318"

    app.press("Esc")
    await app.until(lambda: "This should" not in app.text)
    await app.choose("Sections", "Budgets")
    await enter(app, "Dollars each day", "plenty")

    await app.sees("This should be a number, such as 5 or 0.50.")
    assert home.config_file.read_text() == before


async def test_an_edit_to_the_file_shows_and_spares_what_is_being_typed(app, home):
    await visit(app, "Budgets")
    await enter(app, "Dollars each day", "12", keys="End")

    edit_config(home.config_file, {("budget", "token_budget"): 5000})
    await app.until(lambda: app.find("Tokens each turn").text() == "5,000")
    app.send("3")

    wanted = {"token_budget": 5000, "cost_budget_per_user": 123}
    await app.until(lambda: in_file(home)["budget"] == wanted)


async def test_a_broken_file_is_not_written_over(app, home):
    await visit(app, "Context")
    home.config_file.write_text(broken := home.config_file.read_text() + "[half\n")

    await app.click("Fold old tool calls")

    await app.until(lambda: app.text.count("is not valid TOML") == 2)
    assert app.find("Fold old tool calls").isChecked()
    assert home.config_file.read_text() == broken


async def test_a_models_settings_reach_the_next_request(app, home, provider):
    await visit(app, "Models")
    await app.click("Edit fake")
    await pick(app, "Reasoning effort", "High")
    await enter(app, "Output limit", "2k")
    await enter(app, "Context window", "64k")
    await enter(app, "Input price", "0.27", keys="Tab")
    await app.sees("This needs output")
    app.send("1.1")
    await app.until(lambda: app.state.agent.config.model["fake"].price)
    await app.click("Back to the conversation")
    provider.script("Hello.")

    await app.ask("Hi")

    body = provider.requests[-1].body
    assert body["reasoning_effort"] == "high"
    assert 2000 in (body.get("max_tokens"), body.get("max_completion_tokens"))
    assert "/64000" in app.text
    assert in_file(home)["model"]["fake"]["price"] == {"input": 0.27, "output": 1.1}


async def test_a_model_is_added_made_the_default_and_removed(app, home, provider):
    await visit(app, "Models")
    await app.click("Add a model…")
    provider.configure(home, "other")
    app.window.findChild(SetupPage).finished.emit("other")
    await app.ready("Edit other")
    await pick(app, "Default model", "other")
    await app.until(lambda: app.state.agent.catalog.default_id == "other")

    await app.click("Edit other")
    await app.click("Remove…")
    await app.click("Remove")

    await app.ready("Edit fake")
    assert list(in_file(home)["model"]) == ["fake"]
    assert app.state.agent.catalog.default_id == "fake"


async def test_a_plain_key_moves_to_the_keyring_is_changed_and_is_forgotten(
    launch, home, provider, use_keyring
):
    use_keyring(ForgetfulKeyring())
    provider.configure(home, api_key=KEY)
    app = await launch()
    await visit(app, "Providers")
    await app.click("Move to the keyring")
    await app.sees("The key is in the system keyring")
    assert KEY not in home.config_file.read_text()

    await app.click("Set the key")
    app.send(provider_key := "sk-another-0123456789")
    await app.until(lambda: not app.find("API key"))
    await app.click("Back to the conversation")
    provider.key = provider_key
    provider.script("Let in.")
    await app.ask("Hi")
    await app.sees("Let in.")

    await visit(app, "Providers")
    await app.click("Forget…")
    await app.click("Forget")
    await app.sees("No key.")


async def test_with_no_keyring_a_key_is_neither_lost_nor_written_down(launch, home, provider):
    provider.configure(home, api_key=KEY)
    before = home.config_file.read_text()
    app = await launch()
    await visit(app, "Providers")

    await app.click("Move to the keyring")
    await app.sees("has no keyring")
    await app.click("Set the key")
    app.send("sk-another-0123456789")

    await app.sees("name that as env_key")
    assert home.config_file.read_text() == before


async def test_one_standing_rule_is_removed(app):
    kept = CommandRule(words=("pytest",), any_arguments=True, reach=SandboxLevel.SANDBOX)
    project = app.state.conversation._project
    await project.allow_always([kept, PathRule(access="read", path="/srv/<b>notes")])
    await visit(app, "Permissions")

    await app.click("Remove the rule: read /srv/<b>notes")

    await app.until(lambda: "/srv" not in app.text)
    await project.load_rules()
    assert project.rules == [kept]


@pytest.mark.skipif("sys.platform != 'linux'", reason="elsewhere it would change the real account")
async def test_start_at_login(app, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    await visit(app, "General")

    await app.click("Start at login")

    assert starts_at_login()
