"""The entry point. Imports only what the chosen front end needs."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ullage.cli import arguments
from ullage.cli.status import ExitStatus


def main(argv: Sequence[str] | None = None) -> int:
    request = arguments.parse(sys.argv[1:] if argv is None else argv)
    if isinstance(request, arguments.OpenWindow):
        return _open_window(request)

    from ullage.cli.run import load_command, run_headless
    from ullage.settings import logs

    logs.start("command")
    try:
        with _without_collecting():
            command = load_command(request)
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED
    return run_headless(command)


def _open_window(request: arguments.OpenWindow) -> int:
    from ullage.ui.app import run

    try:
        return run(request.options, _without_collecting, in_background=request.in_background)
    except Exception as error:  # noqa: BLE001 - it is logged and shown
        from ullage.ui.help.crash_dialog import show_crash_dialog

        show_crash_dialog(error)
        return 1


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Imports make a great many objects and no garbage, so collecting during them is time lost."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
