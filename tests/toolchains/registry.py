"""One server on loopback that is a registry for Python, npm, cargo, Go and Maven.

Each has two packages: `tiny`, which the user has installed, and `extra`, which nobody has.
"""

import base64
import contextlib
import functools
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOST = "registry.test"
MAVEN_REPOSITORY = Path("/usr/share/maven-repo")
PRINT_IN_JS = "console.log('works')"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def registry(folder):
    """Yields its address."""
    handler = functools.partial(QuietHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://{HOST}:{server.server_port}"
        for name in ("tiny", "extra"):
            files = python(name) | npm(name, url) | cargo(name, url) | go(name)
            for path, content in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
        (folder / "maven").symlink_to(MAVEN_REPOSITORY)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url
        server.shutdown()


def python(name):
    info, file = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
    files = {
        f"{name}.py": "print('works')",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    return {f"simple/{name}/{file}": zipped(files)}


def npm(name, url):
    manifest = {"name": name, "version": "1.0.0"}
    archive = tarred("package", {"package.json": json.dumps(manifest), "index.js": PRINT_IN_JS})
    dist = {
        "tarball": f"{url}/npm/{name}.tgz",
        "shasum": hashlib.sha1(archive).hexdigest(),
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode(),
    }
    versions = {"1.0.0": manifest | {"dist": dist}}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return {f"npm/{name}": json.dumps(listing).encode(), f"npm/{name}.tgz": archive}


def cargo(name, url):
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
    source = 'pub fn run() { println!("works") }'
    archive = tarred(f"{name}-1.0.0", {"Cargo.toml": manifest, "src/lib.rs": source})
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    entry["cksum"] = hashlib.sha256(archive).hexdigest()
    return {
        "cargo/config.json": json.dumps({"dl": f"{url}/crates"}).encode(),
        f"cargo/{name[:2]}/{name[2:4]}/{name}": json.dumps(entry).encode(),
        f"crates/{name}/1.0.0/download": archive,
    }


def go(name):
    module = f"example.test/{name}"
    manifest = f"module {module}\n\ngo 1.19\n"
    files = {"go.mod": manifest, "a.go": f'package {name}\n\nfunc Run() {{ println("works") }}\n'}
    return {
        f"go/{module}/@v/list": b"v1.0.0\n",
        f"go/{module}/@v/v1.0.0.info": b'{"Version": "v1.0.0"}',
        f"go/{module}/@v/v1.0.0.mod": manifest.encode(),
        f"go/{module}/@v/v1.0.0.zip": zipped({f"{module}@v1.0.0/{n}": t for n, t in files.items()}),
    }


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(top, files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()
