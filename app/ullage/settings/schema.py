"""What config.toml may hold. The model tables use Grok Build's keys, so they can be pasted in."""

import shlex
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    model_validator,
)
from pydantic import PositiveFloat as Positive
from pydantic import PositiveInt as Count

from ullage.domain.frozen import Frozen
from ullage.domain.modes import Mode
from ullage.domain.window import SPECULATION_PERCENT, TOLERANCE_PERCENT

Backend = Literal["chat_completions", "responses", "messages", "ollama"]


def _web_address(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("should start with https:// or http://, and name a host")
    if parts.query:
        raise ValueError("should have no ?query: put that in query_params")
    try:
        _ = parts.port
    except ValueError:
        raise ValueError("should have a number up to 65535 as its port") from None
    return text.strip().rstrip("/")


Url = Annotated[str, AfterValidator(_web_address)]
Percent = Annotated[int, Field(ge=1, le=100)]


class Table(Frozen):
    """A TOML table. Unknown keys are kept aside, so that each can be pointed out."""

    model_config = ConfigDict(
        extra="allow", strict=True, allow_inf_nan=False, protected_namespaces=()
    )


class Price(Table):
    """Dollars a million tokens. A missing cache price is the input price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    @property
    def for_cache_read(self) -> float:
        return self.input if self.cached_input is None else self.cached_input

    @property
    def for_cache_write(self) -> float:
        return self.input if self.cache_write is None else self.cache_write


class ProviderTable(Table):
    """How to reach a server: `[model_providers.<name>]`, shared by the models that name it."""

    base_url: Url | None = None
    api_backend: Backend | None = None
    api_key: str | None = Field(default=None, repr=False)
    env_key: str | list[str] | None = None
    key_command: str | None = None
    """A shell command that prints a short-lived key."""
    all_models: bool = False
    """Whether every model that the server lists is offered, with no table of its own."""
    extra_headers: dict[str, str] = Field(default_factory=dict, repr=False)
    env_http_headers: dict[str, str] = Field(default_factory=dict)
    query_params: dict[str, str] = Field(default_factory=dict)
    max_retries: NonNegativeInt | None = None
    inference_idle_timeout_secs: Positive | None = None
    gateway: bool = False


class ModelTable(ProviderTable):
    """`[model.<name>]`."""

    model: str | None = None
    name: str | None = None
    model_provider: str | None = None
    context_window: Count | None = None
    auto_compact_threshold_percent: Percent | None = None
    max_completion_tokens: Count | None = None
    temperature: NonNegativeFloat | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    reasoning_effort: str | None = None
    price: Price | None = None
    gguf: str | None = None
    """A model file that Ullage serves itself with llama.cpp, in place of a `base_url`."""

    def over(self, shared: ProviderTable) -> Self:
        """This table, with what it leaves out taken from its provider's."""
        inherited = shared.model_fields_set & set(ProviderTable.model_fields)
        missing = inherited - self.model_fields_set
        return self.model_copy(update={key: getattr(shared, key) for key in missing})


class ModelsTable(Table):
    default: str | None = None


class EndpointsTable(Table):
    models_base_url: Url | None = None


class PermissionsTable(Table):
    mode: Annotated[Mode, Field(strict=False)] = Mode.AUTO
    allow_env: list[str] = Field(default_factory=list)
    """Variables that look secret, but whose values the model may see."""
    deny_env: list[str] = Field(default_factory=list)
    """Shell patterns for the variables that commands don't get."""


class ContextTable(Table):
    folding: bool = True
    speculation: bool = True
    speculation_percent: Annotated[int, Field(ge=40, le=90)] = SPECULATION_PERCENT
    speculation_tolerance_percent: Annotated[int, Field(ge=1, le=20)] = TOLERANCE_PERCENT
    memory: bool = True
    check_edits: bool = True
    """Whether language servers tell the model of the errors that its edits introduce."""
    sub_agent_model: str | None = None
    """A cheaper model, which the model may choose for a sub-agent."""
    summary_model: str | None = None
    summary_piece_bytes: Annotated[int, Field(ge=1_000)] = 120_000
    summary_piece_limit_bytes: Annotated[int, Field(ge=1_000, le=360_000)] = 300_000

    @model_validator(mode="after")
    def _piece_within_limit(self) -> Self:
        is_set = "summary_piece_bytes" in self.model_fields_set
        if is_set and self.summary_piece_bytes > self.summary_piece_limit_bytes:
            raise ValueError(
                "should have a summary_piece_bytes of at most summary_piece_limit_bytes, "
                f"which is {self.summary_piece_limit_bytes:,}"
            )
        return self

    @property
    def piece_bytes(self) -> int:
        return min(self.summary_piece_bytes, self.summary_piece_limit_bytes)


class BudgetTable(Table):
    """Tokens are input that was not read from a cache, plus output. Costs are in dollars."""

    token_budget: NonNegativeInt | None = None
    token_budget_per_user: NonNegativeInt | None = None
    token_budget_per_user_7d: NonNegativeInt | None = None
    cost_budget: NonNegativeFloat | None = None
    cost_budget_per_user: NonNegativeFloat | None = None
    cost_budget_per_user_7d: NonNegativeFloat | None = None
    token_budget_per_team: Count | None = None
    """The team's daily limit, for a gateway that reports a team's use but no limit."""
    usage_warning_threshold: Annotated[float, Field(gt=0, le=1)] = 0.8
    daily_cost_notice: NonNegativeFloat = 10.0
    """The daily cost in dollars at which a notice is shown. 0 switches it off."""
    auto_resume: bool = False
    """Whether a paused turn resumes by itself when a provider's quota is renewed."""


class TelemetryTable(Table):
    otlp_endpoint: Url | None = None


def _command(text: str) -> str:
    if "{path}" not in text:
        raise ValueError("should say where the file goes with {path}, as in code -g {path}:{line}")
    return text.strip()


class AppearanceTable(Table):
    theme: Literal["system", "light", "dark"] = "system"
    font_size: Annotated[int, Field(ge=10, le=20)] = 13
    """The text size of buttons and lists, in pixels. All other text scales with it."""
    editor: Annotated[str, AfterValidator(_command)] | None = None
    """The command that opens `{path}` at `{line}`."""


def _program(text: str) -> str:
    if not shlex.split(text):
        raise ValueError("should name a program")
    return text


class VoiceTable(Table):
    model: str = "small"
    """A Whisper model on offer, or the path of a ggml file."""
    language: Annotated[str, Field(pattern="^(auto|[a-z]{2,3})$")] = "auto"
    speak_command: Annotated[str, AfterValidator(_program)] | None = None
    """A command that says what it reads from its input, in place of the system's voice."""
    provider: str | None = None
    """A preset or a `[model_providers]` table that recognises speech, in place of `model`."""
    provider_model: str = "whisper-1"
    price_per_minute: NonNegativeFloat | None = None


class McpServerTable(Table):
    """`[mcp_servers.<name>]`, with the keys of Grok Build and of Codex."""

    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    env_vars: list[str] = Field(default_factory=list)
    cwd: str | None = None
    url: str | None = None
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    http_headers: dict[str, str] = Field(default_factory=dict, repr=False)
    env_http_headers: dict[str, str] = Field(default_factory=dict)
    bearer_token_env_var: str | None = None
    enabled: bool = True
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = Field(default_factory=list)
    startup_timeout_sec: Positive = 30
    tool_timeout_sec: Positive = 600


def _extension(text: str) -> str:
    return "." + text.lstrip("*.").lower()


class LanguageServerTable(Table):
    """`[language_servers.<name>]`. For a built-in server, only the keys that are set change."""

    command: Annotated[list[str], Field(min_length=1)] | None = None
    extensions: list[Annotated[str, AfterValidator(_extension)]] | None = None
    root_markers: list[str] | None = None
    env: dict[str, str] | None = Field(default=None, repr=False)
    initialization_options: dict[str, JsonValue] | None = None
    idle_timeout_sec: Annotated[float, Field(gt=0, le=86_400)] | None = None
    enabled: bool | None = None


class Config(Table):
    models: ModelsTable = Field(default_factory=ModelsTable)
    model: dict[str, ModelTable] = Field(default_factory=dict)
    model_providers: dict[str, ProviderTable] = Field(default_factory=dict)
    endpoints: EndpointsTable = Field(default_factory=EndpointsTable)
    mcp_servers: dict[str, McpServerTable] = Field(default_factory=dict)
    language_servers: dict[str, LanguageServerTable] = Field(default_factory=dict)
    hooks: dict[str, object] = Field(default_factory=dict, repr=False)
    """These are checked when they are read as hooks, as those of other agents' files are."""
    permissions: PermissionsTable = Field(default_factory=PermissionsTable)
    context: ContextTable = Field(default_factory=ContextTable)
    budget: BudgetTable = Field(default_factory=BudgetTable)
    telemetry: TelemetryTable = Field(default_factory=TelemetryTable)
    appearance: AppearanceTable = Field(default_factory=AppearanceTable)
    voice: VoiceTable = Field(default_factory=VoiceTable)
