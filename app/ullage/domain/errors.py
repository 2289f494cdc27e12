"""The foreseen failures, whose messages are shown unchanged to the user or to the model."""


class UllageError(Exception):
    """A foreseen failure. `message` says what happened, why, and what to do next.

    `code` is stable, for scripts. `detail` holds another program's own words, if there are any.
    """

    def __init__(self, code: str, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.detail = detail


class SetupError(UllageError):
    """A mistake in the arguments or the configuration, which trying again will not mend."""


class ToolError(Exception):
    """A tool call can't be carried out. The message is its result, for the model."""
