"""Waits for a call that may never return, such as to a locked keyring."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def on_own_thread(call: Callable[[], T]) -> T:
    """Run `call` on a daemon thread. Unlike `asyncio.to_thread`, it can't block the exit."""
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()

    def work() -> None:
        try:
            done.set_result(call())
        except Exception as error:  # noqa: BLE001 - it is raised again in whoever waits
            done.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(done)
