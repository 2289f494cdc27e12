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

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p

_ALL_ACCESS = 0x1FFFFF
_KILL_ON_JOB_CLOSE = 0x2000
# JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64 bits, with only LimitFlags set.
_LIMITS_CLASS, _LIMITS = 9, struct.pack("16xI124x", _KILL_ON_JOB_CLOSE)
# JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, of which only ActiveProcesses is read.
_ACCOUNTING_CLASS, _ACCOUNTING = 1, struct.Struct("40xI4x")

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


class WindowsProcessTree:
    """A shell and everything that it starts."""

    def __init__(self, shell: str, invocation: Invocation, announce: Callable[[int], None]) -> None:
        if invocation.interactive:
            raise RefusedError(
                "interactive is not available on Windows. Give the answers as options, or pipe "
                "them into the command."
            )
        self.terminal: PseudoTerminal | None = None
        self._job = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
        _kernel.SetInformationJobObject(self._job, _LIMITS_CLASS, _LIMITS, len(_LIMITS))
        arguments = [shell, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", _SCRIPT]
        self.process = invocation.launch(arguments, invocation.shell_env(), None)
        self.mark = self.process.pid
        announce(self.mark)
        # It starts suspended, so that it can start nothing before it is in the job.
        handle = ctypes.c_void_p(_kernel.OpenProcess(_ALL_ACCESS, False, self.process.pid))
        try:
            if not _kernel.AssignProcessToJobObject(self._job, handle):
                error = ctypes.WinError(ctypes.get_last_error())
                self.process.kill()
                self.close()
                raise error
            ctypes.WinDLL("ntdll").NtResumeProcess(handle)
        finally:
            _kernel.CloseHandle(handle)

    def pids(self) -> list[int]:
        return [self.process.pid]

    def is_alive(self) -> bool:
        answer = ctypes.create_string_buffer(_ACCOUNTING.size)
        _kernel.QueryInformationJobObject(self._job, _ACCOUNTING_CLASS, answer, len(answer), None)
        return bool(_ACCOUNTING.unpack(answer.raw)[0])

    def written_bytes(self) -> int | None:
        return None

    def end(self, *, at_once: bool = False) -> None:
        if self._job:
            _kernel.TerminateJobObject(self._job, 1)

    def close(self) -> None:
        job, self._job = self._job, ctypes.c_void_p()
        _kernel.CloseHandle(job)
