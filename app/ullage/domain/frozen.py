"""The base of every value that is stored or validated."""

import re

from pydantic import BaseModel, ConfigDict, ValidationError


class Frozen(BaseModel):
    """An immutable model. Its validator is built on first use, which keeps start-up short."""

    model_config = ConfigDict(frozen=True, defer_build=True)


def first_problem(error: ValidationError) -> tuple[tuple[str, ...], str]:
    """Return the keys of the first invalid value, and words that can follow that value's name."""
    first = error.errors()[0]
    problem = re.sub(r"^(Input|String|Value error,) ", "", first["msg"])
    return tuple(map(str, first["loc"])), "is missing" if first["type"] == "missing" else problem
