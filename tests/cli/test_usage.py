import json
import re
import subprocess

import pytest

from tests.fakes.provider import Usage, call, reply
from tests.harness import ULLAGE, set_config


def test_spend_is_reported_by_turn_day_model_and_project(ullage, provider, home, project):
    provider.configure(home, context_window=8_000, price={"input": 100, "output": 500})
    provider.configure(home, "free of prices")
    set_config(home, "budget", token_budget_per_user=100_000)
    provider.script(reply("One.", usage=Usage(1_000, 200, cached=400)), reply("Two.", usage=None))
    ullage("--print", "Hi.")
    ullage("--print", "--continue", "--model", "free of prices", "Again.")

    turns = ullage("--print", "--continue", "/usage").out
    report = json.loads(ullage("usage", "--json", "--days", "2").out)

    assert re.search(r"1 +1,000 +400 +200 +1,200 +15% +\$0.20 +completed +\d+ ms\n", turns)
    assert re.search(r"2 .* unknown +completed +\d+ ms +est\.\n", turns)
    assert [(row["model"], row["cost"]) for row in report["by_model"]] == [
        ("fake", 0.2),
        ("free of prices", None),
    ]
    assert report["by_project"][0].items() >= {"project": str(project), "requests": 2}.items()
    assert report["budgets"][0]["used"] == report["total"]["total"] - 400
    assert "daily token budget" in ullage("usage").out
    assert ullage("usage", "--csv").out.count("\r\n") == 3


def test_a_budget_ends_the_run_with_3_and_a_warning(ullage, provider, home):
    provider.configure(home)
    set_config(home, "budget", token_budget=6_000)
    provider.respond_with(lambda _: call("read_file"))

    run = ullage("--print", "--json", "Loop.")

    assert (run.status, run.events("turn_end")[0]["outcome"]) == (3, "budget")
    assert sum(usage["total"] for usage in run.events("usage")) <= 6_000
    assert run.events("warning")[-1]["kind"] == "budget"
    assert "warning: Paused at the turn's token budget" in run.err


@pytest.mark.parametrize("budget", [None, 20_000])
def test_a_killed_request_is_counted_as_an_estimate_and_holds_up_nothing(
    ullage, provider, home, project, budget
):
    provider.configure(home)
    set_config(home, "budget", token_budget_per_user=budget)
    provider.script(reply("Never finished.").stalled(), reply("Yes.", usage=(900, 100)))
    with subprocess.Popen([*ULLAGE, "--print", "Hi."], cwd=project) as killed:
        assert provider.stalling.wait(20)
        killed.kill()

    assert ullage("--print", "In another conversation.").status == 0

    total = json.loads(ullage("usage", "--json").out)["total"]
    assert (total["requests"], total["estimated"]) == (2, 1)
    assert total["total"] < 3_000
