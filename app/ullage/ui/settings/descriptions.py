"""Each setting that a person would change: its key, its words and its control."""

from collections.abc import Callable, Sequence

from ullage.agent.api import Agent
from ullage.domain.effort import effort_name
from ullage.domain.errors import UllageError
from ullage.domain.modes import MODES
from ullage.settings.autostart import set_start_at_login, starts_at_login
from ullage.ui.file_opening import detected_editor
from ullage.ui.settings.controls import (
    COUNT,
    DECIMAL,
    DOLLARS,
    NAMES,
    PERCENT,
    SHARE,
    TEXT,
    Choice,
    Control,
    Notation,
    Prices,
    Switch,
    TextEntry,
    Toggle,
)
from ullage.ui.settings.form import Groups, Setting, SettingRow
from ullage.ui.theme.tokens import BODY_PX, FONT_SIZES_PX
from ullage.ui.usage.budget_sheet import PERIODS

THEMES = {"system": "As the system", "light": "Light", "dark": "Dark"}
MODE_NAMES = {mode: name for mode, (name, _) in MODES.items()}
_SIZES = {px: f"{px} px" + " (usual)" * (px == BODY_PX) for px in FONT_SIZES_PX}
_BACKENDS = {
    None: "Automatic",
    "chat_completions": "Chat Completions",
    "responses": "Responses",
    "messages": "Messages",
    "ollama": "Ollama",
}


def _entry(notation: Notation, when_empty: str) -> Callable[[Agent], Control]:
    return lambda _: TextEntry(notation, when_empty)


def _model(when_none: str) -> Callable[[Agent], Control]:
    return lambda agent: Choice(
        lambda: {None: when_none} | {model.id: model.name for model in agent.catalog.models()}
    )


def _toggle(_: Agent) -> Control:
    return Toggle()


def login_row() -> SettingRow:
    """Make the Start at login row. The desktop stores that setting, and config.toml does not."""

    def flip(is_on: bool) -> None:
        try:
            set_start_at_login(is_on)
        except UllageError as error:
            line.show_error(error.message)
            switch.setChecked(not is_on)
        else:
            line.show_error("")

    switch = Switch("Start at login")
    switch.setChecked(starts_at_login())
    switch.clicked.connect(flip)
    line = SettingRow(switch.text(), "In the tray, if the desktop has one.", switch)
    return line


GENERAL: Groups = {
    "Appearance": [
        Setting("appearance.theme", "Theme", "", lambda _: Choice(THEMES)),
        Setting("appearance.font_size", "Font size", "", lambda _: Choice(_SIZES)),
    ],
    "This computer": [
        login_row,
        Setting(
            "appearance.editor",
            "Editor",
            "The command that opens {path} at {line}.",
            lambda _: TextEntry(TEXT, detected_editor() or "code --goto {path}:{line}"),
        ),
        Setting(
            "telemetry.otlp_endpoint",
            "Telemetry collector",
            "Your own OTLP address. It gets figures, and no text.",
            _entry(TEXT, "Nothing is sent"),
        ),
    ],
}

DEFAULT_MODEL: Groups = {
    "": [
        Setting(
            "models.default", "Default model", "For new conversations.", _model("The first one")
        )
    ]
}

_MODEL: Groups = {
    "Replies": [
        Setting(
            "max_completion_tokens",
            "Output limit",
            "The most tokens in one reply.",
            _entry(COUNT, "Automatic"),
        ),
        Setting("temperature", "Temperature", "", _entry(DECIMAL, "Automatic")),
    ],
    "Context": [
        Setting(
            "context_window",
            "Context window",
            "In tokens. Left empty, Ullage finds it out.",
            _entry(COUNT, "Automatic"),
        ),
        Setting(
            "auto_compact_threshold_percent",
            "Summarise at",
            "How full the window may get before its oldest part is summarised.",
            _entry(PERCENT, "Automatic"),
        ),
    ],
    "Cost": [
        Setting(
            "price",
            "Price",
            "Dollars a million tokens. Left empty, the published price is used.",
            lambda _: Prices(),
        )
    ],
    "Connection": [
        Setting("name", "Name", "As it is shown in Ullage.", _entry(TEXT, "Automatic")),
        Setting("model", "Model id", "As its provider knows it.", _entry(TEXT, "Automatic")),
        Setting("base_url", "Address", "", _entry(TEXT, "The provider's")),
        Setting("api_backend", "Protocol", "", lambda _: Choice(_BACKENDS)),
        Setting(
            "inference_idle_timeout_secs",
            "Time limit",
            "How many seconds the server may stay silent.",
            _entry(DECIMAL, "Automatic"),
        ),
    ],
}


def model_settings(efforts: Sequence[str]) -> Groups:
    """The settings of a model that takes these efforts."""
    names = {None: "The model's own"} | {effort: effort_name(effort) for effort in efforts}
    about = "For conversations that choose none. More is slower, and costs more."
    effort = Setting("reasoning_effort", "Reasoning effort", about, lambda _: Choice(names))
    return {**_MODEL, "Replies": [effort, *_MODEL["Replies"]]} if efforts else _MODEL


BUDGETS: Groups = {
    "Cost": [
        Setting(f"budget.cost_budget{end}", f"Dollars {period}", "", _entry(DOLLARS, "No limit"))
        for period, end in PERIODS.items()
    ],
    "Tokens": [
        Setting(f"budget.token_budget{end}", f"Tokens {period}", "", _entry(COUNT, "No limit"))
        for period, end in PERIODS.items()
    ],
    "Warnings": [
        Setting(
            "budget.usage_warning_threshold",
            "Warn near a limit",
            "When this much of it is used.",
            _entry(SHARE, ""),
        ),
        Setting(
            "budget.daily_cost_notice",
            "Warn each day at",
            "Work goes on. $0 switches this off.",
            _entry(DOLLARS, ""),
        ),
        Setting(
            "budget.auto_resume", "Resume by itself", "When a provider's quota is renewed.", _toggle
        ),
    ],
}

PERMISSIONS: Groups = {
    "": [
        Setting(
            "permissions.mode",
            "Default mode",
            "For new conversations. Full access never asks, and has no sandbox.",
            lambda _: Choice(MODE_NAMES),
        ),
        Setting(
            "permissions.allow_env",
            "Variables that the model may see",
            "The values of others that look like secrets are masked.",
            _entry(NAMES, "None"),
        ),
        Setting(
            "permissions.deny_env",
            "Variables kept from commands",
            "Names, or patterns such as AWS_*. Providers' keys always are.",
            _entry(NAMES, "None"),
        ),
    ]
}

CONTEXT: Groups = {
    "": [
        Setting(
            "context.folding",
            "Fold old tool calls",
            "Makes room without a summary. The model can still look them up.",
            _toggle,
        ),
        Setting(
            "context.memory",
            "Remember facts about projects",
            "They are noted as you work, and given to later conversations.",
            _toggle,
        ),
        Setting(
            "context.check_edits",
            "Tell the model of errors after an edit",
            "Uses the language servers that you or the project have installed.",
            _toggle,
        ),
        Setting(
            "context.sub_agent_model",
            "Model for sub-agents",
            "A cheaper one, which the model may choose for them.",
            _model("The conversation's"),
        ),
    ],
    "Summaries": [
        Setting(
            "context.speculation",
            "Summarise in the background",
            "So that a summary is ready when the window fills.",
            _toggle,
        ),
        Setting(
            "context.speculation_percent",
            "Start summarising at",
            "How full the window is by then, in percent.",
            _entry(PERCENT, ""),
        ),
        Setting(
            "context.speculation_tolerance_percent",
            "Summary margin",
            "A summary leaves the window at least this many points under that.",
            _entry(COUNT, ""),
        ),
        Setting("context.summary_model", "Summary model", "", _model("The conversation's")),
        Setting(
            "context.summary_piece_bytes",
            "Piece size",
            "The most bytes of history in one request for a summary.",
            _entry(COUNT, ""),
        ),
    ],
}
