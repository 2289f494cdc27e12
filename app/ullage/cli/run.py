"""Runs a command that needs no window, and turns how it ended into an exit status."""

import asyncio
import errno
import io
import os
import signal
import sys
from collections.abc import Coroutine
from typing import Any

from ullage.cli.arguments import (
    Conversations,
    Doctor,
    Headless,
    ListModels,
    Login,
    Print,
    Schedules,
    ShowUsage,
    Transcribe,
)
from ullage.cli.status import ExitStatus
from ullage.domain.errors import UllageError


def run_headless(command: Coroutine[Any, Any, int]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    try:
        status = asyncio.run(_until_terminated(command))
        sys.stdout.flush()
        return status
    except (KeyboardInterrupt, asyncio.CancelledError):
        return ExitStatus.INTERRUPTED
    except UllageError as error:
        sys.stderr.write(f"error: {error.message}\n")
        return ExitStatus.of_error(error)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC) or error.filename:
            raise
        if error.errno == errno.ENOSPC:  # A reader that closes its pipe has what it wanted.
            sys.stderr.write(f"error: The output could not be written: {error.strerror}.\n")
        # Python would try to flush once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.FAILED


async def _until_terminated(command: Coroutine[Any, Any, int]) -> int:
    """Run the command, and cancel it on SIGTERM as asyncio does on Ctrl-C, so it stops cleanly."""
    task, loop = asyncio.create_task(command), asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
    return await task


def load_command(request: Headless) -> Coroutine[Any, Any, int]:
    """Import only the module that this command needs, and return its coroutine."""
    match request:
        case Print():
            from ullage.cli.printing import run_print

            return run_print(request)
        case ListModels():
            from ullage.cli.models import run_models

            return run_models(request)
        case Login():
            from ullage.cli.login import run_login

            return run_login(request)
        case ShowUsage():
            from ullage.cli.usage import run_usage

            return run_usage(request)
        case Conversations():
            from ullage.cli.conversations import run_conversations

            return run_conversations(request)
        case Transcribe():
            from ullage.cli.transcribe import run_transcribe

            return run_transcribe(request.path)
        case Schedules():
            from ullage.cli.schedule import run_schedule

            return run_schedule(request)
        case Doctor(live_model=str(model_id)):
            from ullage.cli.live_check import run_live_check

            return run_live_check(model_id)
        case Doctor():
            from ullage.cli.doctor import run_doctor

            return run_doctor(fix=request.fix)
