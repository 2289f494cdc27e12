"""A PulseAudio server of the test's own, with a microphone to play into and speakers to record."""

import asyncio
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

RECORDING = ("--raw", "--format=s16le", "--channels=1", "--rate=16000", "--latency-msec=30")


async def eventually(condition):
    """Wait for as long as recognising may take on a very slow machine."""
    async with asyncio.timeout(300):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value


class SoundServer:
    def __enter__(self):
        self._stack = ExitStack()
        # A socket's path must be short.
        folder = self._stack.enter_context(tempfile.TemporaryDirectory())
        socket = Path(folder, "socket")
        self.variables = {"PULSE_SERVER": f"unix:{socket}", "ALSA_CONFIG_PATH": os.devnull}
        self._environ = os.environ | self.variables | {"HOME": folder, "XDG_RUNTIME_DIR": folder}
        modules = [
            "module-null-sink sink_name=speakers norewinds=1 rate=16000 channels=1",
            "module-null-sink sink_name=room norewinds=1 rate=16000 channels=1",
            f"module-native-protocol-unix socket={socket} auth-anonymous=1 auth-cookie-enabled=0",
        ]
        options = ["-n", "--exit-idle-time=-1", "--use-pid-file=no", "--realtime=no"]
        self._server = self._start("pulseaudio", *options, *(f"--load={m}" for m in modules))
        while subprocess.run(["pactl", "info"], env=self._environ, capture_output=True).returncode:
            assert self._server.poll() is None, "PulseAudio did not start."
            time.sleep(0.02)
        self._microphone = self.control(
            "load-module", "module-remap-source", "master=room.monitor", "source_name=microphone"
        )
        self.control("set-default-source", "microphone")
        self.control("set-default-sink", "speakers")
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def is_microphone_open(self):
        return 'application.name = "Ullage"' in self.control("list", "source-outputs")

    def say(self, path):
        """Play a file into the microphone. The server plays it, so a busy machine adds no gaps."""
        self.control("upload-sample", path, "speech")
        self.control("play-sample", "speech", "room")

    def unplug(self):
        self.control("unload-module", self._microphone.strip())

    def remove_all_devices(self):
        """Leave only the dummy output, as on a computer with no sound card."""
        self.unplug()
        self.control("unload-module", "module-null-sink")
        self.control("load-module", "module-always-sink")

    def crash(self):
        self._server.kill()
        self._server.wait()

    @contextmanager
    def recording_speakers(self, path):
        with path.open("wb") as file:
            recorder = self._start("parec", "-d", "speakers.monitor", *RECORDING, stdout=file)
            yield
            recorder.kill()

    def control(self, *arguments):
        environ = self._environ | {"LC_ALL": "C"}
        return subprocess.check_output(["pactl", *arguments], env=environ, text=True)

    def _start(self, *command, stdout=subprocess.DEVNULL):
        process = subprocess.Popen(
            command, env=self._environ, stdout=stdout, stderr=subprocess.DEVNULL
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process
