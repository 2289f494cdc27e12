"""The rules that real providers hold a request to. Each check raises `RefusalError`."""

import base64
import binascii
import hashlib
import json
import re

_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_MODELS_IDS = {
    "K2": re.compile(r"functions\.\w+:\d+"),
    "litellm-gemini": re.compile(r"\w+__thought__[\w+/]+=*"),
}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_SIGNATURES = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}


class RefusalError(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise RefusalError(complaint)


class Calls:
    """Every call has a sound id and is answered exactly once, before anything else is said."""

    def __init__(self, ids=_ID):
        self.ids = ids
        self.seen, self.waiting = set(), set()

    def made(self, call_id, name, arguments):
        require(self.ids.fullmatch(call_id), f"invalid tool call id {call_id!r}")
        require(call_id not in self.seen, f"tool call ids must be unique: {call_id}")
        require(_NAME.fullmatch(name), f"invalid tool name {name!r}")
        require(isinstance(arguments, dict), f"the arguments of {call_id} are not a JSON object")
        self.seen.add(call_id)
        self.waiting.add(call_id)

    def answered(self, call_id):
        require(call_id in self.waiting, f"the tool result {call_id!r} answers no call")
        self.waiting.remove(call_id)

    def settled(self):
        require(not self.waiting, f"tool calls have no result: {sorted(self.waiting)}")


def _parsed(arguments):
    try:
        return json.loads(arguments, parse_constant=int)
    except ValueError:
        return None


def _image(data, media_type=None):
    require(len(data) <= 5 * 2**20, "image exceeds 5 MB maximum")
    try:
        decoded = base64.b64decode(data, validate=True)
    except binascii.Error:
        raise RefusalError("invalid base64 in an image") from None
    found = next((kind for kind, start in _SIGNATURES.items() if decoded.startswith(start)), None)
    require(found and media_type in (None, found), f"the image is not of type {media_type}")
    sides = (int.from_bytes(decoded[at : at + 4]) for at in (16, 20))
    require(decoded[12:16] != b"IHDR" or max(sides) <= 8000, "an image's side is over 8000 pixels")


def _data_url(url):
    found = re.fullmatch(r"data:([^;]+);base64,(.*)", url)
    require(found, "invalid image URL")
    _image(found[2], found[1])


def _parts(content):
    return content if isinstance(content, list) else ()


def _chat_content(message):
    for part in _parts(message.get("content")):
        if part["type"] == "thinking":
            require(message["role"] == "assistant", "only a reply may hold thinking")
        elif part["type"] != "text":
            require(part["type"] == "image_url", f"unknown kind of content {part['type']}")
            require(message["role"] == "user", "only a user's message may hold an image")
            _data_url(part["image_url"]["url"])


def _responses_content(content):
    for part in _parts(content):
        if part["type"] != "input_text":
            require(part["type"] == "input_image", f"unknown kind of content {part['type']}")
            _data_url(part["image_url"])


def _image_blocks(blocks):
    for source in (block["source"] for block in _parts(blocks) if block["type"] == "image"):
        require(source["type"] == "base64", "invalid image source")
        _image(source["data"], source["media_type"])


def _replies_with_calls(body):
    """What each family of models wants back, once the conversation has a tool call."""
    replies = [message for message in body["messages"] if message["role"] == "assistant"]
    made = [reply["tool_calls"] for reply in replies if reply.get("tool_calls")]
    if made and body["model"].startswith("deepseek-"):
        complaint = "The `reasoning_content` in the thinking mode must be passed back to the API."
        require(all(reply.get("reasoning_content") for reply in replies), complaint)
    for calls in made:
        if body["model"].startswith("gemini-"):
            require("extra_content" in calls[0], "Function call is missing a thought_signature.")
        if body["model"].startswith("mistral-"):
            is_short = all(re.fullmatch("[A-Za-z0-9]{9}", call["id"]) for call in calls)
            require(is_short, "Tool call id must be a-z, A-Z, 0-9, with a length of 9.")


def chat_completions(body):
    _replies_with_calls(body)
    calls = Calls(next((ids for name, ids in _MODELS_IDS.items() if name in body["model"]), _ID))
    for message in body["messages"]:
        _chat_content(message)
        if message["role"] == "tool":
            calls.answered(message["tool_call_id"])
            continue
        calls.settled()
        require(message.get("content") or message.get("tool_calls"), "a message is empty")
        for call in message.get("tool_calls", ()):
            function = call["function"]
            calls.made(call["id"], function["name"], _parsed(function["arguments"]))
    calls.settled()
    require(body.get("tools") != [], "tools must not be empty")
    require(body["messages"][-1]["role"] in ("user", "tool"), "the last role must be user or tool")


def responses(body):
    calls, items = Calls(), body["input"]
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
        match item.get("type", "message"):
            case "function_call":
                calls.made(item["call_id"], item["name"], _parsed(item["arguments"]))
            case "function_call_output":
                calls.answered(item["call_id"])
                _responses_content(item["output"])
            case "additional_tools":
                require(item["tools"], "tools must not be empty")
            case "reasoning":
                sealed = item.get("encrypted_content", "").startswith("sealed:")
                require(sealed, "the encrypted content could not be verified")
                require("id" in following, "reasoning was given without its following item")
            case _:
                require(item["content"], "a message is empty")
                phases = ("commentary", "final_answer") if item["role"] == "assistant" else ()
                require(item.get("phase") in (None, *phases), "invalid phase")
                if item["role"] != "assistant":
                    _responses_content(item["content"])
                    calls.settled()
    calls.settled()
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below the minimum")


def messages(body):
    require("max_tokens" in body, "max_tokens: Field required")
    calls, marks = Calls(), 0
    roles = [message["role"] for message in body["messages"]]
    require(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "roles are out of turn")
    for message, seal in zip(body["messages"], _seals(body), strict=False):
        require(message["content"], "a message is empty")
        _image_blocks(message["content"])
        for block in message["content"]:
            marks += "cache_control" in block
            match block["type"]:
                case "tool_use":
                    calls.made(block["id"], block["name"], block["input"])
                case "tool_result":
                    calls.answered(block["tool_use_id"])
                    require(block.get("content") or not block.get("is_error"), "an empty error")
                    _image_blocks(block.get("content"))
                    kinds = {part["type"] for part in _parts(block.get("content"))}
                    require(not (block.get("is_error") and "image" in kinds), "an error's image")
                case "thinking":
                    bound = block["signature"] == seal.hexdigest()
                    require(bound, "a thinking block is bound to a different conversation")
                case "text":
                    require(block["text"].strip(), "text blocks must contain non-whitespace text")
                    if message["role"] == "user":
                        calls.settled()
        if message["role"] == "user":
            calls.settled()
    marks += sum("cache_control" in block for block in body.get("system", ()))
    require(marks <= 4, "at most 4 blocks may have cache_control")


def _seals(body):
    """A digest of all that precedes each message, and last of the whole request."""
    digest = hashlib.sha256()

    def add(blocks):
        for block in blocks:
            digest.update(
                repr([pair for pair in block.items() if pair[0] != "cache_control"]).encode()
            )

    add(body.get("system", ()))
    add(body.get("tools", ()))
    for message in body["messages"]:
        yield digest
        add(block for block in message["content"] if block["type"] != "thinking")
    yield digest


def seal_of(protocol, body):
    """The signature for reasoning that follows this request."""
    if protocol != "messages":
        return hashlib.sha256(repr(body).encode()).hexdigest()
    *_, digest = _seals(body)
    return digest.hexdigest()


def ollama(body):
    waiting = []
    for message in body["messages"]:
        require(isinstance(message["content"], str), "content must be a string")
        for image in message.get("images", ()):
            _image(image)
        if message["role"] == "tool":
            require(waiting[:1] == [message["tool_name"]], "a tool result answers no call")
            waiting.pop(0)
            continue
        require(not waiting, f"tool calls have no result: {waiting}")
        require(message["content"] or message.get("tool_calls"), "a message is empty")
        for call in message.get("tool_calls", ()):
            require(isinstance(call["function"]["arguments"], dict), "arguments must be an object")
            waiting.append(call["function"]["name"])
    require(not waiting, f"tool calls have no result: {waiting}")


CHECKS = {check.__name__: check for check in (chat_completions, responses, messages, ollama)}
