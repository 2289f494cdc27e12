"""Loopback stand-ins for the two places that Ullage downloads from."""

import hashlib
import io
import json
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ullage.models.local.install import LocalModel


class FileHost(ThreadingHTTPServer):
    """Serves files by range, behind a redirect as the Hugging Face Hub does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.starts = []
        """The offset that each request for content began at."""
        self.honours_ranges = True
        self.drop_after_bytes = None
        self.stall_after_bytes = None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that cancels hangs up, which is no fault."""

    def add_model(self, content, name="Tiny 1B", memory_gb=1):
        model = LocalModel(
            name=name,
            summary="For tests",
            memory_gb=memory_gb,
            repository="maker/tiny",
            revision="a" * 40,
            file=name.replace(" ", "-") + ".gguf",
            size_bytes=len(content),
            sha256=hashlib.sha256(content).hexdigest(),
        )
        self.files[f"/maker/tiny/resolve/{model.revision}/{model.file}"] = content
        return model

    def add_packages(self, **programs):
        """Make this a conda channel. Each `package=executable` depends on those after it."""
        records, suffix = {}, ".exe" if sys.platform == "win32" else ""
        for place, (package, executable) in enumerate(programs.items()):
            index = {"name": package, "version": "1", "build": "0", "build_number": 0}
            index |= {"subdir": "noarch", "depends": list(programs)[place + 1 :]}
            archive = _conda_archive(index, f"bin/{executable}{suffix}")
            self.files[f"/noarch/{package}-1-0.tar.bz2"] = archive
            digest = hashlib.sha256(archive).hexdigest()
            records[f"{package}-1-0.tar.bz2"] = index | {"size": len(archive), "sha256": digest}
        self.files["/noarch/repodata.json"] = json.dumps({"packages": records}).encode()


def _conda_archive(index, path):
    placeholder = "/opt/placeholder"
    script = f"#!/bin/sh\necho '{index['name']} 1 in {placeholder}'\n".encode()
    entry = {"_path": path, "path_type": "hardlink"}
    entry |= {"prefix_placeholder": placeholder, "file_mode": "text"}
    members = {
        "info/index.json": json.dumps(index).encode(),
        "info/paths.json": json.dumps({"paths_version": 1, "paths": [entry]}).encode(),
        path: script,
    }
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host = self.server
        content = host.files.get(self.path.removeprefix("/storage"))
        if content is None:
            return self._begin(404, 0)
        if not self.path.startswith("/storage"):
            return self._begin(302, 0, Location=f"/storage{self.path}")
        asked = host.honours_ranges and self.headers["Range"]
        start = int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0
        host.starts.append(start)
        self._begin(206 if asked else 200, len(content) - start)
        stall_after_bytes = host.stall_after_bytes
        self.wfile.write(content[start:][: stall_after_bytes or host.drop_after_bytes])
        if stall_after_bytes:
            host.closing.wait()
        return None

    def do_HEAD(self):
        self._begin(200 if self.path in self.server.files else 404, 0)

    def _begin(self, status, length, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
