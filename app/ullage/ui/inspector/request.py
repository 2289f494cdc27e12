"""Shows the body of the next request."""

import asyncio
import json

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation
from ullage.ui.overlay import Sheet, is_covered
from ullage.ui.theme.tokens import M
from ullage.ui.transcript.copy_button import CopyButton
from ullage.ui.transcript.listings import listing
from ullage.ui.transcript.row import Panel
from ullage.ui.transcript.view import TranscriptView
from ullage.ui.widgets import Button, Label, row

_ABOUT = "What would be sent if the model were asked to go on now. A copy has no indentation."


async def show_request(window: QWidget, conversation: Conversation) -> None:
    if (inspector := conversation.context.inspector) is None:
        return
    body = await inspector.next_request()
    indented = await asyncio.to_thread(_indented, body)
    if is_covered(window):
        return
    # It can run to megabytes, and this view lays out only what is on screen.
    sheet, view, close = Sheet(window, 812), TranscriptView(), Button("Close")
    view.setAccessibleName("Request")
    view.setFixedHeight(min(window.height() - 240, 640))
    view.following, view.side_margin = False, M
    close.clicked.connect(sheet.dismiss)
    heading = row(Label("The next request", "heading"), None, CopyButton(lambda: body, "Copy it"))
    sheet.present(heading, Label(_ABOUT, "muted", wrap=True), view, row(None, close), focus=view)
    view.set_rows(listing(indented, Panel("sunken", "border")))


def _indented(body: str) -> str:
    return json.dumps(json.loads(body), indent=2, ensure_ascii=False)
