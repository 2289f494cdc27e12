"""A turn in which the model calls every tool that it is offered, and each must work."""

import json
from pathlib import Path

from tests.fakes.documents import pdf
from tests.fakes.provider import Raw, call
from ullage.agent.tools.builtin.catalog import BUILTIN_TOOLS
from ullage.settings.config_file import edit_config

FAREWELL = "That was every tool."
_SKILL = "---\nname: brewing\ndescription: How to brew.\n---\nMind the ullage.\n"
_PAGE = Raw(200, "<h1>Casks</h1><p>Of <b>oak</b>.</p>", {"content-type": "text/html"})
_ERRAND = "Count the casks."
_PATCH = "*** Begin Patch\n*** Add File: bung.txt\n+cork\n*** End Patch"


class Tour:
    def __init__(self, provider, home, project, *, mcp_on_demand=False):
        self._provider = provider
        self._results = None
        # In order, each call and a part of its result.
        self._stops = [
            (call("write_file", path="cask.txt", content="oak\n"), "cask.txt"),
            (call("edit_file", path="cask.txt", old_text="oak", new_text="chestnut"), "cask.txt"),
            (call("apply_patch", patch=_PATCH), "bung.txt"),
            (call("ask_user", question="Fill it?", choices=["Yes"]), "answer"),
            (call("read_file", path="cask.txt"), "chestnut"),
            (call("read_file", path="label.pdf"), "Bottled in autumn"),
            (call("ripgrep", pattern="chest.ut"), "chestnut"),
            (call("terminal", command="cat cask.txt"), "chestnut"),
            (call("terminal", command="echo resting; sleep 60", background=True), "background"),
            (call("read_terminal", id=2, stop=True), "topped"),
            (call("recall", query="chestnut"), "cask.txt"),
            (call("plan", steps=["Fill", "Bung"], done=1), "Bung"),
            (call("remember", fact="Casks are oak."), "Proposed"),
            (call("skill", name="brewing"), "Mind the ullage."),
            (call("web_fetch", url=f"{provider.root_url}/page"), "Of **oak**."),
            (call("sub_agent", title="Count", task=_ERRAND), "Seven casks."),
            (call("mcp__shell__env"), "Variables:"),
            (call("find_tools", query="env"), "mcp__shell__env"),
            (call("use_tool", name="mcp__shell__env"), "Variables:"),
        ]
        (skill := project / ".agents/skills/brewing").mkdir(parents=True)
        (skill / "SKILL.md").write_text(_SKILL)
        (project / "label.pdf").write_bytes(pdf("Bottled in autumn"))
        provider.routes["/page"] = _PAGE
        provider.respond_with(self._respond)
        provider.configure(home, context_window=100_000)
        script = Path(__file__).with_name("server.sh").read_text()
        spare = [{"name": f"t{number}", "inputSchema": {"type": "object"}} for number in range(101)]
        more = "".join(f",{json.dumps(tool)}" for tool in spare) if mcp_on_demand else ""
        server = {"command": "sh", "args": ["-c", script, "server", more]}
        settings = {("mcp_servers", "shell", key): value for key, value in server.items()}
        edit_config(home.config_file, settings | {("permissions", "mode"): "full"})

    @property
    def is_over(self):
        return self._results is not None

    def check(self):
        """Return each tool's last result."""
        assert self.is_over
        names = [step.calls[0].name for step, _ in self._route()]
        assert self._offered() <= {*names}, "Give each new tool a stop on the tour."
        assert BUILTIN_TOOLS.keys() <= {*names}
        assert {"mcp__shell__env", "use_tool"} & {*names}
        for (step, expected), result in zip(self._route(), self._results, strict=True):
            assert expected in result, f"{step.calls} gave {result}"
        return dict(zip(names, self._results, strict=True))

    def _offered(self):
        return {tool["function"]["name"] for tool in self._provider.requests[0].body["tools"]}

    def _route(self):
        names = self._offered() | {"apply_patch"}
        return [stop for stop in self._stops if stop[0].calls[0].name in names]

    def _respond(self, request):
        results = [each["content"] for each in request.messages if each["role"] == "tool"]
        if not results and _ERRAND in str(request.messages):
            return "Seven casks."
        if len(results) < len(route := self._route()):
            return route[len(results)][0]
        self._results = results
        return FAREWELL
