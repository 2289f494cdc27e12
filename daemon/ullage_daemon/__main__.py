"""Serves one workspace on the standard streams until the input closes."""

import gc
import os
import signal
import sys


def main() -> None:
    # Imports leave no garbage, and looking for some would hold up the handshake.
    gc.disable()
    from ullage_daemon.server import Server
    from ullage_daemon.service import Service

    gc.freeze()
    gc.enable()
    # Commands would inherit an ignored SIGINT, and then take no notice of a typed Ctrl+C.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    server = Server(sys.stdin.buffer, sys.stdout.buffer)
    service = Service(server)
    try:
        server.serve()
    finally:
        service.close()
    # A thread may be stuck writing to a pipe that nobody reads; an orderly exit would wait for it.
    os._exit(0)


if __name__ == "__main__":
    main()
