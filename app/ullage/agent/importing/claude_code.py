"""Reads Claude Code's logs: `projects/FOLDER/SESSION.jsonl`, with a line for each content block."""

import re
from collections.abc import Mapping
from pathlib import Path

from ullage.agent.importing.foreign import (
    BilledRequest,
    ForeignConversation,
    ForeignMessage,
    ForeignResult,
    ForeignSummary,
    Line,
    joined,
    read_lines,
    text_in,
    texts_in,
    tokens_in,
    user_text,
)
from ullage.domain.messages import Note
from ullage.domain.tokens import TokenCounts

# Claude Code writes these in the user's name. Those of the second kind have news for the model.
_NOT_THE_USERS = ("<local-command-", "<system-reminder>", "<ide_", "[Request interrupted by user")
_NOTES = ("<task-notification>", "<bash-input>", "<bash-stdout>")
_COMMAND = re.compile(r"<command-name>([^<]*)</command-name>")
_EXIT_CODE = re.compile(r"Exit code (\d{1,10})\b")
_MOST_DOLLARS = 10**7


def find_logs(home: Path) -> list[Path]:
    # Early versions kept a sub-agent's log beside its parent's.
    return [log for log in home.glob("projects/*/*.jsonl") if not log.name.startswith("agent-")]


def read_log(path: Path, _: Mapping[str, Path]) -> ForeignConversation:
    conversation = _read(path)
    for sub_agent in sorted(path.with_suffix("").glob("subagents/**/*.jsonl")):
        if sub_agent.is_file():
            conversation.other_requests += _read(sub_agent).requests
    return conversation


def _read(path: Path) -> ForeignConversation:
    reader = _ClaudeCodeReader(ForeignConversation(path.stat().st_mtime))
    sub_agents = _ClaudeCodeReader(ForeignConversation(reader.conversation.at_s))
    for line in read_lines(path):
        (sub_agents if line.get("isSidechain") else reader).read(line)
    reader.conversation.other_requests += sub_agents.conversation.requests
    return reader.conversation


class _ClaudeCodeReader:
    def __init__(self, conversation: ForeignConversation) -> None:
        self.conversation = conversation
        self._items_after: dict[str, int] = {}
        """This holds, by each line's id, how many items there were once it had been read."""
        self._reply_key: tuple[str, str] | None = None
        self._reply_uuid = ""
        self._has_users_title = False

    def read(self, line: Line) -> None:
        conversation, uuid = self.conversation, text_in(line.get("uuid"))
        if uuid in self._items_after:
            return
        conversation.note_time(line)
        conversation.folder = conversation.folder or text_in(line.get("cwd"))
        match line:
            case {"type": "assistant", "message": dict(message)}:
                self._read_reply(line, message)
            case {"type": "user", "isCompactSummary": True, "message": {"content": content}}:
                conversation.items.append(
                    ForeignSummary(conversation.at_s, joined(texts_in(content)))
                )
            case {"type": "user", "message": {"content": content}}:
                self._read_results(content)
                if not line.get("isMeta"):
                    self._read_prompt(line, content)
            case {"attachment": {"type": "queued_command", "prompt": content}}:
                self._read_prompt(line, content)
            case _:
                self._read_about(line)
        if uuid:
            self._items_after[uuid] = len(conversation.items)

    def _read_about(self, line: Line) -> None:
        """Read a line that is about the whole conversation."""
        conversation = self.conversation
        match line:
            case {"type": "custom-title", "customTitle": str(title)}:
                conversation.title, self._has_users_title = title, True
            case {"type": "ai-title", "aiTitle": str(title)} if not self._has_users_title:
                conversation.title = title
            case {"type": "cost-state", "totalCostUSD": float(dollars) | int(dollars)}:
                conversation.logged_cost = dollars if 0 < dollars < _MOST_DOLLARS else None

    def _read_reply(self, line: Line, message: Line) -> None:
        conversation, model = self.conversation, text_in(message.get("model"))
        if model == "<synthetic>":  # This is an error that Claude Code showed as a reply.
            return
        key = text_in(message.get("id")), text_in(line.get("requestId") or line.get("requestRef"))
        reply = conversation.last_reply
        if reply is None or key != self._reply_key or not any(key):
            reply = conversation.add_reply()
            self._reply_key, self._reply_uuid = key, text_in(line.get("uuid")) or key[0]
        content = message.get("content")
        reply.texts += texts_in(content)
        for block in content if isinstance(content, list) else ():
            match block:
                case {"type": "thinking", "thinking": thought}:
                    reply.thoughts.append(text_in(thought))
                case {"type": "tool_use", "id": str(call_id), "name": str(name), "input": values}:
                    conversation.add_call(reply, call_id, name, values)
        # Each block repeats the reply's usage, and the last has the whole output.
        if isinstance(usage := message.get("usage"), dict):
            is_copy = line.get("requestSessionId") not in (None, line.get("sessionId"))
            lifetimes = usage.get("cache_creation")
            reply.request = BilledRequest(
                None if is_copy else self._reply_uuid,
                reply.at_s,
                model,
                TokenCounts(
                    fresh_input=tokens_in(usage, "input_tokens"),
                    cache_read=tokens_in(usage, "cache_read_input_tokens"),
                    cache_write=tokens_in(usage, "cache_creation_input_tokens"),
                    output=tokens_in(usage, "output_tokens"),
                ),
                tokens_in(
                    lifetimes if isinstance(lifetimes, dict) else {}, "ephemeral_1h_input_tokens"
                ),
            )

    def _read_results(self, content: object) -> None:
        for block in content if isinstance(content, list) else ():
            match block:
                case {"type": "tool_result", "tool_use_id": str(call_id)}:
                    text, is_error = joined(texts_in(block.get("content"))), block.get("is_error")
                    code = _EXIT_CODE.match(text) if is_error else None
                    result = ForeignResult(text, bool(is_error), int(code[1]) if code else None)
                    self.conversation.add_result(text_in(call_id), result)

    def _read_prompt(self, line: Line, content: object) -> None:
        conversation, texts = self.conversation, texts_in(content)
        items = conversation.items
        is_answered_locally = joined(texts).startswith("<local-command-std")
        if is_answered_locally and items and user_text(items[-1]).startswith("/"):
            items.pop()  # The model never saw a command such as /model.
        text = joined([each for each in texts if not each.lstrip().startswith(_NOT_THE_USERS)])
        if text.startswith(_NOTES):
            items.append(ForeignMessage(conversation.at_s, Note(text=text)))
        elif text.strip():
            # A prompt that follows an earlier line than the last replaces the prompt there.
            index = self._items_after.get(text_in(line.get("parentUuid")), len(items))
            if index < len(items) and user_text(items[index]):
                conversation.rewind_to(index)
            conversation.add_user_message(_as_typed(text))


def _as_typed(text: str) -> str:
    """A slash command is logged as markup."""
    if not (text.startswith("<command-") and (name := _COMMAND.search(text))):
        return text
    arguments = text.partition("<command-args>")[2].partition("</command-args>")[0]
    return f"{name[1]} {arguments}".strip()
