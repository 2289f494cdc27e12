"""The `web_fetch` tool: fetches a page, with approval for each host on the way to it."""

import asyncio
import importlib
from collections.abc import Callable, Iterable

from pydantic import NonNegativeInt

from ullage.agent.tools.base import Arguments, Concurrency, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.domain.window import SMALL_WINDOW_TOKENS
from ullage.permissions.policy import decide_fetch
from ullage_daemon.protocol.secrets import Masker

MOST_REDIRECTS = 10

# Most of a long page is not what was wanted, and the model can ask for more.
_PAGE_BYTES = 28_000

_KEPT_PAGES = 4

# `providers.connection` comes first, because it loads httpx faster than a plain import does.
_SLOW_MODULES = ("ullage.providers.connection", "ullage.agent.tools.web_page")


class WebFetchArguments(Arguments):
    url: Text
    offset: NonNegativeInt = 0


class WebFetchTool(Tool[WebFetchArguments]):
    name = "web_fetch"
    description = "Get a web page as Markdown."
    arguments = WebFetchArguments
    concurrency = Concurrency.READS
    min_window_tokens = SMALL_WINDOW_TOKENS

    def __init__(self, secrets: Callable[[], Iterable[str]]) -> None:
        self._secrets = secrets
        self._kept: dict[str, str] = {}
        """The latest pages, so that the parts of one fit together and need no new approval."""

    @classmethod
    def describe(cls, arguments: WebFetchArguments) -> CallDescription:
        return CallDescription("Fetch", arguments.url, "download")

    async def run(self, arguments: WebFetchArguments, context: ToolContext) -> Resizable:
        text = self._kept.pop(arguments.url, None)
        if text is None or not arguments.offset:
            text = Masker(self._secrets()).text(await _fetch(arguments.url, context))
        self._kept = dict([*self._kept.items(), (arguments.url, text)][-_KEPT_PAGES:])
        if arguments.offset >= len(text):
            raise ToolError(f"The page has only {len(text)} characters.")
        return Resizable.of_text(text, arguments.offset, min(context.max_bytes, _PAGE_BYTES))


async def _fetch(address: str, context: ToolContext) -> str:
    for name in _SLOW_MODULES:
        await asyncio.to_thread(importlib.import_module, name)
    from ullage.agent.tools import web_page

    url, approved = web_page.checked_url(address), set[str]()
    for redirects in range(MOST_REDIRECTS + 1):
        if (host := url.netloc.decode()) not in approved:
            decision = decide_fetch(host, context.mode, context.project.rules)
            title = f"Follow a redirect to {host}?" if redirects else f"Fetch from {host}?"
            await context.require(decision, title, str(url))
            approved.add(host)
            context.show_started()
        answer = await web_page.get(url)
        if isinstance(answer, web_page.DownloadedPage):
            text = await asyncio.to_thread(web_page.page_text, answer)
            moved = f"[Redirected to {url}]\n" if redirects else ""
            return moved + text
        url = answer
    raise ToolError(f"The page redirects more than {MOST_REDIRECTS} times, so it was not fetched.")
