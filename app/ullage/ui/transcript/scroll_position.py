"""Remembers where each conversation was scrolled to."""

from typing import NamedTuple

from ullage.ui.view_state import view_state


class ScrollPosition(NamedTuple):
    seq: int
    row: int
    """Among the rows that show that entry."""
    y: int
    """Where that row begins, from the top of the view."""


def saved_place(conversation_id: str) -> ScrollPosition | None:
    """None if it was left at its end."""
    try:
        return ScrollPosition(*map(int, str(view_state().value(_key(conversation_id))).split()))
    except (TypeError, ValueError):
        return None


def save_place(conversation_id: str, place: ScrollPosition | None) -> None:
    if place:
        view_state().setValue(_key(conversation_id), " ".join(map(str, place)))
    else:
        view_state().remove(_key(conversation_id))


def _key(conversation_id: str) -> str:
    return f"conversations/{conversation_id}/place"
