"""SmolLM2-1.7B-Instruct on real llama.cpp, and pi on the same server for comparison."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.headless import Scratch
from benchmarks.peers.contenders import PEERS
from benchmarks.peers.install import PATH, install_and_isolate
from tests.real.downloads import gguf_file, llama_server
from tests.real.llama import Llama

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TEMPLATE = Path(__file__).with_name("hermes.jinja")
WINDOW_TOKENS = 8_192
REPLY_TOKENS = 200
_PI = next(peer for peer in PEERS if peer.name == "pi")


@contextlib.contextmanager
def small_model_server(program: Path | None, *, for_pi: bool) -> Iterator[Llama]:
    program, model = program or llama_server(), gguf_file(REPOSITORY, TEMPLATE)
    install_and_isolate([_PI] if for_pi else [])
    options = ["--n-predict", str(REPLY_TOKENS)]
    with tempfile.TemporaryDirectory() as folder:
        server = Llama(program, model, Path(folder, "log"), WINDOW_TOKENS, options, threads=2)
        try:
            yield server
        finally:
            server.stop()


def small_model_table(server: Llama) -> dict:
    return {"base_url": server.base_url, "max_completion_tokens": REPLY_TOKENS}


def run_pi(folder: Scratch, server: Llama, prompt: str, limit_s: float) -> str | None:
    """Its answer, or None if it failed or ran out of time."""
    _PI.configure(folder.root / "user", server.base_url, WINDOW_TOKENS)
    with contextlib.suppress(subprocess.SubprocessError):
        return subprocess.run(
            _PI.command(prompt, False),
            cwd=folder.project,
            env={"HOME": folder.environ["HOME"], "PATH": PATH, **_PI.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=limit_s,
            check=True,
        ).stdout
    return None
