import asyncio
import json
import sys
import threading
import time
import webbrowser
from pathlib import Path

import httpx
import keyring.backends.fail
import pytest

from tests.fakes.catalogs import send, until
from tests.fakes.keyrings import FolderKeyring
from tests.fakes.provider import Raw, call, error
from tests.harness import set_config, text_of
from ullage.cli.arguments import parse
from ullage.cli.login import run_login
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.events import Paused, Usage
from ullage.domain.modes import Mode
from ullage.models.sign_in import flow
from ullage.models.sign_in.session import SessionStore
from ullage.providers.interface import ProviderError
from ullage.providers.presets import presets
from ullage.settings import logs
from ullage.settings.config_file import edit_config, load_config
from ullage.usage.labels import cost_label
from ullage.usage.spend import Spend

BOTH = pytest.mark.parametrize("name", ["chatgpt", "openrouter"])
LIMIT = {"error": {"code": "subscription_sharing_usage_limit_exceeded", "message": "Not now."}}


async def run(*arguments):
    return await run_login(parse(arguments))


def store(home):
    return SessionStore(presets()["chatgpt"], home)


async def expire(home, in_s=0):
    session = await store(home).stored()
    await store(home).replace(session.model_copy(update={"expires_at_s": time.time() + in_s}))


@pytest.fixture
async def plan(vendor):
    await run("login", "chatgpt")
    return vendor


@BOTH
async def test_signing_in_leaves_a_model_that_works(vendor, launcher, home, capsys, name):
    vendor.script("Hello.")

    assert await run("login", name) == 0
    await send(await launcher.model())

    assert (len(vendor.requests), vendor.refusals) == (1, [])
    assert "Ullage" in vendor.visits[0].values()
    files = [path.read_text() for path in home.data_dir.rglob("*") if path.is_file()]
    for secret in [*vendor.issued, *vendor.router_keys]:
        assert secret not in "".join([*files, *capsys.readouterr()])
        assert secret not in logs.without_keys(f"It was {secret}.")


async def test_a_plan_offers_its_listed_models_once_and_apart_from_a_keys(plan, launcher, home):
    plan.router_keys.add("a-paid-key")
    paid = {"base_url": plan.base_url, "api_key": "a-paid-key", "model": "gpt-9"}
    edit_config(home.config_file, {("model", "gpt-9"): paid})

    assert await (catalog := await launcher.launch()).refresh() == []

    assert [(m.id, m.name) for m in catalog.models()] == [
        ("chatgpt/gpt-sol", "Sol (ChatGPT)"),
        ("gpt-9", "gpt-9"),
        ("chatgpt/gpt-9", "Nine (ChatGPT)"),
    ]
    assert catalog.models()[-1].window.tokens == 500_000


async def test_a_later_sign_in_keeps_the_client_the_host_and_the_settings(plan, home):
    before = home.config_file.read_text()

    await run("logout", "chatgpt")
    assert (plan.keyring.keys, plan.refresh_tokens) == ({}, {})
    await run("login", "ChatGPT")

    first, second = plan.visits
    assert second["client_id"] == "oaiapp_0"
    assert "agent_name_hint" not in second
    assert second["ext_agent_host_id"] == first["ext_agent_host_id"]
    assert all(second[each] != first[each] for each in ("state", "nonce", "code_challenge"))
    assert home.config_file.read_text() == before


async def test_another_account_gets_its_own_client_and_ends_the_first_ones_session(plan):
    await run("login", "chatgpt", "--new-account")

    assert list(plan.refresh_tokens.values()) == ["oaiapp_1"]


@pytest.mark.parametrize(
    ("name", "fault", "words"),
    [
        ("chatgpt", {"declines": True}, "declined"),
        ("openrouter", {"declines": True}, "declined"),
        ("chatgpt", {"code_life_s": -1}, "expired"),
        ("openrouter", {"code_life_s": -1}, "expired"),
        ("chatgpt", {"shares_plan": False}, "did not let Ullage use"),
        ("chatgpt", {"signer": "a stranger"}, "could not be verified"),
        ("chatgpt", {"id_claims": {"nonce": "another"}}, "could not be verified"),
        ("chatgpt", {"id_claims": {"aud": "another"}}, "could not be verified"),
        ("chatgpt", {"id_claims": {"iss": "another"}}, "could not be verified"),
        ("chatgpt", {"id_claims": {"exp": 1}}, "could not be verified"),
    ],
)
async def test_a_failed_sign_in_says_why_and_keeps_nothing(vendor, home, name, fault, words):
    vars(vendor).update(fault)

    with pytest.raises(UllageError, match=words):
        await run("login", name)

    assert vendor.keyring.keys == {}
    assert not home.config_file.exists()


async def test_consent_is_asked_for_again_only_after_the_plan_was_withheld(vendor):
    vendor.shares_plan = False
    with pytest.raises(UllageError):
        await run("login", "chatgpt")
    vendor.shares_plan = True

    await run("login", "chatgpt")
    await run("login", "chatgpt")

    assert [visit.get("prompt") for visit in vendor.visits] == [None, "consent", None]
    assert len(vendor.clients) == 1


@BOTH
async def test_a_code_made_for_another_challenge_is_refused(vendor, monkeypatch, name):
    approve = vendor.approve
    monkeypatch.setattr(vendor, "approve", lambda url: approve(f"{url}&code_challenge=another"))

    with pytest.raises(UllageError, match="refused the sign-in"):
        await run("login", name)


@BOTH
async def test_a_return_with_another_state_is_turned_away(vendor, home, monkeypatch, name):
    urls, opened = [], threading.Event()
    monkeypatch.setattr(webbrowser, "open", lambda _: opened.set())
    signing_in = asyncio.create_task(flow.sign_in(presets()[name], home, urls.append))
    await until(opened.is_set)
    back = vendor.approve(urls[0])
    state = vendor.visits[0].get("state") or vendor.visits[0]["callback_url"].split("/")[-1]

    async with httpx.AsyncClient(trust_env=False) as browser:
        assert (await browser.get(back.replace(state, "stalé"))).status_code == 400
        assert not vendor.lookups
        assert (await browser.get(back)).is_success

    assert (await signing_in).startswith("Signed in")


async def test_a_sign_in_that_is_never_finished_ends(vendor, home, monkeypatch):
    opened = threading.Event()
    monkeypatch.setattr(webbrowser, "open", lambda _: opened.set())
    monkeypatch.setattr(flow, "BROWSER_WAIT_S", 0)

    with pytest.raises(UllageError, match="in time"):
        await run("login", "chatgpt")
    await until(opened.is_set)


async def test_without_a_keyring_no_browser_opens(vendor, use_keyring):
    use_keyring(keyring.backends.fail.Keyring())

    with pytest.raises(SetupError, match="keyring"):
        await run("login", "chatgpt")

    assert not vendor.visits


def test_the_command_names_the_sign_ins_that_there_are(ullage):
    refused, absent = ullage("login", "claude"), ullage("logout", "chatgpt")

    assert refused.status == 2
    assert "chatgpt and openrouter" in refused.err
    assert (absent.status, absent.out) == (0, "You are not signed in to ChatGPT.\n")


@BOTH
async def test_after_signing_out_no_request_is_sent(vendor, launcher, name):
    await run("login", name)
    await run("logout", name)

    with pytest.raises(SetupError, match=r"ullage login chatgpt|no key"):
        await launcher.model()

    assert vendor.keyring.keys == {}


async def test_a_sign_out_elsewhere_reaches_an_open_model(plan, launcher):
    model = await launcher.model()

    await run("logout", "chatgpt")
    launcher.now_s += 31

    with pytest.raises(SetupError, match="not signed in"):
        await send(model)


async def test_a_sign_out_that_the_server_misses_still_removes_the_tokens(plan, capsys):
    plan.routes["/api/accounts/oauth/revoke"] = error(503, "Down.")

    await run("logout", "chatgpt")

    assert plan.keyring.keys == {}
    assert "did not confirm" in capsys.readouterr().out


async def test_a_token_is_refreshed_before_it_expires(plan, launcher, home):
    model = await launcher.model()
    await expire(home, in_s=100)
    launcher.now_s += 3500
    plan.script("Hello.")

    await send(model)

    assert [request.headers["authorization"] for request in plan.requests] == [
        f"Bearer {plan.issued[2]}"
    ]


async def test_a_refused_token_is_refreshed_and_the_request_sent_again(plan, launcher):
    model = await launcher.model()
    await launcher.catalog.refresh()
    plan.access_tokens.clear()
    plan.script("Hello.", "Hello.")

    await asyncio.gather(send(model), send(model))

    assert plan.refreshes == 1


async def test_a_server_that_refuses_every_token_gets_one_refresh(plan, launcher):
    model = await launcher.model()
    plan.respond_with(lambda _: error(401, "No."))

    with pytest.raises(ProviderError) as refusal:
        await send(model)

    assert "ullage login chatgpt" in refusal.value.message
    assert (plan.refreshes, len(plan.requests)) == (1, 2)


@pytest.mark.parametrize("reason", ["invalid_grant", {"code": "refresh_token_expired"}])
async def test_a_session_that_has_ended_asks_for_a_new_sign_in(plan, home, reason):
    await expire(home)
    plan.before_refresh = lambda: Raw(400, {"error": reason})

    with pytest.raises(SetupError, match="has ended"):
        await store(home).current()

    assert plan.keyring.keys == {}


@pytest.mark.parametrize("answer", [error(503, "Down."), Raw(200, {"no": "token"})])
async def test_an_outage_costs_no_session(plan, home, answer):
    plan.before_refresh = lambda: answer
    await expire(home, in_s=170)
    assert (await store(home).current()).access_token == plan.issued[0]

    await expire(home)
    with pytest.raises(ProviderError) as failure:
        await store(home).current()
    assert failure.value.retryable

    plan.before_refresh = lambda: None
    assert (await store(home).current()).access_token == plan.issued[2]


async def test_stopping_during_a_refresh_loses_no_token(plan, home):
    await expire(home)
    may_answer = threading.Event()
    plan.before_refresh = lambda: may_answer.wait() and None
    stopped = asyncio.create_task(store(home).current())
    await until(lambda: plan.refreshes)

    stopped.cancel()
    may_answer.set()

    assert (await store(home).current()).refresh_token in plan.refresh_tokens
    assert plan.refreshes == 1


OTHER_PROCESS = """
import asyncio, sys, keyring, pathlib
from dataclasses import replace
from tests.fakes.keyrings import FolderKeyring
from ullage.models.sign_in.session import SessionStore
from ullage.providers.presets import presets
from ullage.settings.home import Home

class Announcing(SessionStore):
    async def stored(self):
        session = await super().stored()
        print("read", flush=True)
        return session

keyring.set_keyring(FolderKeyring(pathlib.Path(sys.argv[1])))
preset = replace(presets()["chatgpt"], sign_in_url=sys.argv[2], base_url=sys.argv[2] + "/v1")
print(asyncio.run(Announcing(preset, Home.find()).current()).access_token)
"""


async def test_two_processes_refresh_once_between_them(vendor, home, tmp_path, use_keyring):
    use_keyring(FolderKeyring(tmp_path))
    await run("login", "chatgpt")
    await expire(home)
    both_have_read = threading.Event()
    vendor.before_refresh = lambda: both_have_read.wait() and None
    command = [sys.executable, "-c", OTHER_PROCESS, tmp_path, vendor.root_url]
    options = {"stdout": asyncio.subprocess.PIPE, "cwd": Path(__file__).parents[2]}
    processes = [await asyncio.create_subprocess_exec(*command, **options) for _ in range(2)]

    for process in processes:
        await process.stdout.readline()
    both_have_read.set()
    tokens = [(await process.communicate())[0].decode().strip() for process in processes]

    assert vendor.refreshes == 1
    assert tokens == [vendor.issued[2]] * 2


async def test_a_plans_token_goes_to_no_other_server(plan, provider, launcher, home):
    provider.configure(home, "elsewhere", model_provider="chatgpt")
    provider.script("Hello.")

    await send(await launcher.model("elsewhere"))

    assert "authorization" not in provider.requests[0].headers


async def test_a_turn_is_in_the_plan_and_shows_commands_no_token(plan, start, home, project):
    set_config(home, "budget", cost_budget=0.01)
    edit_config(home.config_file, {("model", "chatgpt/gpt-sol", "temperature"): 0.5})
    (project / "leak.txt").write_text(f"before {plan.issued[0]} after")
    plan.script(call("terminal", command="env; cat leak.txt"), "Done.")
    chat = await start(mode=Mode.FULL)

    seen = await chat.ask()

    assert (seen.outcome, plan.refusals) == ("completed", [])
    assert "terminal" in [tool["name"] for tool in plan.requests[0].messages[0]["tools"]]
    assert " after" in text_of(plan.requests[-1])
    assert not any(secret[:40] in text_of(plan.requests[-1]) for secret in plan.issued)
    assert all(usage.in_plan for usage in seen.all(Usage))
    spend = (await chat.agent.usage_reports.report()).total
    assert (cost_label(spend), spend.in_plan) == ("in your plan", 2)


@pytest.mark.parametrize("in_stream", [False, True])
async def test_the_plans_limit_is_a_quota_that_pauses_the_turn(plan, start, in_stream):
    failed = json.dumps({"type": "response.failed", "response": LIMIT})
    plan.script(Raw(200, f"data: {failed}\n\n") if in_stream else error(429, LIMIT), "Done.")
    chat = await start()

    seen = await chat.ask()

    assert (seen.last(Paused).cause, seen.last(Paused).frees_at_s) == ("quota", None)
    assert "chatgpt.com/settings/usage" in seen.last(Paused).message
    assert [(gauge.kind, gauge.left) for gauge in chat.conversation.gauges] == [("quota", 0)]
    assert len(plan.requests) == 1
    assert (await chat.ask()).outcome == "completed"
    assert not chat.conversation.gauges


async def test_a_token_budget_reserves_the_largest_reply(plan, start, home):
    set_config(home, "budget", token_budget=100_000)
    plan.script("Done.")
    chat = await start()

    assert (await chat.ask()).last(Paused).setting == "token_budget"
    assert not plan.requests

    set_config(home, "budget", token_budget=150_000)
    assert (await (await start()).ask()).outcome == "completed"


async def test_signing_in_leaves_the_default_model_alone(vendor, provider, home):
    provider.configure(home)

    await run("login", "chatgpt")

    config = load_config(home.config_file).config
    assert (config.models.default, list(config.model)) == ("fake", ["fake", "chatgpt/gpt-sol"])


@pytest.mark.parametrize(
    ("spend", "label"),
    [
        (Spend(requests=2, in_plan=1, cost=1.2), "$1.20 + plan"),
        (Spend(requests=2, in_plan=1, unpriced=1), "unknown + plan"),
        (Spend(requests=3, in_plan=1, unpriced=1, cost=1.2), "$1.20 + unknown + plan"),
    ],
)
def test_a_plans_requests_hide_no_other_cost(spend, label):
    assert cost_label(spend) == label
