"""Starts PowerShell on Windows inside a job object, which holds everything that it starts.

The job ends its processes when its last handle closes, so they can't outlive even a killed daemon.
"""

import ctypes
import struct
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.launch import Invocation

if TYPE_CHECKING:
    from ullage_daemon.processes.posix import PseudoTerminal

assert sys.platform == "win32"

kernel = ctypes.WinDLL("kernel32", use_last_error=True)
kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p

_ALL_ACCESS = 0x1FFFFF
_KILL_ON_JOB_CLOSE = 0x2000
# JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64 bits, with only LimitFlags set.
_LIMITS_CLASS, _LIMITS = 9, struct.pack("16xI124x", _KILL_ON_JOB_CLOSE)
# JOBOBJECT_BASIC_PROCESS_ID_LIST on 64 bits: how many are listed, and then their ids.
_PIDS_CLASS, _PIDS = 3, struct.Struct("4xI1024Q")

# As Windows comes, PowerShell runs no script, and `npm` is one. The policy given here holds for
# this process and its children alone, and a Group Policy outranks it.
_OPTIONS = ("-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass")
_SCRIPT = (
    "$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false); "
    "$ProgressPreference = 'SilentlyContinue'; "
    "Set-Location -LiteralPath $env:ULLAGE_FOLDER -ErrorAction Stop; $env:ULLAGE_FOLDER = $null; "
    "$ullageCommand = $env:ULLAGE_COMMAND; $env:ULLAGE_COMMAND = $null; "
    "Invoke-Expression ($ullageCommand + [char]10 + '$ullageOk = $?'); "
    "if ($ullageOk) { exit 0 } elseif ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 }"
)


def find_shell(find_program: Callable[[str], str | None]) -> str:
    return find_program("pwsh") or find_program("powershell") or "powershell.exe"


def checked(succeeded: int) -> None:
    """Raise the error of a call to Windows that has failed."""
    if not succeeded:
        raise ctypes.WinError(ctypes.get_last_error())


class Job:
    """A job object. What a process starts is in the same job as it is."""

    def __init__(self, *, ends_on_close: bool) -> None:
        self._handle = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        if ends_on_close:
            kernel.SetInformationJobObject(self._handle, _LIMITS_CLASS, _LIMITS, len(_LIMITS))

    def resume_inside(self, pid: int) -> None:
        """Take in a process that was started suspended, and so has started nothing yet."""
        process = ctypes.c_void_p(kernel.OpenProcess(_ALL_ACCESS, False, pid))
        try:
            checked(kernel.AssignProcessToJobObject(self._handle, process))
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
        except OSError:
            kernel.TerminateProcess(process, 1)
            self.close()
            raise
        finally:
            kernel.CloseHandle(process)

    def pids(self) -> list[int]:
        """The processes, oldest first. Of a great many, these are the first that fit."""
        answer = ctypes.create_string_buffer(_PIDS.size)
        if self._handle:  # Without one, Windows would answer for the daemon's own job.
            kernel.QueryInformationJobObject(self._handle, _PIDS_CLASS, answer, len(answer), None)
        count, *pids = _PIDS.unpack(answer.raw)
        return pids[:count]

    def end(self) -> None:
        if self._handle:
            kernel.TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        handle, self._handle = self._handle, ctypes.c_void_p()
        if handle:
            kernel.CloseHandle(handle)


class WindowsProcessTree:
    """A shell and everything that it starts."""

    def __init__(self, shell: str, invocation: Invocation, announce: Callable[[int], None]) -> None:
        if invocation.interactive:
            raise RefusedError(
                "interactive is not available on Windows. Give the answers as options, or pipe "
                "them into the command."
            )
        self.terminal: PseudoTerminal | None = None
        # Python would print to a pipe in the ANSI code page, and fail at most of Unicode.
        env = {"PYTHONIOENCODING": "utf-8", **invocation.shell_env()}
        self.process = invocation.launch([shell, *_OPTIONS, "-Command", _SCRIPT], env, None)
        self.mark = self.process.pid
        announce(self.mark)
        self._job = Job(ends_on_close=True)
        self._job.resume_inside(self.process.pid)

    def pids(self) -> list[int]:
        return self._job.pids()

    def is_alive(self) -> bool:
        return bool(self.pids())

    def written_bytes(self) -> int | None:
        return None

    def end(self, *, at_once: bool = False) -> None:
        self._job.end()

    def close(self) -> None:
        self._job.close()
