"""Writes logs in the shape of Claude Code 2.1's and Codex 0.177's, in the user's home."""

import json
from datetime import UTC, datetime
from pathlib import Path

START_S = 1_780_000_000
CLAUDE_USAGE = {
    "input_tokens": 1_000,
    "cache_creation_input_tokens": 2_000,
    "cache_read_input_tokens": 10_000,
    "output_tokens": 100,
}
CLAUDE_REQUEST_COST = (1_000 * 3 + 2_000 * 3.75 + 10_000 * 0.3 + 100 * 15) / 1e6


class _AgentLog:
    def __init__(self, path):
        self.path, self.count, self.at_s = path, 0, START_S
        path.parent.mkdir(parents=True, exist_ok=True)

    def write(self, **line):
        self.count += 1
        self.at_s += 1
        line["timestamp"] = (
            datetime.fromtimestamp(self.at_s, UTC).isoformat().replace("+00:00", "Z")
        )
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
        return self


class ClaudeLog(_AgentLog):
    def __init__(self, folder, name="one", home=None, model="claude-sonnet-4-5"):
        super().__init__((home or Path.home() / ".claude") / "projects/-project" / f"{name}.jsonl")
        self.folder, self.name, self.model, self.uuid = str(folder), name, model, None

    def _line(self, kind, message, **more):
        parent, self.uuid = self.uuid, f"{self.name}-{self.count}"
        line = {"parentUuid": parent, "uuid": self.uuid, "cwd": self.folder, "sessionId": self.name}
        return self.write(type=kind, message=message, **line | more)

    def user(self, content, **more):
        return self._line("user", {"role": "user", "content": content}, **more)

    def reply(self, text, *calls, usage=CLAUDE_USAGE, **more):
        """Each call is its id, its tool and its input. Each block gets a line, with the usage."""
        message = {"id": f"msg_{self.count}", "model": self.model, "usage": usage}
        uses = [{"type": "tool_use", "id": i, "name": n, "input": v} for i, n, v in calls]
        for block in [{"type": "text", "text": text}, *uses]:
            self._line("assistant", message | {"content": [block]}, **more)
        return self

    def result(self, call_id, text, **more):
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": text, **more}])


class CodexLog(_AgentLog):
    def __init__(self, folder, name="one", home=None, **header):
        day = (home or Path.home() / ".codex") / "sessions/2026/05/28"
        super().__init__(day / f"rollout-2026-05-28T20-26-40-{name}.jsonl")
        self._total = 0
        self.line("session_meta", id=name, cwd=str(folder), **header)
        self.line("turn_context", model="gpt-5")
        self.user("<environment_context>\n<shell>bash</shell>\n</environment_context>")

    def line(self, kind, **payload):
        return self.write(ordinal=self.count, type=kind, payload=payload)

    def item(self, kind, **fields):
        return self.line("response_item", type=kind, **fields)

    def user(self, text):
        return self.item("message", role="user", content=[{"type": "input_text", "text": text}])

    def reply(self, text):
        return self.item(
            "message", role="assistant", content=[{"type": "output_text", "text": text}]
        )

    def used(self, *, has_record=True):
        usage = {"input_tokens": 10_000, "cached_input_tokens": 8_000, "output_tokens": 100}
        self._total += 10_100
        if has_record:
            self.line(
                "token_usage_record", response_id=f"{self.path.stem} {self.count}", usage=usage
            )
        info = {"last_token_usage": usage, "total_token_usage": {"total_tokens": self._total}}
        for _ in range(2):
            self.line("event_msg", type="token_count", info=info)
        return self
