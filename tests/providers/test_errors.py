import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.providers.errors import classify
from ullage.providers.interface import ErrorCode

CORPUS = Path(__file__).parents[3] / "shared" / "data" / "errors.jsonl"
CODES = {
    "context_too_large": ErrorCode.CONTEXT_TOO_LARGE,
    "invalid_request": ErrorCode.INVALID_REQUEST,
    "auth_rejected": ErrorCode.AUTH_REJECTED,
    "not_found": ErrorCode.NOT_FOUND,
    "rate_limited": ErrorCode.QUOTA_EXCEEDED,
    "quota_exhausted": ErrorCode.QUOTA_EXCEEDED,
    "rejected": ErrorCode.REJECTED,
    "server_error": ErrorCode.SERVER_FAILED,
    "image_rejected": ErrorCode.IMAGE_REJECTED,
    "user_blocked": ErrorCode.USER_BLOCKED,
}
RETRIED = ("rate_limited", "server_error")


def judge(status, body, headers=None):
    text = body if isinstance(body, str) else json.dumps(body)
    return classify(status, headers or {}, text, server="example.test", now_s=1_000_000_000)


def wrapped(message):
    return json.dumps({"error": {"message": message}})


@pytest.mark.skipif(not CORPUS.exists(), reason="the collection of real errors is not here")
@pytest.mark.parametrize("gateways", [0, 1, 2])
def test_real_errors_get_their_class_and_window_through_any_gateway(gateways):
    rows = [json.loads(line) for line in CORPUS.read_text(encoding="utf-8").splitlines()]
    found, expected = {}, {}
    for row in rows:
        body = row["body"]
        for _ in range(gateways):
            body = wrapped(body)
        error = judge(row["status"], body, row["headers"])
        retried = error.retryable or error.out_of_memory  # Waiting brings no memory.
        found[row["id"]] = (error.code, error.window_tokens, retried)
        expected[row["id"]] = (CODES[row["class"]], row["window"], row["class"] in RETRIED)
        assert error.detail

    assert found == expected


@pytest.mark.parametrize("status", [200, 400, 413, 422, 500])
@pytest.mark.parametrize(
    ("message", "window", "prompt"),
    [
        ("Prompt contains 40100 tokens and 0 draft tokens, too large for model with 32768 maximum "
         "context length", 32768, 40100),
        ("Prompt has 9,214 tokens but this deployment only supports 8,192.", 8192, 9214),
        ("This model can handle 16384 tokens at most; you sent 20011", 16384, None),
        ("The conversation is longer than the model can handle.", None, None),
        ("Maximum context length is 8192 tokens. See https://example.com/rate-limits", 8192, None),
        ("Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in "
         "300,123 tokens.", 272_000, 300_123),
        ("prompt token count of 131000 exceeds the limit of 128000", 128_000, 131_000),
        ("Please reduce the length of the messages or completion. Current length is 9000 while "
         "limit is 8192", 8192, 9000),
        ("too many tokens: size limit exceeded by 900 tokens. The limit for this model is 132000 "
         "tokens.", 132_000, None),
        ("The decoder prompt (length 9001) is longer than the maximum model length of 8192.",
         8192, None),
        ("Input prompt (2664 tokens) is too long and exceeds limit of 2048", 2048, 2664),
        ("Trying to keep the first 7000 tokens when context overflows. However, the model is "
         "loaded with context length of only 4096 tokens", 4096, None),
        ("Prompt is 11543 tokens but the model context window is 4096 tokens.", 4096, 11543),
        ("Request would exceed the 121000 token context window", 121_000, None),
        ("Request body too large for this model. Max size: 8000 tokens.", 8000, None),
        ("Input length 140000 exceeds the maximum allowed input length of 131040 tokens",
         131_040, 140_000),
        ("Requested tokens (5000) exceed context window of 4096", 4096, None),
        ("Requested token count exceeds the model's maximum context length of 32768 tokens. You "
         "requested a total of 40000 tokens: 36000 tokens from the input messages and 4000 tokens "
         "for the completion.", 32768, 36000),
        ("'max_tokens' is too large: 8000. This model's maximum context length is 16384 tokens and "
         "your request has 9000 input tokens (8000 > 16384 - 9000).", 16384, 9000),
        ("You passed 31000 input tokens and requested 2000 output tokens. However, the model's "
         "context length is only 32768 tokens", 32768, 31000),
        ("The prompt is too long: 70000, model maximum context length: 65535", 65535, 70000),
        ("Your input is over the model's 128k context window", 128_000, None),
        ("The input token count is 1100000 but model only supports up to 1048576.",
         1_048_576, None),
        ("Request has 50000 tokens, but this deployment accepts at most 32000.", 32000, None),
        ("The model's context is limited to 16000 tokens; yours has 17000.", 16000, None),
        ("The input and maximum output tokens (26000) exceeded this model context window limit "
         "(24000).", 24000, None),
        ("invalid params, context window exceeds limit (2013)", None, None),
        ("Number of input tokens exceeds maximum length.", None, None),
        ("The total length of all messages is too long.", None, None),
        ("the input length exceeds the context length", None, None),
        ("Context size has been exceeded.", None, None),
        ("Prompt too long", None, None),
        ("请求超出模型上下文限制", None, None),
    ],
)  # fmt: skip
def test_an_overflow_is_known_by_its_kind_whatever_its_status(status, message, window, prompt):
    error = judge(status, wrapped(message))

    assert (error.code, error.window_tokens) == (ErrorCode.CONTEXT_TOO_LARGE, window)
    assert prompt is None or error.prompt_tokens == prompt
    assert not error.byte_limit
    assert not error.retryable


@pytest.mark.parametrize(
    ("status", "kind", "message"),
    [
        (400, "quota_exhausted", "Your credit balance is too low to access the API."),
        (400, "invalid_request", "Unexpected token > in JSON at position 4 for model m"),
        (400, "invalid_request", "tools.0.description: input is too long, maximum 1024 characters"),
        (429, "rate_limited", "Concurrency limit reached for this key limit 5"),
        (503, "server_error", "No credits service reachable, try again"),
        (402, "quota_exhausted", "This request requires more credits, or fewer max_tokens."),
        (403, "quota_exhausted", "Your newly created team doesn't have any credits yet."),
        (400, "quota_exhausted", "Budget has been exceeded! Current cost: 10.2, Max budget: 10"),
        (429, "quota_exhausted", "Rate limit exceeded: free-models-per-day"),
        (429, "quota_exhausted", "On tokens per min (TPM): Limit 30000, Requested 41000."),
        (429, "rate_limited", "Too many tokens, please wait before trying again."),
        (429, "rate_limited", "This request exceeds the limit of 30000 tokens per minute"),
        (429, "rate_limited", "You exceeded your current quota. Please retry in 31.5s."),
        (429, "rate_limited", ""),
        (200, "rate_limited", "The upstream is temporarily rate-limited."),
        (401, "auth_rejected", ""),
        (403, "auth_rejected", "The security token included in the request is invalid."),
        (400, "auth_rejected", "API key expired. Please renew the API key."),
        (403, "user_blocked", "Your account has been suspended."),
        (401, "user_blocked", "The account associated with this key has been deactivated."),
        (403, "rejected", "Country, region, or territory not supported"),
        (400, "user_blocked", "Your organization has been disabled for violating our policies."),
        (400, "server_error", "Tool call validation failed: there is no tool 'view_image'."),
        (403, "rejected", "This model is not enabled for your key."),
        (403, "rejected", "Sorry, you have been blocked by the firewall."),
        (409, "rejected", "Conflict"),
        (400, "not_found", "The model `llama-3.2-11b-vision` does not exist."),
        (404, "not_found", "model 'llama3.2-vision' not found"),
        (404, "image_rejected", "No endpoints found that support image input"),
        (400, "image_rejected", "unknown variant `image_url`, expected `text`"),
        (400, "image_rejected", "image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes"),
        (500, "image_rejected", "image input is not supported - hint: provide the mmproj"),
        (400, "invalid_request", "Invalid 'input[3].call_id': string too long. Maximum length 64."),
        (400, "invalid_request", "Invalid 'messages': array too long. Expected at most 2048."),
        (400, "invalid_request", "Invalid 'tools': array too long. Maximum length 128, got 140."),
        (400, "invalid_request", "`max_tokens` must be greater than `thinking.budget_tokens`."),
        (400, "invalid_request", "Unsupported parameter: 'max_tokens' is not supported."),
        (400, "invalid_request", "Unexpected token < in JSON at position 0"),
        (400, "invalid_request", "gemma:2b does not support tools"),
        (500, "invalid_request", "tools param requires --jinja flag"),
        (500, "server_error", "Post http://127.0.0.1/completion: context deadline exceeded"),
        (502, "server_error", "<html><body><h1>502 Bad Gateway</h1></body></html>"),
        (503, "server_error", "Loading model"),
        (200, "server_error", "An error occurred while processing your request."),
    ],
)  # fmt: skip
def test_other_errors_are_not_mistaken_for_overflows(status, kind, message):
    error = judge(status, wrapped(message))

    assert (error.code, error.retryable) == (CODES[kind], kind in RETRIED)
    assert error.window_tokens is None
    assert not error.output_refused


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (403, {"error": {"code": "unsupported_country_region_territory"}}),
        (400, wrapped("User location is not supported for the API use.")),
        (403, wrapped("This model is not available in your region.")),
        (
            400,
            wrapped("Access is not allowed from unsupported countries, regions, or territories."),
        ),
        (403, wrapped("Your access is restricted in your country.")),
        (403, wrapped("Access from your country is not permitted.")),
        (451, ""),
    ],
)
def test_a_refused_region_is_not_a_blocked_account(status, body):
    error = judge(status, body)

    assert (error.code, error.retryable) == (ErrorCode.REJECTED, False)
    assert "region" in error.message


@pytest.mark.parametrize(
    "message",
    [
        "Do not use /v1/responses with this key.",
        "Invalid URL (POST /v1/messages)",
        "See https://example.com/use/v1/responses",
        "Try fewer messages.",
    ],
)
def test_a_protocol_that_is_only_mentioned_is_not_advice(message):
    assert judge(400, wrapped(message)).backend is None


def test_advice_on_plans_does_not_hide_an_overflow():
    error = judge(400, wrapped("Over the context window (32768). Raise your usage limit."))

    assert (error.code, error.window_tokens) == (ErrorCode.CONTEXT_TOO_LARGE, 32768)


@pytest.mark.parametrize(
    ("message", "cap"),
    [
        ("max_tokens is too large: 32000. This model supports at most 16384 completion tokens",
         16384),
        ("max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens", 8192),
        ("max_tokens is limited to 4096 for this model", 4096),
        ("max_tokens must not be higher than 8192", 8192),
        ("Requested 32000 output tokens, but the model allows 8192", 8192),
        ("Range of max_tokens should be [1, 16384]", 16384),
        ("`max_tokens` must be less than or equal to `8192`", 8192),
        ("max_tokens (32000) exceeds model's maximum output tokens (4096)", 4096),
        ("maxOutputTokens is 32000 but the supported range is from 1 (inclusive) to 8193 "
         "(exclusive)", 8192),
        ("The maximum tokens you requested exceeds the model limit of 10000. Try again with a "
         "maximum tokens value that is lower than 10000.", 10_000),
        ("Requested completion tokens (32000) exceed the limit of 8192 for this model", 8192),
        ("The output token limit must not be higher than 4096", 4096),
        ("model does not support max tokens > 16384 (2013)", 16384),
        ("maxCompletionTokens must be at most 8000", 8000),
        ("max_tokens must be below 4096", 4096),
        ("max_output_tokens is too large", None),
    ],
)  # fmt: skip
def test_a_refused_output_limit_teaches_a_cap_and_no_window(message, cap):
    error = judge(400, wrapped(message))

    assert (error.code, error.output_refused) == (ErrorCode.INVALID_REQUEST, True)
    assert (error.output_cap_tokens, error.window_tokens) == (cap, None)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (413, ""),
        (413, {"error": {"type": "request_too_large", "message": "Request exceeds the maximum"}}),
        (400, wrapped("Request payload size exceeds the limit: 20971520 bytes.")),
    ],
)
def test_a_limit_on_bytes_teaches_no_window(status, body):
    error = judge(status, body)

    assert (error.code, error.byte_limit, error.window_tokens) == (
        ErrorCode.CONTEXT_TOO_LARGE,
        True,
        None,
    )


def test_an_overflow_takes_the_lower_of_its_header_and_its_body():
    def window(header, message):
        return judge(400, wrapped(message), {"x-grok-context-window": header}).window_tokens

    assert window("8000", "Prompt too long") == 8000
    assert window("500000", "prompt is too long: 9000 tokens > 8000 maximum") == 8000
    assert window("soon", "Prompt too long") is None


def test_an_error_that_quotes_the_request_is_not_judged_by_the_quotation():
    problem = {"msg": "Field required", "input": "Why is my prompt too long? Invalid API key."}

    assert judge(422, {"detail": [problem]}).code is ErrorCode.INVALID_REQUEST


@pytest.mark.parametrize(
    ("headers", "message", "wait_s"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, "", 0.25),
        ({"retry-after": "7"}, "Try again in 1s.", 7),
        ({"retry-after": "Sun, 09 Sep 2001 01:47:10 GMT"}, "", 30),
        ({"retry-after": "Sun, 09 Sep 2001 01:00:00 GMT"}, "", 0),
        ({"retry-after": "nan"}, "", None),
        ({}, "Please try again in 1m30.5s.", 90.5),
        ({}, "Please wait 60 seconds before retrying.", 60),
    ],
)
def test_the_wait_comes_from_headers_and_then_from_words(headers, message, wait_s):
    assert judge(429, wrapped(message), headers).retry_after_s == wait_s


def test_a_server_can_forbid_a_retry_but_not_order_a_useless_one():
    assert not judge(503, "", {"x-should-retry": "false"}).retryable
    assert not judge(402, "", {"x-should-retry": "true"}).retryable


def test_the_providers_words_are_unwrapped_and_kept_apart_from_our_advice():
    raw = json.dumps({"error": {"message": "No \x1b[31mway."}})
    error = judge(400, {"error": {"message": "Provider error", "metadata": {"raw": raw}}})

    assert error.detail == "Provider error\nNo [31mway."
    assert "example.test" in error.message
    assert "config.toml" in error.message


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["error", "message", "code"]), inner)
    ),
)


@given(st.integers(200, 599), json_values.map(json.dumps) | st.text(), st.text())
def test_any_body_gets_a_short_verdict_that_can_be_stored(status, body, header):
    error = judge(status, body, {"retry-after": header, "x-grok-context-window": header})

    assert len(error.detail.encode()) <= 16_000


@pytest.mark.parametrize(
    "body", ["[" * 60_000, '{"a":' * 12_000, "9" * 60_000, "<html>" + "<" * 60_000]
)
def test_a_degenerate_body_is_still_judged(body):
    assert judge(500, body).code is ErrorCode.SERVER_FAILED
