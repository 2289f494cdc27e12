"""Expected failures, and how they are worded for the model and the user."""

import errno
import sys

from ullage_daemon.protocol.secrets import MASK

MASK_REFUSAL = (
    f"{MASK} stands for a secret that is hidden from you, so writing it would destroy the real "
    "value. Use edit_file on the text around it."
)


class RefusedError(Exception):
    """A request that can't be carried out. The message says why, and what to do instead."""


_ADVICE = {
    errno.ENOENT: "does not exist. To find a file, use ripgrep with a glob and no pattern",
    errno.ELOOP: "is a loop of symbolic links, and leads to no file",
    errno.ENOTDIR: "can't exist, because a part of that path is a file and not a folder",
    errno.ENOSPC: "was not changed, because the disk is full. Free some space and try again",
}
if sys.platform == "win32":
    _ADVICE[errno.EACCES] = "is locked by another program, or you have no permission to use it"
    _ADVICE[errno.EINVAL] = "is not a name that Windows allows: it can't hold any of <>\"|?*"


def explain(error: OSError, path: str | None) -> str:
    """Word an OSError for the model. `path` is as the request gave it, or None for a command."""
    if path is None:
        return f"The command could not start: {error}."
    advice = _ADVICE.get(error.errno or 0)
    return f"{path} {advice}." if advice else f"{path}: {error.strerror or error}."
