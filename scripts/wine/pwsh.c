/* Starts PowerShell under Wine. Windows gives a program in a pseudoconsole that console's standard
 * handles, and Wine 8 leaves them null, so this opens them first. */

#include <windows.h>

static void open_if_null(DWORD which, const char *name) {
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
  DWORD access = GENERIC_READ | GENERIC_WRITE, share = FILE_SHARE_READ | FILE_SHARE_WRITE;
  if (!GetStdHandle(which))
    SetStdHandle(which, CreateFileA(name, access, share, &inherited, OPEN_EXISTING, 0, NULL));
}

static BOOL WINAPI leave_to_powershell(DWORD event) { return event == CTRL_C_EVENT; }

int main(void) {
  STARTUPINFOW startup = {sizeof startup};
  PROCESS_INFORMATION started;
  DWORD status;
  open_if_null(STD_INPUT_HANDLE, "CONIN$");
  open_if_null(STD_OUTPUT_HANDLE, "CONOUT$");
  open_if_null(STD_ERROR_HANDLE, "CONOUT$");
  SetConsoleCtrlHandler(leave_to_powershell, TRUE);
  if (!CreateProcessW(L"C:\\tools\\powershell\\pwsh.exe", GetCommandLineW(), NULL, NULL, TRUE, 0,
                      NULL, NULL, &startup, &started))
    return 1;
  WaitForSingleObject(started.hProcess, INFINITE);
  GetExitCodeProcess(started.hProcess, &status);
  return status;
}
