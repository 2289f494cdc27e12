"""What the sandbox's tests share. Every file, key and server in them is the test's own."""

import contextlib
import os
import random
import shlex
import socket
import sys
import threading

from ullage.executor import launch
from ullage.permissions.shell import named_paths
from ullage_daemon.workspace import state_name


def python(code):
    # The interpreter itself, since the sandbox hides this checkout and its environment.
    return shlex.join([os.path.realpath(sys.executable), "-I", "-S", "-c", code])


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


async def succeeds(harness, command, **more):
    """Return what the command printed, after checking that the sandbox had nothing to add."""
    output = await run_as_model(harness, command, **more)
    assert output.text.endswith("[exit 0]"), output.text
    return output.text.removesuffix("[exit 0]").strip()


def run_as_model(harness, command, **more):
    """With the paths that its words name, as the `terminal` tool sends it."""
    return harness.run(command, named_paths=named_paths(command), **more)


def needs(output):
    return [(need.kind, need.target) for need in output.denial.needs] if output.denial else []


def asked(harness):
    return [(need.kind, need.target) for question in harness.questions for need in question.needs]


def wrap_daemon(monkeypatch, *prefix):
    command = launch.daemon_command()
    monkeypatch.setattr(launch, "daemon_command", lambda: [*map(str, prefix), *command])


def with_mounts(monkeypatch, *options):
    """Give the daemon a machine that differs from this one by some mounts."""
    wrap_daemon(monkeypatch, "bwrap", "--dev-bind", "/", "/", *options)


def without_overlays(home, root):
    """Make the trial of an overlay fail, as an older kernel would."""
    plant(home.cache_dir / "workspaces" / state_name(root), {"sandbox/0/trial": ""})


def with_hosts(monkeypatch, folder, *names):
    """Make these names lead to the loopback outside the sandbox, and no other name resolve."""
    hosts = "".join(f"0.0.0.0 {name}\n" for name in names)
    plant(folder, {"hosts": f"127.0.0.1 localhost\n{hosts}", "nsswitch": "hosts: files\n"})
    with_mounts(
        monkeypatch,
        *("--ro-bind", folder / "hosts", "/etc/hosts"),
        *("--ro-bind", folder / "nsswitch", "/etc/nsswitch.conf"),
    )


@contextlib.contextmanager
def serving(family=socket.AF_INET, address=("127.0.0.1", 0), reply=b"served\n"):
    """Answer each connection's first bytes. Yields the address, and a list of those bytes."""
    received = []

    def serve():
        with contextlib.suppress(OSError):
            while True:
                with server.accept()[0] as client:
                    received.append(client.recv(65_536))
                    client.sendall(reply)

    with socket.socket(family) as server:
        server.bind(address)
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname(), received
        server.shutdown(socket.SHUT_RDWR)


def fetch(host, port):
    return f"exec 3<>/dev/tcp/{host}/{port} && echo hello >&3 && cat <&3"


def fetch_unix(address):
    connect = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect({address!r})"
    return python(f"{connect}; s.send(b'hello'); print(s.recv(99).decode(), end='')")


def free_port():
    """One that a server would be configured with, below those that the kernel gives out."""
    return next(filter(is_free, random.SystemRandom().sample(range(20_000, 30_000), 100)))


def is_free(port):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False
