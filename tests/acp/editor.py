"""An editor, made of the SDK's client."""

import asyncio

from acp import schema


class Editor:
    def __init__(self, project):
        self.project = project
        self.agent = self.process = self.session = None
        self.wire = []
        """Every message from the agent, in the order of its arrival."""
        self.choices = []
        """The names of the options to choose, in turn. With none left, a request waits."""
        self.asked = []

    async def session_update(self, **_):
        pass

    async def request_permission(self, tool_call, options, **_):
        self.asked.append((tool_call, options))
        if not self.choices:
            await asyncio.Future()
        name = self.choices.pop(0)
        chosen = next((each.option_id for each in options if each.name.startswith(name)), name)
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
        return schema.RequestPermissionResponse(outcome=outcome)

    def observe(self, event):
        if event.direction == "incoming":
            self.wire.append(event.message)

    def updates(self, *kinds):
        sent = (m["params"]["update"] for m in self.wire if m.get("method") == "session/update")
        return [update for update in sent if update["sessionUpdate"] in kinds]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.updates(kind))

    def calls(self):
        """Each tool call as it stands after all its updates."""
        merged = {}
        for update in self.updates("tool_call", "tool_call_update"):
            merged.setdefault(update["toolCallId"], {}).update(update)
        return list(merged.values())

    async def new(self, mcp_servers=()):
        opened = await self.agent.new_session(cwd=str(self.project), mcp_servers=[*mcp_servers])
        self.session = opened.session_id
        return opened

    async def load(self, session):
        self.session = session
        return await self.agent.load_session(str(self.project), session, mcp_servers=[])

    async def ask(self, *blocks):
        blocks = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason
