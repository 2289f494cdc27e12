"""The allow list: what commands see of the system, and of the user's tools, caches and settings.

Names are relative to the home. Nothing is listed that holds documents, histories or credentials.
"""

import contextlib
import glob
import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from ullage_daemon.protocol import sensitive
from ullage_daemon.sandbox.policy import Exposure, Mount, is_within, is_within_any, mount_of_real
from ullage_daemon.sandbox.tool_settings import ToolSettings

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/var/lib", "/var/cache", "/var/empty", "/nix", "/gnu", "/snap"),
    *("/home/linuxbrew/.linuxbrew", "/run/current-system", "/run/opengl-driver"),
)
MACOS_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/opt", "/nix", "/dev", "/Applications", "/Library", "/System"),
    *("/private/etc", "/private/var/db", "/private/var/select"),
)
# Only root can read the first few. macOS keeps a second way to every home under /System/Volumes.
_SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"),
    *(f"/etc/ssh/ssh_host_{kind}_key" for kind in ("rsa", "ecdsa", "ed25519")),
    *("/etc/NetworkManager/system-connections", "/etc/wireguard", "/var/lib/docker"),
    *("/System/Volumes/Data", "/Library/Keychains"),
)

_PROGRAMS = (
    *("bin", ".local/bin", ".local/lib", ".local/include", ".nix-profile", ".linuxbrew"),
    *(".pyenv", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx"),
    *(".local/pipx", ".local/share/pypoetry", ".rye", ".pixi", ".conda/envs", "Library/Python"),
    *("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".local/share/mamba"),
    *(".nvm", ".volta", ".fnm", ".local/share/fnm", ".nodenv", ".npm-global", ".bun/bin"),
    *(".deno/bin", ".yarn/bin", ".config/yarn/global", ".local/share/pnpm/global"),
    *(".rustup", ".cargo/bin", ".cargo/env", "go/bin", ".goenv", ".gvm", ".sdkman", ".jdks"),
    *(".jenv", ".rbenv", ".rvm", ".rubies", ".gem/ruby", ".local/share/gem/ruby", ".dotnet/tools"),
    *(".asdf", ".local/share/mise", ".ghcup", ".opam", ".elan", ".juliaup", ".swiftly", "perl5"),
    *("Android/Sdk", "Library/Android/sdk", ".fonts", ".local/share/fonts", ".terminfo"),
    *(".tool-versions", ".python-version", ".nvmrc", ".config/git/ignore", "Library/R"),
    *(".config/git/attributes", "R/x86_64-pc-linux-gnu-library"),
    *("R/x86_64-redhat-linux-gnu-library", "R/aarch64-unknown-linux-gnu-library"),
)
# Tools run from these, so where changes can't be kept apart they are read-only.
_ENVIRONMENTS = (
    *(".cache/pypoetry/virtualenvs", ".virtualenvs", ".local/share/virtualenvs"),
    *(".local/share/hatch", ".cache/pre-commit", ".cache/prek", ".cache/node/corepack"),
    *(".cache/ms-playwright", ".cache/puppeteer", ".cache/Cypress", ".cache/selenium"),
    *(".local/share/pnpm/.tools", ".m2/wrapper", ".gradle/wrapper", ".gradle/jdks"),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".cache/huggingface/hub", ".cache/torch"),
)
# Tools download into these, so where changes can't be kept apart they start empty.
_DOWNLOADS = (
    *(".cache/uv", ".cache/pip", ".cache/pypoetry/cache", ".cache/pypoetry/artifacts"),
    *(".cache/pdm", ".cache/rattler", ".conda/pkgs", ".npm/_cacache", ".npm/_npx", ".cache/yarn"),
    *(".yarn/berry", ".local/share/pnpm/store", ".cache/pnpm", ".pnpm-store", ".cache/deno"),
    *(".bun/install", ".cache/node-gyp", ".cache/electron", ".cache/prisma", ".cache/go-build"),
    *("go/pkg/sumdb", ".m2/repository", ".gradle/caches", ".ivy2/cache", ".ivy2/local"),
    ".sbt/boot",
    *(".cache/coursier", ".ccache", ".cache/ccache", ".cache/sccache", ".cache/zig", ".conan2/p"),
    *(".nuget/packages", ".cache/composer", ".pub-cache/hosted", ".pub-cache/git", ".hex/packages"),
    *(".mix/archives", ".cabal/packages", ".cabal/store", ".stack/programs", ".stack/snapshots"),
    *(".julia/packages", ".julia/artifacts", ".julia/registries", ".terraform.d/plugin-cache"),
)
# Tools expect to write in these. Commands get their own, which hold only what is listed here.
_PRIVATE = (
    *(".cache", ".config", ".local/share", ".local/state", ".npm", ".yarn", ".bun", ".cargo"),
    *("go/pkg", ".m2", ".gradle", ".ivy2", ".sbt", ".java", ".kotlin", ".android", ".dotnet"),
    *(".nuget", ".bundle", ".gem", ".conda", ".conan2", ".cmake", ".pub-cache", ".dart-tool"),
    *(".mix", ".hex", ".cabal", ".stack", ".julia", ".ipython", ".jupyter", ".matplotlib"),
    *(".pki", ".expo", ".terraform.d", ".swiftpm"),
)
_SETTINGS = (
    *(".gitconfig", ".config/git/config", ".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml"),
    *(".config/pnpm/rc", ".config/pnpm/config.yaml", ".config/pip/pip.conf", ".pip/pip.conf"),
    *(".config/uv/uv.toml", ".config/pypoetry/config.toml", ".config/pdm/config.toml", ".condarc"),
    *(".cargo/config.toml", ".cargo/config", ".config/go/env", ".config/ccache/ccache.conf"),
    *(".m2/settings.xml", ".m2/toolchains.xml", ".gradle/gradle.properties", ".bazelrc"),
    *(".gemrc", ".bundle/config", ".nuget/NuGet/NuGet.Config", ".config/mise/config.toml"),
    ".config/ruff/ruff.toml",
)
# People keep other projects' variables in these, inside an installation or a folder of them.
_SETTINGS_OF_ENVIRONMENTS = (
    *(".condarc", "etc/npmrc", "conda-meta/state", "etc/conda/activate.d/env_vars.sh"),
    *("bin/postactivate", "bin/preactivate"),
)
_PNPM_SETTINGS = (".npmrc", ".config/pnpm/rc", ".config/pnpm/config.yaml")
# Each variable moves one of the names above, and all that is under it.
_MOVED_BY = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GOCACHE": ".cache/go-build",
    "GRADLE_USER_HOME": ".gradle",
    "UV_CACHE_DIR": ".cache/uv",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "UV_TOOL_DIR": ".local/share/uv/tools",
    "PIP_CACHE_DIR": ".cache/pip",
    "PIP_CONFIG_FILE": ".config/pip/pip.conf",
    "POETRY_CACHE_DIR": ".cache/pypoetry",
    "POETRY_VIRTUALENVS_PATH": ".cache/pypoetry/virtualenvs",
    "WORKON_HOME": ".virtualenvs",
    "PRE_COMMIT_HOME": ".cache/pre-commit",
    "npm_config_cache": ".npm",
    "NPM_CONFIG_CACHE": ".npm",
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "PNPM_HOME": ".local/share/pnpm",
    "YARN_CACHE_FOLDER": ".cache/yarn",
    "COREPACK_HOME": ".cache/node/corepack",
    "BUN_INSTALL": ".bun",
    "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
    "CCACHE_DIR": ".ccache",
    "SCCACHE_DIR": ".cache/sccache",
    "NUGET_PACKAGES": ".nuget/packages",
    "HF_HOME": ".cache/huggingface",
    "GIT_CONFIG_GLOBAL": ".gitconfig",
}
_PROGRAM_VARIABLES = (
    *("JAVA_HOME", "GOROOT", "ANDROID_HOME", "ANDROID_SDK_ROOT", "ANDROID_NDK_HOME", "CUDA_HOME"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR"),
    *("MISE_DATA_DIR", "SDKMAN_DIR", "DOTNET_ROOT", "FLUTTER_ROOT", "VCPKG_ROOT", "GEM_HOME"),
    *("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PKG_CONFIG_PATH", "NODE_PATH", "SSL_CERT_FILE"),
    *("SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT"),
)
_ON_MACOS = {
    ".cache": "Library/Caches",
    ".config": "Library/Application Support",
    ".local/share": "Library",
}
# A folder above `bin` that has one of these is an installation, and no folder of documents.
_INSTALLATION_MARKS = ("lib", "libexec", "pyvenv.cfg", "conda-meta", "pkg/tool")


class Toolchains:
    """Works the mounts out again only when a variable or a file that they depend on has changed."""

    def __init__(self, home: str, project: str, store: str, copies: str, overlays: bool) -> None:
        """Private folders are kept in `store`, and the copies of settings are made in `copies`."""
        self._home, self._project, self._store, self._copies = home, project, store, copies
        self._overlays = overlays
        self._env: Mapping[str, str] = {}
        self._mounts: dict[str, Mount] = {}
        self._texts: dict[str, bytes] = {}
        self._stamps: dict[tuple[str, bool], object] = {}
        self.variables: dict[str, str] = {}
        """What commands need besides the mounts."""

    def mounts(self, env: Mapping[str, str]) -> dict[str, Mount]:
        is_stale = any(_stamp(*key) != stamp for key, stamp in self._stamps.items())
        if is_stale or env != self._env or not self._stamps:
            self._env, self._mounts, self._stamps = env, {}, {}
            self._texts, self.variables = {}, {}
            self._find()
        return self._mounts

    def locate(self, name: str) -> list[str]:
        """Where a name from the home may be: where variables move it, and then the usual place."""
        places = [
            value + name[len(moved) :]
            for variable, moved in _MOVED_BY.items()
            if is_within(name, moved)
            for value in self._paths_in(variable)[:1]
        ]
        if sys.platform == "darwin":
            moves = [(old, new) for old, new in _ON_MACOS.items() if is_within(name, old)]
            places += [f"{self._home}/{new}{name[len(old) :]}" for old, new in moves]
        return [*places, f"{self._home}/{name}"]

    def _find(self) -> None:
        system = MACOS_SYSTEM if sys.platform == "darwin" else SYSTEM
        self._add_system(system)
        named = [path for variable in _PROGRAM_VARIABLES for path in self._paths_in(variable)]
        for python in (sys.executable, os.path.realpath(sys.executable)):
            named += installation_of(os.path.dirname(python))
        for path in (*self._located(_PROGRAMS), *named, *self._on_path(system)):
            self._add(path, Exposure.READ)
        for path in self._located(_PRIVATE):
            if path in self._mounts:  # It is an installation too, as ~/.dotnet may be.
                self._add_cache(path, Exposure.READ)
            else:
                self._add(path, Exposure.PRIVATE)
        for path in self._located(_ENVIRONMENTS):
            self._add_cache(path, Exposure.READ)
        for path in (*self._located(_DOWNLOADS), *self._paths_in("CARGO_TARGET_DIR")):
            self._add_cache(path, Exposure.PRIVATE)
        for path in self._located(_SETTINGS):
            self._add_settings(path)
        for path in self._installations(system):
            self._hide_credentials_in(path)
        self._keep_pnpm_store()

    def _add_system(self, system: Iterable[str]) -> None:
        for path in system:
            self._mounts |= mount_of_real(path, Exposure.READ)
        for path in _SYSTEM_SECRETS:
            self._mounts |= mount_of_real(path, Exposure.HIDDEN) if os.access(path, os.R_OK) else {}

    def _installations(self, system: Iterable[str]) -> list[str]:
        """List the user's installations, with the folders that hold one for each project."""
        return [
            path
            for path, (exposure, _, _) in self._mounts.items()
            if exposure is Exposure.READ or (exposure is Exposure.CACHE and path.endswith("envs"))
            if not is_within_any(path, system)
        ]

    def _hide_credentials_in(self, folder: str) -> None:
        """Hide an installation's credentials, such as a `.env` among scripts or a tool's login.

        A `.pem` file here is more likely an authority's certificate, and a key would be masked.
        """
        with contextlib.suppress(OSError):
            for path in (f"{folder}/{name}" for name in os.listdir(folder)):
                is_secret = sensitive.has_secret_name(PurePath(path)) and not path.endswith(".pem")
                if is_secret and os.path.isfile(path) and not os.access(path, os.X_OK):
                    self._watch(path, content=True)
                    self._mounts |= mount_of_real(path, Exposure.HIDDEN)
        inner = "*" if folder.endswith("envs") else "envs/*"
        for prefix in (".", *glob.glob(inner, root_dir=folder)):
            for name in _SETTINGS_OF_ENVIRONMENTS:
                if os.path.isfile(path := os.path.normpath(f"{folder}/{prefix}/{name}")):
                    self._add_settings(path)

    def _keep_pnpm_store(self) -> None:
        """Pin pnpm's store. Unable to link from it, pnpm would start another and reinstall."""
        store = self.locate(".local/share/pnpm/store")[0]
        settings = self.locate(".config/pnpm/rc")[0]
        # For a project on another disk than the home, pnpm keeps a store on that disk.
        nearby = (f"{folder}/.pnpm-store" for folder in PurePath(self._project).parents)
        for path in filter(os.path.isdir, nearby):
            if disk_of(path) == disk_of(self._project) != disk_of(self._home):
                self._add_cache(store := os.path.normpath(path), Exposure.PRIVATE)
        texts = [self._texts.get(path, b"") for path in self._located(_PNPM_SETTINGS)]
        if not re.search(
            rb"store-?dir", b"".join([*texts, *map(os.fsencode, self._env)]), re.IGNORECASE
        ):
            line = os.fsencode(f"\nstore-dir={store}\n")
            self._add_copy(settings, self._texts.get(settings, b"") + line)
            self.variables["pnpm_config_store_dir"] = store  # From version 11, pnpm reads this.

    def _add(self, path: str, exposure: Exposure) -> None:
        # A variable or a setting may name the home, or a folder that holds other projects too.
        for place in dict.fromkeys((path, os.path.realpath(path))):
            if any(is_within(held, place) for held in (self._home, self._project)):
                return
        if is_within(path, self._project) and not is_within(self._home, self._project):
            return
        source = "" if exposure is Exposure.READ else self._private_folder(path)
        self._watch(path)
        if exposure is Exposure.PRIVATE:
            self._mounts[path] = Mount(exposure, source)
        else:
            # What a tool has installed names a linked folder by either of its paths.
            for place in (path, os.path.realpath(path)):
                self._mounts |= mount_of_real(place, exposure, source)

    def _add_cache(self, path: str, without_overlays: Exposure) -> None:
        self._watch(path)
        if os.path.isdir(path):
            self._add(path, Exposure.CACHE if self._overlays else without_overlays)
        elif not is_within(path, self._home) or path in map(self._env.get, _MOVED_BY):
            self._add(path, Exposure.PRIVATE)

    def _add_settings(self, path: str) -> None:
        if (path, True) in self._stamps:
            return
        self._watch(path, content=True)
        if not os.path.isfile(path):
            return
        with contextlib.suppress(OSError):
            settings = ToolSettings(path, self._home)
            self._add_copy(path, settings.without_credentials())
            for named in settings.files():
                self._add(named, Exposure.READ)
            for named in settings.caches():
                self._add(named, Exposure.PRIVATE)
                self._add_cache(named, Exposure.PRIVATE)
            for named in settings.included():
                self._add_settings(named)

    def _add_copy(self, path: str, text: bytes) -> None:
        # A copy is named for its content, so that a running command's never changes.
        copy = f"{self._copies}/{hashlib.sha256(text).hexdigest()[:16]}"
        if not os.path.exists(copy):
            os.makedirs(self._copies, exist_ok=True)
            with open(copy, "wb") as file:
                file.write(text)
        self._mounts[path], self._texts[path] = Mount(Exposure.COPY, copy), text

    def _on_path(self, system: Iterable[str]) -> Iterator[str]:
        """The folders on the PATH and the programs that they link to, with their installations."""
        for folder in self._paths_in("PATH"):
            is_users = is_within(folder, self._home) or not is_within_any(folder, system)
            if is_within(folder, self._project) or not (is_users or folder == "/usr/local/bin"):
                continue
            self._watch(folder, content=True)
            yield from (folder, *installation_of(os.path.realpath(folder)))
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                for link in (entry.path for entry in entries if entry.is_symlink()):
                    # A link may lead to another, which has to be there as well.
                    next_step = os.path.normpath(os.path.join(folder, os.readlink(link)))
                    for program in {next_step, os.path.realpath(link)}:
                        if os.path.isfile(program) and os.access(program, os.X_OK):
                            yield from (program, *installation_of(os.path.dirname(program)))

    def _located(self, names: Iterable[str]) -> list[str]:
        return [path for name in names for path in self.locate(name)]

    def _paths_in(self, variable: str) -> list[str]:
        values = self._env.get(variable, "").split(os.pathsep)
        return [os.path.normpath(value) for value in values if os.path.isabs(value)]

    def _private_folder(self, path: str) -> str:
        digest = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
        return f"{self._store}/caches/{digest}/changes"

    def _watch(self, path: str, *, content: bool = False) -> None:
        self._stamps[path, content] = _stamp(path, content)


def installation_of(folder: str) -> list[str]:
    """The folder that holds what the programs in a folder need, if there is one."""
    before, found, _ = folder.partition("/node_modules/")
    if found:
        return [f"{before}/node_modules"]
    prefix, name = os.path.split(folder)
    holds_more = prefix.endswith("/.local") or os.path.exists(f"{prefix}/.git")
    if name not in ("bin", "sbin", "shims") or holds_more:
        return []
    return [prefix] * any(os.path.exists(f"{prefix}/{mark}") for mark in _INSTALLATION_MARKS)


def disk_of(path: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.stat(path).st_dev
    return None


def _stamp(path: str, with_content: bool) -> object:
    # Most of the paths don't exist, and this finds that out in a third of the time of an error.
    if not os.access(path, os.F_OK):
        return None
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_ino, with_content and (status.st_ctime_ns, status.st_size)
    return None
