"""A real llama-server, as a user would run one, with its own account of each request."""

import re
import subprocess
import time
from dataclasses import dataclass

import httpx

_LISTENING = re.compile(r"listening on (http://127\.0\.0\.1:\d+)")
_REQUEST = re.compile(
    r"prompt eval time =[^/]*/ *(\d+) tokens.*?eval time =[^/]*/ *(\d+) tokens"
    r".*?stop processing: n_tokens = (\d+)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Served:
    """One request's tokens, by the server's log. `input` includes `cached_input`."""

    input: int
    cached_input: int
    output: int


class Llama:
    def __init__(self, program, gguf, log_file, window_tokens, options=(), threads=1):
        self.model = gguf.name
        self.window_tokens = window_tokens
        self._log_file = log_file
        command = [program, "--model", gguf, "--ctx-size", str(window_tokens), *options]
        # With more threads than idle cores, llama.cpp spends its time waiting for the slowest.
        command += [
            "--host",
            "127.0.0.1",
            "--port",
            "0",
            "--parallel",
            "1",
            "--threads",
            str(threads),
        ]
        with log_file.open("wb") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        self.origin = self._wait_for(lambda: _LISTENING.search(self.log))[1]
        self.base_url = f"{self.origin}/v1"
        self._wait_for(lambda: httpx.get(f"{self.origin}/health", trust_env=False).is_success)

    @property
    def log(self):
        return self._log_file.read_text(errors="replace")

    def served(self):
        """Each request that ran to its end, oldest first."""
        self._wait_for(lambda: self.log.count("processing task") == self.log.count("stop process"))
        rows = [map(int, row) for row in _REQUEST.findall(self.log)]
        # The slot holds the prompt and every token of the reply but the last.
        return [
            Served(held + 1 - output, held + 1 - output - fresh, output)
            for fresh, output, held in rows
        ]

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _wait_for(self, condition):
        while not (result := condition()):
            assert self._process.poll() is None, self.log
            time.sleep(0.05)
        return result
