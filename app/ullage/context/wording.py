"""How stored instructions and summaries are put to the model.

Changing these words changes the prefix of every stored conversation, at the cost of its cache.
"""

from ullage.domain.messages import Note
from ullage.domain.rewrites import Compaction, FileActivity, Instructions


def system_text(instructions: Instructions) -> str:
    return _sections(
        instructions.system,
        ("The project's rules", instructions.rules),
        ("Skills", instructions.skills),
        ("What is remembered of this project", instructions.memory),
    )


def rules_note(rules: str) -> Note:
    change = f"have changed. These replace them:\n{rules}" if rules else "no longer apply."
    return Note(text=f"The project's rules {change}", rules=rules)


def folder_rules_note(folder: str, rules: str, topic: str) -> Note:
    if not rules:
        return Note(text=f"The rules for {folder}/ no longer apply.", topic=topic)
    return Note(
        text=f"Under {folder}/, these rules of the project come first:\n{rules}", topic=topic
    )


def rules_elsewhere_note(path: str, topic: str) -> Note:
    return Note(text=f"The rules for that folder are in {path}. Read and follow them.", topic=topic)


def skill_elsewhere_note(name: str, topic: str) -> Note:
    advice = "Whenever its text is no longer above and you still need it, load it again."
    return Note(text=f"You are using the skill {name}. {advice}", topic=topic)


def summary_note(compaction: Compaction) -> Note:
    return Note(
        text=_sections(
            "Earlier events were put away, and this stands for them. `recall` finds any of them. "
            "Carry on with the user's latest request.",
            ("Summary", compaction.summary),
            ("Facts about the project", compaction.facts),
            ("What the tools did", activity_text(compaction.activity)),
        )
    )


def activity_text(activity: FileActivity) -> str:
    lists = {"Read": activity.read, "Changed": activity.changed, "Ran": activity.commands}
    return "\n".join(f"{verb}: {' | '.join(items)}" for verb, items in lists.items() if items)


def _sections(opening: str, *sections: tuple[str, str]) -> str:
    return "\n\n".join([opening, *(f"# {title}\n{text}" for title, text in sections if text)])
