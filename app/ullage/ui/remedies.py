"""The buttons that mend each kind of error, and its message in the window's words."""

import re
from collections.abc import Callable
from functools import partial

from ullage.providers.interface import ErrorCode
from ullage.ui.app_state import AppState
from ullage.ui.widgets import Button
from ullage.ui.workspace_sheet import workspace_button
from ullage_daemon.protocol.records import record


@record
class Remedy:
    name: str
    act: Callable[[AppState], object]


def _page(name: str, page: str) -> Remedy:
    return Remedy(name, lambda state: state.page_wanted.emit(page))


def _edit_model(state: AppState) -> None:
    model_id = state.conversation and state.conversation.model_id
    state.page_wanted.emit(f"settings/Models/{model_id}" if model_id else "settings/Models")


_KEY = _page("Change the key…", "settings/Providers and keys")
_CONTEXT = _page("Open the context…", "context")
_MODEL = Remedy("Model settings…", _edit_model)
_OTHER_MODEL = Remedy("Choose another model…", lambda state: state.picker_wanted.emit("model"))
_NEW_MODEL = Remedy("Add a model…", lambda state: state.setup_wanted.emit())

_REMEDIES: dict[str, tuple[Remedy, ...]] = {
    **dict.fromkeys(ErrorCode, (_MODEL, _OTHER_MODEL)),  # The entries below override these.
    ErrorCode.AUTH_REJECTED: (_KEY,),
    ErrorCode.CONTEXT_TOO_LARGE: (_CONTEXT, _OTHER_MODEL),
    ErrorCode.IMAGE_REJECTED: (_OTHER_MODEL,),
    ErrorCode.QUOTA_EXCEEDED: (_OTHER_MODEL,),
    ErrorCode.REJECTED: (_MODEL, _KEY),
    ErrorCode.SERVER_FAILED: (_OTHER_MODEL, _MODEL),
    ErrorCode.USER_BLOCKED: (_OTHER_MODEL,),
    "bad_editor": (_page("Choose an editor…", "settings/General"),),
    "bad_model_file": (_OTHER_MODEL,),
    "empty_reply": (_OTHER_MODEL,),
    "local_server_failed": (_OTHER_MODEL,),
    "mcp_failed": (_page("MCP servers…", "settings/MCP servers"),),
    "mcp_sign_in": (_page("MCP servers…", "settings/MCP servers"),),
    "message_too_large": (_OTHER_MODEL,),
    "missing_key": (_page("Set a key or sign in…", "settings/Providers and keys"),),
    "no_model": (_NEW_MODEL,),
    "no_price": (Remedy("Set a price…", _edit_model),),
    "out_of_memory": (_OTHER_MODEL, _MODEL),
    "quota": (_OTHER_MODEL,),
    "reply_refused": (_OTHER_MODEL,),
    "request_too_large": (_CONTEXT, _OTHER_MODEL),
    "stuck": (_OTHER_MODEL,),
    "unknown_model": (_OTHER_MODEL, _NEW_MODEL),
}

# Messages are stored, and printed by the command line, where naming a key is the right advice.
_FOR_THE_COMMAND_LINE = re.compile(
    r"config\.toml|`ullage |--max-|\b(?:context_window|\w+_budget\w*)\b"
)
_BETWEEN_SENTENCES = re.compile(r"(?<=[.?]) (?=[A-Z`])")
_ADVICE: dict[str, str] = {
    ErrorCode.AUTH_REJECTED: "Enter a valid one.",
    ErrorCode.CONNECTION_FAILED: "Check the server, the network and any proxy. "
    "The address and the time limit are in the model's settings.",
    ErrorCode.INVALID_REQUEST: "Check the model's settings against the provider's words.",
    ErrorCode.NOT_FOUND: "Check the id, the address and the protocol in the model's settings.",
    ErrorCode.REJECTED: "Check that the model's address is right, and that the key may use it.",
    ErrorCode.SERVER_FAILED: "Check the address and the protocol in the model's settings.",
    "budget": "Raise the limit to go on from here.",
    "context": "Raise the server's context length, or set the real context window in the model's "
    "settings. For Ollama, choose its own protocol there.",
    "missing_key": "Enter one in Settings.",
    "no_price": "Set a price, or go on without one.",
    "unknown_model": "Choose another, or add it.",
}


def for_the_window(code: str, message: str) -> str:
    """Keep what happened, and replace any advice to edit config.toml or to run a command."""
    if code not in _ADVICE or not _FOR_THE_COMMAND_LINE.search(message):
        return message
    cause, *rest = _BETWEEN_SENTENCES.split(message)
    kept = [sentence for sentence in rest if not _FOR_THE_COMMAND_LINE.search(sentence)]
    return message if kept == rest else " ".join([cause, *kept, _ADVICE[code]])


def remedy_buttons(code: str, state: AppState) -> list[Button]:
    """Make the buttons for an error's code, or a pause's cause, with the likeliest first."""
    if code == ErrorCode.WORKSPACE_NEEDED:
        return [workspace_button(state)]
    return [Button(e.name, on_click=partial(e.act, state)) for e in _REMEDIES.get(code, ())]
