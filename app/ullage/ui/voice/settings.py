"""The Voice section of Settings."""

from ullage.agent.api import Agent
from ullage.settings.programs import size_label
from ullage.ui.settings.controls import DECIMAL, TEXT, Choice, Control, TextEntry
from ullage.ui.settings.form import Groups, Setting
from ullage.voice.models import speech_models


def _models(agent: Agent) -> Control:
    def names() -> dict[object, str]:
        offered = {k: f"{m.name}, {size_label(m.size_bytes)}" for k, m in speech_models().items()}
        own = agent.config.voice.model
        return dict([*offered.items(), (own, offered.get(own, "Your own file"))])

    return Choice(names)


VOICE: Groups = {
    "": [
        Setting("voice.model", "Speech model", "Larger is more accurate, and slower.", _models),
        Setting(
            "voice.language",
            "Spoken language",
            "A code such as en or de. Naming it is quicker and surer than auto.",
            lambda _: TextEntry(TEXT, "auto"),
        ),
        Setting(
            "voice.speak_command",
            "Speaking command",
            "A program that says the text that it reads from its input.",
            lambda _: TextEntry(TEXT, "The system's voice"),
        ),
    ],
    "Recognise with a provider": [
        Setting(
            "voice.provider",
            "Transcription provider",
            "Such as openai or groq. Your speech is then sent there.",
            lambda _: TextEntry(TEXT, "None: this computer"),
        ),
        Setting("voice.provider_model", "Transcription model", "", lambda _: TextEntry(TEXT, "")),
        Setting(
            "voice.price_per_minute",
            "Dollars a minute",
            "With a price, it counts against your cost budgets.",
            lambda _: TextEntry(DECIMAL, "Unknown"),
        ),
    ],
}
