"""Says, above the composer, that the project has servers which wait for the user's trust."""

from ullage.ui.app_state import AppState
from ullage.ui.banners import Banner
from ullage.ui.widgets import Button

_NAMES_MAX_CHARS = 80


class TrustBanner(Banner):
    def __init__(self, state: AppState) -> None:
        review = Button("Review…")
        super().__init__(review)
        self._state = state
        review.clicked.connect(self._review)
        state.watch(self._refresh, state.servers_changed)

    def _refresh(self) -> None:
        agent, conversation = self._state.agent, self._state.conversation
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

        self._state.tasks.spawn(review_trust(self.window(), self._state))
