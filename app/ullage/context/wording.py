"""How stored instructions, summaries and attachments are put to the model.

Changing these words changes the prefix of every stored conversation, at the cost of its cache.
"""

import json
from collections.abc import Mapping

from ullage.domain.messages import Attachment, Note, UserMessage
from ullage.domain.rewrites import Compaction, Digest, FileActivity, Instructions
from ullage.domain.text import code_block

_GAP = "\n\n"
_END = "\n</attachment>"
_SPOKEN = "[Said aloud, so perhaps misheard. Your prose is read aloud.] "

OLD_SPEECH = Note(text="Earlier speech of a voice call was put away. `recall` finds any of it.")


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


def filtered_rules_note(name: str, globs: tuple[str, ...], rules: str, topic: str) -> Note:
    if not rules:
        return Note(text=f"The rules that {name} had for some files no longer apply.", topic=topic)
    return Note(text=f"For {', '.join(globs)}, these rules come first:\n{rules}", topic=topic)


def rules_elsewhere_note(path: str, topic: str) -> Note:
    return Note(text=f"The rules for those files are in {path}. Read and follow them.", topic=topic)


def skill_elsewhere_note(name: str, topic: str) -> Note:
    advice = "Whenever its text is no longer above and you still need it, load it again."
    return Note(text=f"You are using the skill {name}. {advice}", topic=topic)


def named_files_note(texts: Mapping[str, str]) -> Note:
    def quoted(name: str, text: str) -> str:
        lines, block = len(text.splitlines()), code_block(text.removesuffix("\n"))
        return f"{name} has {lines} line{'s' * (lines != 1)}:\n{block}"

    return Note(text=_GAP.join(quoted(name, text) for name, text in texts.items()))


def summary_note(compaction: Compaction) -> Note:
    return Note(
        text=_sections(
            "Earlier events were put away, and this stands for them. `recall` finds any of them. "
            "Carry on with the user's latest request.",
            ("Summary", compaction.summary),
            ("What the user said, word for word", _listed(compaction.user_words)),
            ("Facts about the project", compaction.facts),
            ("What the tools did", activity_text(compaction.activity)),
        )
    )


def digest_note(digest: Digest) -> Note:
    return Note(
        text=_sections(
            "Your older work on the requests above was put away. `recall` finds any of it.",
            ("What the tools did", activity_text(digest.activity)),
            ("The latest that you said", _listed(digest.remarks)),
        )
    )


def _listed(texts: tuple[str, ...]) -> str:
    return "\n".join(f"- {text}" for text in texts)


def activity_text(activity: FileActivity) -> str:
    lists = {"Read": activity.read, "Changed": activity.changed, "Ran": activity.commands}
    return "\n".join(f"{verb}: {' | '.join(items)}" for verb, items in lists.items() if items)


def _sections(opening: str, *sections: tuple[str, str]) -> str:
    return "\n\n".join([opening, *(f"# {title}\n{text}" for title, text in sections if text)])


def as_sent(message: UserMessage, seq: int) -> UserMessage:
    """Put attached texts after what was typed, so that only images remain as attachments.

    `seq` is the message's id, by which the model can recall what was cut.
    """
    if message.is_spoken:
        message = message.model_copy(update={"text": _SPOKEN + message.text})
    texts = [each for each in message.attachments if not each.image]
    if not texts:
        return message
    parts, offset = [message.text], len(_typed(message))
    for attachment in texts:
        offset += len(_GAP + _start(attachment))
        parts.append(_start(attachment) + _with_cut(attachment, seq, offset) + _END)
        offset += len(attachment.text) + len(_END)
    images = tuple(each for each in message.attachments if each.image)
    return UserMessage(text=_GAP.join(filter(None, parts)), attachments=images)


def in_full(message: UserMessage) -> str:
    """Write a message with nothing cut. The offsets that the model is given count into this."""
    texts = (_start(each) + each.text + _END for each in message.attachments if not each.image)
    images = (f"[An image: {each.name}]" for each in message.attachments if each.image)
    return _GAP.join([_typed(message), *texts, *images])


def _typed(message: UserMessage) -> str:
    return f"[User]\n{message.text}"


def _start(attachment: Attachment) -> str:
    return f"<attachment name={json.dumps(attachment.name, ensure_ascii=False)}>\n"


def _with_cut(attachment: Attachment, seq: int, offset: int) -> str:
    if not attachment.is_cut:
        return attachment.text
    offset += attachment.sent_to or 0
    cut = f"[{attachment.extent}. For the rest, call recall with id={seq} and offset={offset}]"
    parts = (cut, attachment.sent_text) if attachment.sent_from else (attachment.sent_text, cut)
    return "\n".join(parts)
