"""The entry point. Imports only what the chosen front end needs."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from ullage.cli import arguments


def main(argv: Sequence[str] | None = None) -> int:
    request = arguments.parse(sys.argv[1:] if argv is None else argv)
    if isinstance(request, arguments.OpenWindow):
        return _open_window(request)

    from ullage.cli.run import run_headless
    from ullage.settings import logs

    logs.start("command")
    if isinstance(request, arguments.ServeEditor):
        with _without_collecting():
            from ullage.acp.server import serve_editor
        return run_headless(serve_editor(request.options))
    return run_headless(_run_command(request))


async def _run_command(request: arguments.Headless) -> int:
    from ullage.cli.run import load_command
    from ullage.executor.process import daemon_started_early

    async with daemon_started_early() if isinstance(request, arguments.Print) else nullcontext():
        with _without_collecting():
            command = load_command(request)
        return await command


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
