"""Classifies a provider's error, and advises the user. The body outranks the often wrong status."""

import re
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from enum import Enum

from ullage.providers import overflow
from ullage.providers.error_text import read_error
from ullage.providers.interface import ErrorCode, ProviderError
from ullage.providers.rate_limits import (
    DURATION,
    WINDOW_HEADER,
    duration_s,
    header_count,
    moment_s,
    rate_limits,
)
from ullage.settings.schema import Backend

_NO_CREDIT = (
    r"insufficient[ _](?:\w+ )?(?:quota|balance|credits?|funds)|(?:credit|balance).{0,30}too low"
    r"|(?:out of|no|more|any|all available|enough) credits|exceeded your current quota"
    r"|(?:spend(?:ing)?|billing|usage|monthly|hard|key)[ _]limit|budget (?:has been )?exceeded"
    r"|(?:budget|quota)_exceeded|exceeded_?(?:\w+ )?budget|payment required|余额不足"
)
_BLOCKED = (
    r"(?:organi[sz]ation|account|user|team|project|workspace|consumer|your access)\b"
    r"(?: \S+){0,7} (?:disabled|restricted|suspended|deactivated|banned|blocked|terminated)\b"
    r"(?! for (?:this|your) )|account_deactivated|user_blocked|access_terminated"
    r"|consumer_suspended"
)
_PLACE = r"\b(?:countr(?:y|ies)|regions?|locations?|territor(?:y|ies))\b"
_REGION = (
    r"unsupported[ _](?:countr|region)"
    rf"|(?:user |your |^){_PLACE}.{{0,30}}not (?:supported|allowed|permitted)"
    r"|(?:not (?:\w+ )?(?:available|supported|allowed|permitted)|unavailable|restricted|blocked)"
    rf".{{0,30}} (?:in|from|for) (?:your|this) (?:\w+ )?{_PLACE}|geo[ _-]?(?:block|restrict)"
)
_WORKSPACE = r"anthropic-workspace-id|wrkspc_\w+.{0,20}not found"
_BAD_CALL = (
    r"tool_use_failed|output_parse_failed|failed to call a function|tool call validation failed"
    r"|error parsing tool call"
)
_OTHER_PROTOCOL = (
    r"(?:(?<!not )(?<!n't )\b(?:use|try|switch to|requires)"
    r"|only (?:\w+ )?(?:in|on|via|with|through|by|supports))"
    r" (?:the |openai's |anthropic's )*[`'\"]?(?:post )?"
    r"(?:[\w/]*/(responses|chat/completions|messages)\b"
    r"|(responses|chat completions|messages)[`'\"]? (?:api|endpoint))"
)
_BACKENDS: dict[str, Backend] = {
    "responses": "responses",
    "chat/completions": "chat_completions",
    "chat completions": "chat_completions",
    "messages": "messages",
}
_BAD_KEY = (
    r"(?:invalid|incorrect|missing|expired|wrong|revoked|no)[ _](?:\w+[ -])?api[ _-]?key"
    r"|api[ _-]?key.{0,30}(?:invalid|not valid|expired|missing|revoked|not found|required|leaked"
    r"|blocked)"
    r"|authentication[_ ](?:error|fail)|unauthenticated|(?:invalid|bad) credentials"
    r"|(?:access|security|bearer) token.{0,40}(?:invalid|expired)"
)
_RATE = (
    r"rate[ _-]?limit|too many requests|resource.{0,12}exhausted|throttl|\b[tr]p[md]\b"
    r"|(?:tokens|requests)[ _]per[ _](?:min|sec|hour|day)|too many tokens, please wait"
)
_A_MINUTE = r"per[ _-]?min|\b[tr]pm\b"
_A_DAY_OR_MORE = r"per[ _-]?(?:day|week|month)|\b[tr]pd\b|daily|weekly|monthly|per 86400s"
_IMAGE = r"(?<![a-z])(?:images?|vision|multi-?modal|mmproj)(?![a-z])"
_NO_MODEL = (
    r"model\b.{0,100}(?:not[ _]found|not exist|decommissioned)|model_not_found"
    r"|(?:unknown|invalid|no such|not a valid) model\b"
)
_NO_TOOLS = r"not support (?:tool|function)|--jinja|--enable-auto-tool-choice|support tool use"
_TOOL_AT = r"(?:\btools|function_?declarations)[\[.](\d{1,5})\b"
_BAD_TOOL = (
    rf"{_TOOL_AT}|schema (?:for|of) (?:function|tool)|(?:function|tool|input)[ _]schema"
    r"|json schema conversion|too many (?:tools|functions)|'tools'.{0,40}(?:too long|maximum)"
)
_FILTERED = r"^(?:code|type): (?:[a-z]+_policy|content_filter|data_inspection_failed)"
_AFFORDABLE = r"can only afford (\d{4,9})\b"
_NO_MEMORY = r"requires more (?:\w+ )?memory|(?:unable|failed) to allocate|cudamalloc failed"
# A limit that takes longer than this to lift is an allowance, whatever the server calls it.
_LONGEST_RATE_WAIT_S = 120


class Fault(Enum):
    OVERFLOW = (
        ErrorCode.CONTEXT_TOO_LARGE,
        "The conversation does not fit in the model's context window at {server}. "
        "Start a new conversation, or choose a model with a larger window.",
    )
    BYTE_LIMIT = (
        ErrorCode.CONTEXT_TOO_LARGE,
        "The request has more bytes than {server}, or a proxy on the way, accepts. "
        "Leave out images or start a new conversation, or have that limit raised.",
    )
    OUTPUT_LIMIT = (
        ErrorCode.INVALID_REQUEST,
        "{server} refused the limit on the reply's length. "
        "Set a lower max_completion_tokens for this model in config.toml.",
    )
    NO_TOOLS = (
        ErrorCode.INVALID_REQUEST,
        "This model can't call tools at {server}. "
        "Choose one that can, or start the server with tool calls switched on.",
    )
    BAD_TOOL = (
        ErrorCode.INVALID_REQUEST,
        "{server} refused the definition of a tool. Choose another model, or another api_backend.",
    )
    BAD_CALL = (
        ErrorCode.SERVER_FAILED,
        "The model wrote a tool call that {server} could not read. "
        "Send again, or choose another model.",
    )
    INVALID = (
        ErrorCode.INVALID_REQUEST,
        "{server} refused the request as invalid. Check this model's settings in config.toml "
        "against the provider's words, or choose another model.",
    )
    BAD_KEY = (
        ErrorCode.AUTH_REJECTED,
        "{server} did not accept the key. Enter a valid one on the set-up page, "
        "or correct env_key or api_key for this model in config.toml.",
    )
    NOT_FOUND = (
        ErrorCode.NOT_FOUND,
        "{server} has no such model or address. Check model, base_url and api_backend in "
        "config.toml; `ullage models` lists the models.",
    )
    RATE_LIMIT = (
        ErrorCode.QUOTA_EXCEEDED,
        "{server} is limiting the rate of requests. Wait a little, then send again.",
    )
    ABOVE_RATE_LIMIT = (
        ErrorCode.QUOTA_EXCEEDED,
        "This request is larger than the account's rate limit at {server}, so waiting won't help. "
        "Raise the limit there, set a smaller context window, or choose another model.",
    )
    ALLOWANCE_USED = (
        ErrorCode.QUOTA_EXCEEDED,
        "The account's allowance at {server} is used up for now. "
        "Wait until it is renewed, raise it there, or choose another model.",
    )
    NO_CREDIT = (
        ErrorCode.QUOTA_EXCEEDED,
        "{server} says that the account's credit or quota is used up. "
        "Add credit or raise the limit there, or choose another model.",
    )
    BAD_IMAGE = (
        ErrorCode.IMAGE_REJECTED,
        "{server} did not accept an image. Go on without it, or choose another model.",
    )
    FILTERED = (
        ErrorCode.REJECTED,
        "The content filter at {server} refused the request. "
        "Edit and resend your message, or choose another model.",
    )
    BLOCKED = (
        ErrorCode.USER_BLOCKED,
        "{server} has blocked this account. Contact the provider, or choose another model.",
    )
    REGION = (
        ErrorCode.REJECTED,
        "{server} does not offer this model in the region that the request came from. "
        "If you use a VPN or a proxy, check where it is; otherwise choose another provider.",
    )
    WORKSPACE = (
        ErrorCode.WORKSPACE_NEEDED,
        "{server} needs the ID of a workspace that this key may use. "
        "It begins with wrkspc_, and is in the Claude Console under Settings, Workspaces.",
    )
    PROXY_LOGIN = (
        ErrorCode.REJECTED,
        "The proxy on the way to {server} wants a user name and password. "
        "Put them in HTTP_PROXY and HTTPS_PROXY, as http://user:password@host:port.",
    )
    REJECTED = (
        ErrorCode.REJECTED,
        "{server} refused the request with status {status}. "
        "Check that the key may use this model, and that base_url in config.toml is right.",
    )
    NO_MEMORY = (
        ErrorCode.SERVER_FAILED,
        "{server} has too little memory for this model. "
        "Close other programs, set a smaller context window, or choose a smaller model.",
    )
    SERVER_FAILED = (
        ErrorCode.SERVER_FAILED,
        "{server} failed to answer. Send again in a while, or choose another model.",
    )

    def __init__(self, code: ErrorCode, advice: str) -> None:
        self.code = code
        self.advice = advice


def classify(
    status: int, headers: Mapping[str, str], body: str, *, server: str, now_s: float
) -> ProviderError:
    """Classify a response whose header names are in lower case. Status 200 means mid-stream."""
    error_text = read_error(body)
    # The words in a link say nothing of the cause.
    text = re.sub(r"https?://\S+", "", error_text.everything)
    status = _status_in(text) if status == 200 else status
    surely_size = status in (400, 413) and overflow.states_a_window(text)
    fault = None if surely_size else _tool_fault(status, text) or _account_fault(status, text)
    fault = fault or _size_fault(status, text) or _by_status(status, text)
    wait_s = None if fault is Fault.ABOVE_RATE_LIMIT else _wait_s(headers, text, now_s)
    if wait_s is None and fault in (Fault.RATE_LIMIT, Fault.ALLOWANCE_USED):
        wait_s = _until_renewed_s(headers, text, now_s)
    if fault is Fault.RATE_LIMIT and (wait_s or 0) > _LONGEST_RATE_WAIT_S:
        fault = Fault.ALLOWANCE_USED
    transient = fault in (Fault.RATE_LIMIT, Fault.SERVER_FAILED, Fault.BAD_CALL)
    error = ProviderError(
        fault.code,
        fault.advice.format(server=server, status=status),
        error_text.words,
        retryable=transient and headers.get("x-should-retry") != "false",
        retry_after_s=wait_s,
        filtered=fault is Fault.FILTERED,
        out_of_memory=fault is Fault.NO_MEMORY,
        backend=_backend_named(text) if status in (400, 404, 405, 422) else None,
        headers=headers,
    )
    stated = header_count(headers, WINDOW_HEADER)
    match fault:
        case Fault.OVERFLOW:
            sizes = overflow.sizes_in(text)
            error.window_tokens = min(filter(None, (stated, sizes.window_tokens)), default=None)
            error.prompt_tokens = sizes.prompt_tokens
            error.output_refused = sizes.output_counted
        case Fault.BYTE_LIMIT:
            error.window_tokens, error.byte_limit = stated, stated is None
        case Fault.OUTPUT_LIMIT:
            error.output_refused, error.output_cap_tokens = True, overflow.output_cap(text)
        case Fault.NO_CREDIT if affordable := re.search(_AFFORDABLE, text.replace(",", "")):
            # OpenRouter prices the whole limit on output in advance.
            error.output_refused, error.output_cap_tokens = True, int(affordable[1])
        case Fault.BAD_CALL:
            error.bad_call, error.retry_after_s = True, wait_s or 0
        case Fault.BAD_TOOL:
            # Gemini has one entry in `tools`, so the innermost number is the tool's.
            places = re.findall(_TOOL_AT, text)
            error.tools_refused, error.tool_index = True, int(places[-1]) if places else None
    return error


def _backend_named(text: str) -> Backend | None:
    if named := re.search(_OTHER_PROTOCOL, text):
        return _BACKENDS[named[1] or named[2]]
    return None


def _status_in(text: str) -> int:
    """The status that an error inside a stream would have had outside one."""
    if stated := re.search(r"^(?:code|status|status_code): ([45]\d\d)$", text, re.MULTILINE):
        return int(stated[1])
    if re.search(r"invalid_(?:request|prompt|arg)|bad_?request|content_(?:policy|filter)", text):
        return 400
    return 404 if "not_found" in text else 403 if "permission_" in text else 500


def _tool_fault(status: int, text: str) -> Fault | None:
    """Detect a refused tool. This goes first, as the error may quote a tool named `rate_limit`."""
    if re.search(_BAD_CALL, text):
        return Fault.BAD_CALL
    # llama.cpp answers 500 when it can't make a grammar of a schema.
    return Fault.BAD_TOOL if status in (400, 422, 500) and re.search(_BAD_TOOL, text) else None


def _account_fault(status: int, text: str) -> Fault | None:
    # Gemini words its limit a minute just as OpenAI words an empty balance.
    briefly = re.search(f"{_A_MINUTE}|retrydelay|retry in|concurren", text) or status > 500
    if status == 402 or (re.search(_NO_CREDIT, text) and not briefly):
        return Fault.NO_CREDIT
    if status < 500 and re.search(_WORKSPACE, text):
        return Fault.WORKSPACE
    if status == 451 or (status < 500 and re.search(_REGION, text, re.MULTILINE)):
        return Fault.REGION
    if re.search(_BLOCKED, text) and not re.search(f"{_RATE}|{_IMAGE}", text) and status < 500:
        return Fault.BLOCKED
    if status == 401 or (re.search(_BAD_KEY, text) and status != 407):
        return Fault.BAD_KEY
    about_window = re.search(r"context[ _](?:length|window)|prompt is too long", text)
    if re.search(_RATE, text) or (status == 429 and not about_window):
        return _rate_fault(text)
    return None


def _rate_fault(text: str) -> Fault:
    sizes = re.search(r"limit:? (\d{1,12})\b.{0,40}requested:? ~?(\d{1,12})", text)
    if sizes and int(sizes[2]) > int(sizes[1]):
        return Fault.ABOVE_RATE_LIMIT
    # Advice on upgrading may name a daily figure, where the limit that was hit is a minute's.
    daily = re.search(_A_DAY_OR_MORE, text) and not re.search(_A_MINUTE, text)
    if daily or re.search(r"quotaid: \S*perday|\blimit: 0\b", text):
        return Fault.ALLOWANCE_USED
    return Fault.RATE_LIMIT


def _size_fault(status: int, text: str) -> Fault | None:
    about_image = re.search(_IMAGE, text) and not re.search(f"{_NO_MODEL}|tool.call", text)
    unreadable = re.search(r"support|invalid|decode|process|missing data", text)
    blamed = status in (400, 415, 422) or (unreadable and status != 413)
    if about_image and blamed and not re.search(r"\btokens\b|context", text):
        return Fault.BAD_IMAGE
    if re.search(r"deadline exceeded|context cancel|timed? ?out", text):
        return None
    if overflow.blames_output_limit(text):
        return Fault.OUTPUT_LIMIT
    if overflow.is_byte_limit(text):
        return Fault.BYTE_LIMIT
    if overflow.is_overflow(text):
        return Fault.OVERFLOW
    return Fault.BYTE_LIMIT if status == 413 else None


def _by_status(status: int, text: str) -> Fault:
    if re.search(_FILTERED, text, re.MULTILINE):
        return Fault.FILTERED
    if re.search(_NO_TOOLS, text):
        return Fault.NO_TOOLS
    if status == 404 or (status == 400 and re.search(_NO_MODEL, text)):
        return Fault.NOT_FOUND
    # llama.cpp answers 500 when a model's template refuses the messages.
    if status in (400, 422) or "roles must alternate" in text:
        return Fault.INVALID
    if status >= 500:
        return Fault.NO_MEMORY if re.search(_NO_MEMORY, text) else Fault.SERVER_FAILED
    return Fault.PROXY_LOGIN if status == 407 else Fault.REJECTED


def _wait_s(headers: Mapping[str, str], text: str, now_s: float) -> float | None:
    """How long the server asks us to wait, by its headers or else by its words."""
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"[0-9]{1,10}(\.[0-9]+)?", value):
            return float(value) * unit_s
        if (date := parsedate_tz(value)) and 1970 < date[0] < 3000:
            return max(0.0, mktime_tz(date) - now_s)
    lead = "again in|retry in|retry after|wait|retrydelay:"
    if asked := re.search(rf"(?:{lead}) ({DURATION})", text):
        return duration_s(asked[1])
    stated = re.search(r"^resets_(?:in_seconds|at): (.+)", text, re.MULTILINE)
    at_s = stated and moment_s(stated[1], now_s)
    return max(0.0, at_s - now_s) if at_s else None


def _until_renewed_s(headers: Mapping[str, str], text: str, now_s: float) -> float | None:
    """The time until each spent rate limit is renewed. OpenRouter puts its headers in the body."""
    quoted = dict(re.findall(r"^(x-ratelimit-\w+): (.+)", text, re.MULTILINE))
    gauges = rate_limits({**quoted, **headers}, now_s)
    waits_s = [g.resets_at_s - now_s for g in gauges if g.resets_at_s and not g.left]
    return max((wait_s for wait_s in waits_s if wait_s > 0), default=None)
