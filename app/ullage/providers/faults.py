"""Each way in which a provider refuses or fails, with its code and what the user can do."""

from enum import Enum

from ullage.providers.interface import ErrorCode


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
    BLOCKED = (
        ErrorCode.USER_BLOCKED,
        "{server} has blocked this account. Contact the provider, or choose another model.",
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
