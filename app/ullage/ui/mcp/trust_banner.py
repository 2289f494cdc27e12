"""Says, above the composer, that the project has servers which wait for the user's trust."""

from ullage.ui.banners import Banner
from ullage.ui.desk import AppState
from ullage.ui.widgets import Button

_NAMES_MAX_CHARS = 80


class TrustBanner(Banner):
    def __init__(self, desk: AppState) -> None:
        review = Button("Review…")
        super().__init__(review)
        self._desk = desk
        review.clicked.connect(self._review)
        desk.watch(self._refresh, desk.servers_changed)

    def _refresh(self) -> None:
        agent, conversation = self._desk.agent, self._desk.conversation
        servers = agent.mcp.projects.get(conversation.workspace) if agent and conversation else None
        if not (servers and servers.untrusted):
            self.say("")
            return
        names = ", ".join(definition.name for definition in servers.untrusted)
        names = names[:_NAMES_MAX_CHARS] + "…" * (len(names) > _NAMES_MAX_CHARS)
        kind = "new or changed MCP servers" if servers.has_trust else "MCP servers"
        self.say(f"This project has {kind}, which stay off until you trust them: {names}")

    def _review(self) -> None:
        from ullage.ui.mcp.trust_sheet import review_trust

        self._desk.tasks.spawn(review_trust(self.window(), self._desk))
