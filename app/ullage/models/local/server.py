"""Starts and stops llama.cpp's server for one model file."""

import asyncio
import http.client
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from ullage.domain.errors import SetupError, UllageError
from ullage.providers.interface import Endpoint
from ullage.settings.bundle import module_command
from ullage.settings.home import Home
from ullage.settings.programs import program_path

PACKAGE = "llama.cpp"
EXECUTABLE = "llama-server"

# Left to itself, llama.cpp sets memory aside for the whole trained window, which can take more
# than the model does. It lowers this size by itself for a model that was trained on less.
DEFAULT_WINDOW_TOKENS = 32_768

_HOST = "127.0.0.1"
_LOAD_TIMEOUT_S = 600  # This allows for tens of gigabytes from a slow disk.
_POLL_S = 0.05
_LOG_TAIL_BYTES = 3_000
_KILLED = 128 + 9  # A system that is short of memory ends its largest process with SIGKILL.
_NO_MEMORY = re.compile(
    r"(failed|unable) to allocate|cannot allocate|out of memory|bad_alloc", re.IGNORECASE
)

# Settings go by variable, since an older llama.cpp ignores those but refuses an unknown option.
_SETTINGS = {
    "LLAMA_ARG_JINJA": "1",  # Tool calls need the model's own template.
    "LLAMA_ARG_N_PARALLEL": "1",  # More slots would share the window.
    "LLAMA_ARG_CACHE_RAM": "1024",  # MiB for other conversations' prompts; the default is 8 GiB.
    "LLAMA_ARG_UI": "0",
}


def find_server(home: Home) -> Path | None:
    """The llama-server that Ullage fetched, or else the user's own."""
    found = shutil.which(str(program_path(home, PACKAGE, EXECUTABLE))) or shutil.which(EXECUTABLE)
    return Path(found) if found else None


def check_gguf(path: Path) -> None:
    """Refuse a file that is plainly not a model, without waiting for a server to start."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise SetupError(
            "bad_model_file",
            f"The model file {path} can't be read: {error.strerror}. Choose the model again.",
        ) from error
    if magic != b"GGUF":
        raise SetupError(
            "bad_model_file", f"{path} is not a GGUF model. Choose a file in that format."
        )


class LocalServer:
    """A llama-server on loopback that lets in only those who have its random key."""

    def __init__(self, home: Home, gguf: Path, window_tokens: int | None) -> None:
        self._home = home
        self._gguf = gguf
        self._window_tokens = window_tokens or DEFAULT_WINDOW_TOKENS
        self._lock = asyncio.Lock()
        self._run: _ServerProcess | None = None

    async def start(self) -> Endpoint:
        """Return once the model is loaded. A server that has died is started anew.

        A cancelled call leaves the model loading, for the next one.
        """
        async with self._lock:
            if self._run is None or self._run.status is not None:
                await self.stop()
                # Launching is quick, and on a thread a cancel could lose hold of the process.
                self._run = _ServerProcess(self._home, self._gguf, self._window_tokens)
            run = self._run
            if not run.loaded:
                await self._wait_for_model(run)
            return run.endpoint

    async def stop(self) -> None:
        run, self._run = self._run, None
        if run:
            await run.end()

    async def _wait_for_model(self, run: "_ServerProcess") -> None:
        try:
            async with asyncio.timeout(_LOAD_TIMEOUT_S):
                while not await asyncio.to_thread(run.is_healthy):
                    if run is not self._run:
                        raise UllageError("local_server_stopped", "The local model was stopped.")
                    if run.status is not None:
                        raise self._failure(run.status, run.log_tail())
                    await asyncio.sleep(_POLL_S)
        except TimeoutError:
            await self.stop()
            raise UllageError(
                "local_server_failed",
                f"{self._gguf.name} had not loaded after {_LOAD_TIMEOUT_S // 60} minutes. "
                "Close other programs, or choose a smaller model.",
            ) from None
        run.loaded = True

    def _failure(self, status: int, log: str) -> UllageError:
        name = self._gguf.name
        if status == _KILLED or _NO_MEMORY.search(log):
            return UllageError(
                "out_of_memory",
                f"There is too little memory for {name} with a window of "
                f"{self._window_tokens:,} tokens. Close other programs, lower the model's "
                "context_window, or choose a smaller model.",
                log,
            )
        if "failed to load model" in log:
            return SetupError(
                "bad_model_file",
                f"llama.cpp can't load {name}. The file is damaged or cut short, or of a kind "
                "that this llama.cpp doesn't know. Download it again, or choose another model.",
                log,
            )
        return UllageError(
            "local_server_failed",
            f"llama.cpp stopped with status {status} while loading {name}. "
            "Try again, or choose another model.",
            log,
        )


class _ServerProcess:
    """One llama-server process, from its start to its exit."""

    def __init__(self, home: Home, gguf: Path, window_tokens: int) -> None:
        check_gguf(gguf)
        program = find_server(home)
        if program is None:
            raise SetupError(
                "program_missing",
                f"{gguf.name} needs llama.cpp, which is not installed. "
                "Run `ullage doctor --fix` to fetch it.",
            )
        key = secrets.token_urlsafe(32)
        self._port = _free_port()
        self.endpoint = Endpoint(base_url=f"http://{_HOST}:{self._port}/v1", key=key)
        self.loaded = False
        # The user's own LLAMA_ variables are meant for their own server, and could open up ours.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("LLAMA_")}
        watchdog = module_command("ullage.models.local.parent_watchdog")
        options = ["--host", _HOST, "--port", str(self._port), "--ctx-size", str(window_tokens)]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  It lasts as long as the process.
        self._process = subprocess.Popen(
            [*watchdog, str(program), "--model", str(gguf), *options],
            env=inherited | _SETTINGS | {"LLAMA_API_KEY": key},
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,  # Ctrl+C in a terminal stops the turn, not the model.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def is_healthy(self) -> bool:
        connection = http.client.HTTPConnection(_HOST, self._port, timeout=2)
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()

    def log_tail(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return self._log.read().decode(errors="replace")

    async def end(self) -> None:
        self._log.close()
        await asyncio.to_thread(self._process.communicate)  # This closes the watchdog's input.


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])
