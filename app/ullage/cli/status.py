"""Exit statuses."""

from enum import IntEnum

from ullage.domain.errors import SetupError, UllageError


class ExitStatus(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_SETUP = 2
    BUDGET = 3
    INTERRUPTED = 130

    @classmethod
    def of_error(cls, error: UllageError) -> "ExitStatus":
        if status := {"cancelled": cls.INTERRUPTED, "budget": cls.BUDGET}.get(error.code):
            return status
        return cls.BAD_SETUP if isinstance(error, SetupError) else cls.FAILED
