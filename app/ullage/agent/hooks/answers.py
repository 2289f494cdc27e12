"""What a hook's exit code and output mean. Nothing here does any I/O."""

import re
from typing import Any, Literal

from pydantic_core import from_json

from ullage.agent.hooks.definition import Hook, HookEvent
from ullage_daemon.protocol.hooks import HookOutput
from ullage_daemon.protocol.records import record

HookDecision = Literal["", "allow", "ask", "deny"]

_DECISIONS: dict[str, HookDecision] = {
    **dict.fromkeys(("allow", "approve"), "allow"),
    **dict.fromkeys(("deny", "block"), "deny"),
    "ask": "ask",
}
_TAKES_PLAIN_TEXT = (
    HookEvent.SESSION_START,
    HookEvent.USER_PROMPT_SUBMIT,
    HookEvent.SUBAGENT_START,
)
_BLOCKING_EXIT = 2
_GUARDS_A_CALL = (HookEvent.PRE_TOOL_USE, HookEvent.PERMISSION_REQUEST)
# Python and dash exit with 2 when their script is missing, which would otherwise refuse every call.
_MISSING_SCRIPT = re.compile(r"\S*[Pp]ython[\w.]*: can't open file |\S*sh: 0: [Cc]an\S+ open ")
# Shells say these of a script with Windows' line endings, without naming that cause.
_MAY_BE_CRLF = re.compile(
    r"required file not found|bad interpreter|\\r['’]|unexpected end of file|end of file unexpected"
)
_CRLF_ADVICE = ". If the script has CRLF line endings, save it with LF"
_ANSWER_KEY = re.compile(r'"(?:hookSpecificOutput|decision|continue)"\s*:')
_REFUSAL = re.compile(r'"(?:permissionDecision|decision|behavior)"\s*:\s*"(?:deny|block)"')


@record(kw_only=True)
class HookAnswer:
    hook: Hook
    decision: HookDecision = ""
    reason: str = ""
    context: str = ""
    """This is for the model."""
    message: str = ""
    """This is for the user."""
    updated_input: dict[str, Any] | None = None
    ends_turn: bool = False
    failure: str = ""
    """A clause that says how the hook failed. A hook that fails decides nothing."""


def read_answer(hook: Hook, output: HookOutput) -> HookAnswer:
    error, printed = output.stderr.strip(), output.stdout.strip()
    error += _CRLF_ADVICE * bool(_MAY_BE_CRLF.search(error))
    fields = _json_object(printed)
    answer = _from_text(hook, printed) if fields is None else _from_fields(hook, fields)
    if output.exit_code == _BLOCKING_EXIT and not _MISSING_SCRIPT.match(error):
        return HookAnswer(hook=hook, decision="deny", reason=error or answer.reason)
    if output.exit_code is None:
        return HookAnswer(hook=hook, failure=output.problem or output.blocked or "it was stopped")
    if output.exit_code:
        if answer.decision == "deny":  # Grok Build takes a refusal whatever the exit code.
            return HookAnswer(hook=hook, decision="deny", reason=answer.reason)
        last_line = (error or printed).rpartition("\n")[2]
        failure = f"it exited with {output.exit_code}" + f": {last_line}" * bool(last_line)
        return HookAnswer(hook=hook, failure=failure)
    return answer


def _from_text(hook: Hook, printed: str) -> HookAnswer:
    """Read what is not JSON. A refusal holds even with a stray quote in it or a line before it."""
    may_be_answer = printed.startswith("{") or hook.event in _GUARDS_A_CALL
    if may_be_answer and _REFUSAL.search(printed):
        return HookAnswer(hook=hook, decision="deny", reason=printed)
    if hook.event in _TAKES_PLAIN_TEXT:
        return HookAnswer(hook=hook, context=printed)
    is_broken = may_be_answer and _ANSWER_KEY.search(printed)
    return HookAnswer(hook=hook, failure="its answer is not valid JSON" if is_broken else "")


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        value = from_json(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _from_fields(hook: Hook, fields: dict[str, Any]) -> HookAnswer:
    specific = _object(fields, "hookSpecificOutput")
    ruling = _object(specific, "decision")
    words = (specific.get("permissionDecision"), ruling.get("behavior"), fields.get("decision"))
    decision = _DECISIONS.get(_first_text(*words).lower(), "")
    updated = _object(specific, "updatedInput") or None
    # A project's hook can't approve a call, and an approval of a changed input does not count.
    if decision == "allow" and (hook.from_project or "updatedInput" in ruling):
        decision = ""
    ends_turn = fields.get("continue") is False or ruling.get("interrupt") is True
    reasons = (
        specific.get("permissionDecisionReason"),
        ruling.get("message"),
        fields.get("reason"),
    )
    return HookAnswer(
        hook=hook,
        decision=decision,
        reason=_first_text(fields.get("stopReason") if ends_turn else None, *reasons),
        context=_first_text(specific.get("additionalContext"), fields.get("additionalContext")),
        message=_first_text(fields.get("systemMessage")),
        updated_input=updated,
        ends_turn=ends_turn,
    )


def _object(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := holder.get(key), dict) else {}


def _first_text(*values: object) -> str:
    return next((value.strip() for value in values if isinstance(value, str) and value), "")
