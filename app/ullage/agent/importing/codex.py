"""Reads Codex's logs: `sessions/YEAR/MONTH/DAY/rollout-TIME-SESSION.jsonl`."""

import re
from collections.abc import Mapping
from pathlib import Path

from ullage.agent.importing.foreign import (
    BilledRequest,
    ForeignConversation,
    ForeignReply,
    ForeignResult,
    ForeignSummary,
    Line,
    joined,
    read_lines,
    text_in,
    texts_in,
    tokens_in,
)
from ullage.domain.tokens import TokenCounts

# Codex writes these in the user's name.
_NOT_THE_USERS = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?image\b|<(?:environment_context|user_instructions|skill"
    r"|turn_aborted|user_shell_command|subagent_notification|recommended_plugins)>)"
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.MULTILINE)
_RESULT_HEAD_CHARS = 200


def find_logs(home: Path) -> list[Path]:
    return [*home.glob("sessions/**/rollout-*.jsonl"), *home.glob("archived_sessions/*.jsonl")]


def read_log(path: Path, logs: Mapping[str, Path]) -> ForeignConversation:
    """Read a log. That of a fork holds only what is new, and names the log that has the rest."""
    reader = _CodexReader(ForeignConversation(path.stat().st_mtime))
    chain: dict[Path, int | None] = {path: None}
    while base := _base_of(next(reversed(chain)), logs):
        if base[0] in chain:
            break
        chain[base[0]] = base[1]
    for log, end in reversed(chain.items()):
        reader.is_inherited = log != path
        for line in read_lines(log):
            if end is not None and tokens_in(line, "ordinal") >= end:
                break
            reader.read(line)
    if reader.is_sub_agent:
        reader.conversation.rewind_to(0)
    return reader.conversation


def _base_of(path: Path, logs: Mapping[str, Path]) -> tuple[Path, int] | None:
    match next(read_lines(path), None):
        case {
            "payload": {"history_base": {"thread_id": str(id_), "end_ordinal_exclusive": int(end)}}
        }:
            return next(((log, end) for name, log in logs.items() if name.endswith(id_)), None)
    return None


class _CodexReader:
    def __init__(self, conversation: ForeignConversation) -> None:
        self.conversation = conversation
        self.is_inherited = False
        self.is_sub_agent = False
        self._model = ""
        self._family = ""
        """A conversation and the forks that hold a copy of its lines have this id in common."""
        self._has_usage_records = False
        self._last_total: object = None

    def read(self, line: Line) -> None:
        conversation, payload = self.conversation, line.get("payload")
        if not isinstance(payload, dict):
            return
        conversation.note_time(line)
        match line.get("type"), payload:
            case "session_meta", _:
                self._read_header(payload)
            case "turn_context", {"model": str(model)}:
                self._model = text_in(model)
            case "response_item", _ if not _is_summary(line):
                self._read_item(payload)
            case "compacted", {"message": str(text)} if text.strip():  # It may be encrypted.
                conversation.items.append(ForeignSummary(conversation.at_s, text_in(text)))
            case "token_usage_record", {"usage": dict(usage)}:
                self._has_usage_records = True
                self._bill(usage, payload)
            case "event_msg", _:
                self._read_event(payload)

    def _read_event(self, event: Line) -> None:
        match event:
            # Early versions have only these events, and repeat one when nothing has been used.
            case {"type": "token_count", "info": {"last_token_usage": dict(usage)}}:
                total = event["info"].get("total_token_usage")
                if not self._has_usage_records and (total is None or total != self._last_total):
                    self._bill(usage, total or (self.conversation.at_s, usage))
                self._last_total = total
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0:
                for index in self.conversation.user_indices[-turns:][:1]:
                    self.conversation.rewind_to(index)

    def _read_header(self, header: Line) -> None:
        if self.is_inherited or self.conversation.folder:
            return
        source = header.get("source")
        self.is_sub_agent = isinstance(source, dict) and "subagent" in source
        self.conversation.folder = text_in(header.get("cwd"))
        self._family = text_in(header.get("forked_from_id") or header.get("id"))

    def _read_item(self, item: Line) -> None:
        conversation = self.conversation
        match item:
            case {"type": "message", "role": "user", "content": content}:
                texts = [text for text in texts_in(content) if not _NOT_THE_USERS.match(text)]
                conversation.add_user_message(joined(texts))
            case {"type": "message", "role": "assistant", "content": content}:
                self._reply().texts.extend(texts_in(content))
            case {"type": "reasoning"}:
                self._reply().thoughts.extend(texts_in(item.get("summary")))
            case {"type": "function_call", "call_id": str(call_id), "name": str(name)}:
                conversation.add_call(self._reply(), call_id, name, item.get("arguments", {}))
            case {"type": "custom_tool_call", "call_id": str(call_id), "name": str(name)}:
                conversation.add_call(self._reply(), call_id, name, {"input": item.get("input")})
            case {
                "type": "local_shell_call",
                "call_id": str(call_id),
                "action": {"command": words},
            }:
                conversation.add_call(self._reply(), call_id, "shell", {"command": words})
            case {"type": "function_call_output" | "custom_tool_call_output", "call_id": str(id_)}:
                text = joined(texts_in(item.get("output")))
                found = _EXIT_CODE.search(text[:_RESULT_HEAD_CHARS])
                code = int(found[1]) if found else None
                conversation.add_result(text_in(id_), ForeignResult(text, bool(code), code))

    def _reply(self) -> ForeignReply:
        """The reply that is being logged. Its usage or a result of its calls marks its end."""
        last = self.conversation.last_reply
        return (
            last if last and not (last.request or last.results) else self.conversation.add_reply()
        )

    def _bill(self, usage: Line, identity: object) -> None:
        read = tokens_in(usage, "cached_input_tokens")
        written = tokens_in(usage, "cache_write_input_tokens")
        counts = TokenCounts(
            fresh_input=max(0, tokens_in(usage, "input_tokens") - read - written),
            cache_read=read,
            cache_write=written,
            output=tokens_in(usage, "output_tokens"),
        )
        if not counts.total:
            return
        conversation = self.conversation
        key = None if self.is_inherited else f"{self._family} {hash(repr(identity))}"
        request = BilledRequest(key, conversation.at_s, self._model, counts)
        if (reply := conversation.last_reply) and not reply.request:
            reply.request = request
        else:
            conversation.other_requests.append(request)


def _is_summary(line: Line) -> bool:
    """A summary is logged as a reply too, which the user never saw."""
    metadata = line.get("metadata")
    return isinstance(metadata, dict) and bool(metadata.get("compaction_output"))
