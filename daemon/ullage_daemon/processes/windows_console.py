"""Runs the user's shell on Windows, in a pseudoconsole (ConPTY).

`subprocess` can't attach a process to one. The console's pipes can't be polled either, so a thread
serves each, through a short queue that holds back a writer who is too fast.
"""

import contextlib
import ctypes
import msvcrt
import os
import queue
import struct
import subprocess
import sys
import threading
from collections.abc import Mapping
from ctypes import wintypes
from pathlib import Path

from ullage_daemon.processes import windows
from ullage_daemon.workspace import Workspace

assert sys.platform == "win32"

kernel = windows.kernel

_PSEUDOCONSOLE_ATTRIBUTE = 0x20016
# These are EXTENDED_STARTUPINFO_PRESENT, CREATE_UNICODE_ENVIRONMENT and CREATE_SUSPENDED.
_CREATION_FLAGS = 0x80000 | 0x400 | 0x4
# STARTUPINFOEXW on 64 bits, with only its size, its flags and its list of attributes set.
_STARTUP = struct.Struct("I56xI40xP")
_FOREVER = 0xFFFFFFFF
_CHUNK_BYTES = 16_384

kernel.CreatePseudoConsole.restype = kernel.ResizePseudoConsole.restype = ctypes.HRESULT


class _Coordinates(ctypes.Structure):
    _fields_ = (("columns", wintypes.SHORT), ("rows", wintypes.SHORT))


class _StartedProcess(ctypes.Structure):
    _fields_ = (
        ("process", wintypes.HANDLE),
        ("thread", wintypes.HANDLE),
        ("pid", wintypes.DWORD),
        ("thread_id", wintypes.DWORD),
    )


class ConsoleShell:
    """A shell and its console. Closing the console ends the programs that are attached to it."""

    def __init__(
        self, workspace: Workspace, env: Mapping[str, str], rows: int, columns: int
    ) -> None:
        program = windows.find_shell(workspace.find_program)
        self.name = Path(program).stem
        self._lock = threading.Lock()
        self._console = wintypes.HANDLE()
        self._output: queue.Queue[bytes] = queue.Queue(2)
        self._keys: queue.Queue[bytes] = queue.Queue(2)
        self._unread, self._is_drained = b"", False
        self._hung_up, self._exited = threading.Event(), threading.Event()
        self._status = 0
        # The job only lists the processes, so a window that was opened from the shell lives on.
        self._job = windows.Job(ends_on_close=False)
        (its_input, keys), (output, its_output) = os.pipe(), os.pipe()
        threading.Thread(target=self._read_output, args=(output,), daemon=True).start()
        threading.Thread(target=self._write_keys, args=(keys,), daemon=True).start()
        try:
            pipes = (wintypes.HANDLE(msvcrt.get_osfhandle(fd)) for fd in (its_input, its_output))
            size = _Coordinates(columns, rows)
            kernel.CreatePseudoConsole(size, *pipes, 0, ctypes.byref(self._console))
            started = _start(program, workspace.root, env, self._console)
            kernel.CloseHandle(wintypes.HANDLE(started.thread))
            self.pid: int = started.pid
            process = wintypes.HANDLE(started.process)
            threading.Thread(target=self._await_exit, args=(process,), daemon=True).start()
            self._job.resume_inside(self.pid)
        except BaseException:
            self.hang_up()
            raise
        finally:
            os.close(its_input)
            os.close(its_output)

    def has_exited(self) -> bool:
        """The console draws a shell's last words after it has gone, so this waits for those."""
        return self._is_drained

    def foreground(self) -> int:
        """A console has no foreground group. The newest of the shell's processes stands for it."""
        with self._lock:
            return [0, *self._job.pids()][-1]

    def resize(self, rows: int, columns: int) -> None:
        with self._lock, contextlib.suppress(OSError):  # The console may just have ended.
            if self._console:
                kernel.ResizePseudoConsole(self._console, _Coordinates(columns, rows))

    def read(self, max_bytes: int, timeout_s: float) -> bytes | None:
        """Wait for output. It is empty once the console has closed, and None if late."""
        if not (self._unread or self._is_drained):
            try:
                self._unread = self._output.get(timeout=timeout_s)
            except queue.Empty:
                return None
            self._is_drained = not self._unread
        data, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        return data

    def send(self, keys: bytes, timeout_s: float) -> int:
        """Send keys, and return how many bytes were taken: none if the program stopped reading."""
        try:
            self._keys.put(keys, timeout=timeout_s)
        except queue.Full:
            return 0
        return len(keys)

    def hang_up(self) -> None:
        self._hung_up.set()
        self._close_console()

    def finish(self, timeout_s: float) -> int:
        """Return the shell's exit code, after ending it if it outlasts the wait."""
        self.hang_up()
        if not self._exited.wait(timeout_s):
            with contextlib.suppress(OSError):
                os.kill(self.pid, 1)  # On Windows this ends the process, with that exit code.
            self._exited.wait()
        return self._status

    def _close_console(self) -> None:
        with self._lock:
            console, self._console = self._console, wintypes.HANDLE()
            self._job.close()
        if console:  # This can block until the output has been read and the programs have ended.
            threading.Thread(target=kernel.ClosePseudoConsole, args=(console,), daemon=True).start()

    def _await_exit(self, process: wintypes.HANDLE) -> None:
        status = wintypes.DWORD()
        kernel.WaitForSingleObject(process, wintypes.DWORD(_FOREVER))
        kernel.GetExitCodeProcess(process, ctypes.byref(status))
        self._status = status.value
        self._exited.set()
        kernel.CloseHandle(process)
        self._close_console()

    def _read_output(self, descriptor: int) -> None:
        with contextlib.suppress(OSError), os.fdopen(descriptor, "rb", buffering=0) as pipe:
            while chunk := pipe.read(_CHUNK_BYTES):
                self._pass_on(chunk)
        self._pass_on(b"")

    def _pass_on(self, chunk: bytes) -> None:
        """After a hang-up nobody reads, and the output is dropped so that the console can end."""
        while not self._hung_up.is_set():
            with contextlib.suppress(queue.Full):
                self._output.put(chunk, timeout=0.2)
                return

    def _write_keys(self, descriptor: int) -> None:
        with contextlib.suppress(OSError), os.fdopen(descriptor, "wb") as pipe:
            while not self._hung_up.is_set():
                with contextlib.suppress(queue.Empty):
                    pipe.write(self._keys.get(timeout=0.5))
                    pipe.flush()


def _start(
    program: str, folder: Path, env: Mapping[str, str], console: wintypes.HANDLE
) -> _StartedProcess:
    """Start the program in the console, suspended."""
    size = ctypes.c_size_t()
    kernel.InitializeProcThreadAttributeList(None, 1, 0, ctypes.byref(size))
    attributes = ctypes.create_string_buffer(size.value)
    windows.checked(kernel.InitializeProcThreadAttributeList(attributes, 1, 0, ctypes.byref(size)))
    try:
        key, value_size = map(ctypes.c_size_t, (_PSEUDOCONSOLE_ATTRIBUTE, ctypes.sizeof(console)))
        update = kernel.UpdateProcThreadAttribute
        windows.checked(update(attributes, 0, key, console, value_size, None, None))
        # The standard handles are given as null, or the shell would get the daemon's own pipes.
        fields = _STARTUP.size, subprocess.STARTF_USESTDHANDLES, ctypes.addressof(attributes)
        variables = sorted(env.items(), key=lambda variable: variable[0].upper())
        started = _StartedProcess()
        windows.checked(
            kernel.CreateProcessW(
                None,
                ctypes.create_unicode_buffer(subprocess.list2cmdline([program, "-NoLogo"])),
                None,
                None,
                False,
                _CREATION_FLAGS,
                ctypes.create_unicode_buffer("".join(f"{n}={v}\0" for n, v in variables)),
                str(folder),
                ctypes.create_string_buffer(_STARTUP.pack(*fields)),
                ctypes.byref(started),
            )
        )
        return started
    finally:
        kernel.DeleteProcThreadAttributeList(attributes)
