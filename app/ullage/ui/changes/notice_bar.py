"""A line that says what was just done, with a button for what usually comes next."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame

from ullage.ui.theme.tokens import XS, M, S
from ullage.ui.widgets import Button, Label, icon_button, row


class NoticeBar(QFrame):
    def __init__(self, style_name: str) -> None:
        super().__init__()
        self.setObjectName(style_name)
        self._text, self._button = Label(wrap=True), Button()
        self._act: Callable[[], object] = lambda: None
        self._button.clicked.connect(self.hide)
        self._button.clicked.connect(lambda: self._act())
        dismiss = icon_button("close", "Dismiss", self.hide)
        self.setLayout(layout := row(self._text, self._button, dismiss, spacing=XS))
        layout.setStretch(0, 1)
        layout.setContentsMargins(M, XS, S, XS)
        self.hide()

    def present(
        self, text: str, action: str = "", act: Callable[[], object] = lambda: None
    ) -> None:
        self._text.setText(text)
        self._button.present(action)
        self._button.setVisible(bool(action))
        self._act = act
        self.show()
