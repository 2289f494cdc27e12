"""Makes a server on a remote project's machine reachable from this one's browser."""

import asyncio
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from ullage.domain.errors import UllageError
from ullage.executor.process import start_process
from ullage.executor.ssh import ssh_command

_READY = "ullage-tunnel-ready"


class Tunnels:
    """Each tunnel is an `ssh -L` that ends when its input closes, so none outlives the app."""

    def __init__(self, location: str, env: dict[str, str]) -> None:
        self._location, self._env = location, env
        self._open: dict[str, tuple[int, asyncio.subprocess.Process]] = {}
        self._opening = asyncio.Lock()

    async def local_address(self, address: str) -> str:
        url = urlsplit(address)
        async with self._opening:
            known = self._open.get(url.netloc)
            if known is None or known[1].returncode is not None:
                known = await self._start(url.netloc, _free_port(url.port or 0))
        host = "localhost" if url.hostname == "localhost" else "127.0.0.1"
        return url._replace(netloc=f"{host}:{known[0]}").geturl()

    async def close(self) -> None:
        await asyncio.gather(*(_end(process) for _, process in self._open.values()))

    async def _start(self, target: str, port: int) -> tuple[int, asyncio.subprocess.Process]:
        # A shared connection would keep the forwarding after this process has gone.
        options = ["-oClearAllForwardings=no", "-oControlPath=none", f"-L127.0.0.1:{port}:{target}"]
        command = ssh_command(self._location, f"echo {_READY}; exec cat", options)
        process = await start_process(command, self._env)
        self._open[target] = port, process
        assert process.stdout
        async for line in process.stdout:
            if _READY.encode() in line:
                return port, process
        detail = (await process.communicate())[1].decode(errors="replace").strip()
        message = f"ssh could not forward {target} from the project's machine. Try again."
        raise UllageError("ssh", message, detail)


def _free_port(wanted: int) -> int:
    """Prefer the server's own port, since pages often link to it."""
    try:
        listener = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])


async def _end(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
    assert process.stdin
    process.stdin.close()
    await process.wait()
