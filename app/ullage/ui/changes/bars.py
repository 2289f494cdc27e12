"""The strips above and below the review: what is reviewed and how, and what has just been done."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFrame, QMenu

from ullage.agent.api import Scope
from ullage.domain.events import Reverted
from ullage.domain.text import shorten
from ullage.ui.theme.tokens import XS, M, S
from ullage.ui.view_state import view_state
from ullage.ui.widgets import Button, ElidedLabel, Label, row

# Any earlier one can be opened from the transcript.
_LISTED_TURNS = 50
_LISTED_REVERTS, _REVERT_CHARS = 50, 80
_SPLIT = "changes/side_by_side"


class TopBar(QFrame):
    scope_chosen = Signal(object)
    bring_back_wanted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("changes_bar")
        self._scopes: list[Scope] = []
        self._picker = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._picker.setAccessibleName("Changes of")
        self._picker.activated.connect(lambda at: self.scope_chosen.emit(self._scopes[at]))
        self.totals = ElidedLabel(kind="muted")
        self._reverts: Sequence[Reverted] = []
        self._bring_back = _tool("Bring back something that you reverted", "redo")
        self._bring_back.clicked.connect(self._list_reverts)
        self._bring_back.hide()
        self.split = _tool("Side by side", "side-by-side")
        self.widen = _tool("Fill the window", "widen")
        self.commit, self.leave = Button("Commit…"), _tool("Close the changes", "close")
        self.split.setCheckable(True)
        self.widen.setCheckable(True)
        self.split.setChecked(bool(view_state().value(_SPLIT, False, bool)))
        self.split.toggled.connect(lambda is_split: view_state().setValue(_SPLIT, is_split))
        tools = self._bring_back, self.split, self.widen, self.commit, self.leave
        self.setLayout(layout := row(self._picker, self.totals, None, *tools, spacing=XS))
        layout.setContentsMargins(XS, 0, S, 0)
        self.setFixedHeight(48)

    def offer(self, turns: Sequence[int], current: Scope) -> None:
        scopes: list[Scope] = [None, "last", *reversed(turns[-_LISTED_TURNS:])]
        scopes += [current] * (current not in scopes)
        if scopes != self._scopes:
            self._scopes = scopes
            names: dict[Scope, str] = {None: "All turns", "last": "Last turn"}
            self._picker.clear()
            self._picker.addItems([names.get(scope, f"Turn {scope}") for scope in scopes])
        self._picker.setCurrentIndex(scopes.index(current))

    def offer_reverts(self, reverts: Sequence[Reverted]) -> None:
        self._reverts = reverts[:_LISTED_REVERTS]
        self._bring_back.setVisible(bool(reverts))

    def _list_reverts(self) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for each in self._reverts:
            text = f"Bring back {shorten(each.what, _REVERT_CHARS)}".replace("&", "&&")
            menu.addAction(text, partial(self.bring_back_wanted.emit, each))
        menu.popup(self._bring_back.mapToGlobal(self._bring_back.rect().bottomLeft()))


class NoticeBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("changes_notice")
        self._text, self._button = Label(wrap=True), Button(kind="quiet")
        self._act: Callable[[], object] = lambda: None
        self._button.clicked.connect(self.hide)
        self._button.clicked.connect(lambda: self._act())
        dismiss = _tool("Dismiss", "close")
        dismiss.clicked.connect(self.hide)
        self.setLayout(layout := row(self._text, self._button, dismiss, spacing=XS))
        layout.setStretch(0, 1)
        layout.setContentsMargins(M, XS, S, XS)
        self.hide()

    def tell(self, text: str, action: str = "", act: Callable[[], object] = lambda: None) -> None:
        self._text.setText(text)
        self._button.present(action)
        self._button.setVisible(bool(action))
        self._act = act
        self.show()


def _tool(name: str, icon: str) -> Button:
    button = Button(kind="quiet", icon=icon)
    button.setAccessibleName(name)
    button.setToolTip(name)
    return button
