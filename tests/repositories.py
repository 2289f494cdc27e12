"""Real git repositories."""

import subprocess


def git(folder, *arguments):
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make_repository(folder, files):
    """With one commit of the files."""
    git(folder, "init", "-q", "-b", "main")
    git(folder, "config", "user.name", "Test")
    git(folder, "config", "user.email", "test@example.com")
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")


def add_hook(folder, name, script):
    hook = folder / ".git/hooks" / name
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)


def add_remote(folder, address=None):
    """Give it an origin that has `main`: a bare repository beside it."""
    remote = folder.with_name("remote.git")
    git(folder, "init", "-q", "--bare", str(remote))
    git(folder, "remote", "add", "origin", str(remote))
    git(folder, "push", "-q", "origin", "main")
    if address:  # Git's ssh transport leads to the same repository, with no connection.
        git(folder, "remote", "set-url", "origin", address)
        git(folder, "config", "ssh.variant", "simple")
        git(folder, "config", "core.sshCommand", f"git receive-pack '{remote}' #")
    return remote


def commit_file(folder, name, text, message="Change"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    git(folder, "add", "-f", name)
    git(folder, "commit", "-qm", message)
