"""What the model must go on seeing through every compaction: its plan, rules and skills."""

from ullage.domain.events import Entry, TurnStart
from ullage.domain.messages import Note, ToolResult
from ullage.domain.rewrites import Compaction, KeptMessage

PLAN = "plan"
"""This is the plan tool's name, and the topic of its latest result."""

SKILL = "skill:"
"""This prefix and a skill's name make the topic of a skill in use."""

SKILL_HEADING = "[Skill "
"""A result that loads a skill starts with this, the skill's name and a full stop."""

# A skill's work goes on while the user answers its questions, or says to go on after a pause.
SKILL_TURNS = 3


class PersistentNotes:
    """The latest note on each topic."""

    def __init__(self) -> None:
        self.notes: dict[str, KeptMessage] = {}

    def text(self, topic: str) -> str:
        return self.notes[topic].message.text if topic in self.notes else ""

    def texts(self, prefix: str) -> dict[str, str]:
        """Return the texts whose topic has this prefix, by the rest of the topic, oldest first."""
        notes = sorted(self.notes.items(), key=lambda item: item[1].seq)
        return {t.removeprefix(prefix): k.message.text for t, k in notes if t.startswith(prefix)}

    def apply(self, entry: Entry) -> None:
        match entry.event:
            case Note(topic=str(topic)) as note:
                self.notes[topic] = KeptMessage(seq=entry.seq, turn=entry.turn, message=note)
            case ToolResult(is_error=False) as result if subject := _topic_of(result):
                note = Note(text=result.text, topic=subject)
                self.notes[subject] = KeptMessage(seq=entry.seq, turn=entry.turn, message=note)
            case TurnStart():
                self.notes = {
                    topic: kept
                    for topic, kept in self.notes.items()
                    if not topic.startswith(SKILL) or entry.turn < kept.turn + SKILL_TURNS
                }
            case Compaction() as compaction:  # After a restart, its span is not read again.
                for kept in compaction.kept:
                    if isinstance(kept.message, Note) and kept.message.topic:
                        self.notes.setdefault(kept.message.topic, kept)


def _topic_of(result: ToolResult) -> str | None:
    if result.name == "skill" and result.text.startswith(SKILL_HEADING):
        return SKILL + result.text.removeprefix(SKILL_HEADING).partition(". ")[0]
    return PLAN if result.name == PLAN else None
