"""Confines commands: bubblewrap on Linux, Seatbelt on macOS.

`sandbox` is the way in, and gives each command a `confinement`. Its `layout` makes a `policy` from
the project and the user's `toolchains`, which a `backend` enforces. `connections` decides what a
command may connect to, `guarded_files` holds back what would run outside the sandbox, and `denials`
tells when the sandbox is why a command fails.

Paths are strings here: each command's start handles hundreds, and `pathlib` is slow at that.
"""
