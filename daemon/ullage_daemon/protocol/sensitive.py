"""Which paths hold secrets, and which hold something that later runs outside the sandbox."""

import re
from collections.abc import Iterable
from pathlib import PurePath

CREDENTIAL_STORES = (
    *(".ssh", ".gnupg", ".password-store", ".netrc", ".git-credentials", ".config/git/credentials"),
    *(".aws", ".azure", ".config/gcloud", ".oci", ".config/doctl", ".kube", ".docker"),
    *(".config/gh", ".config/glab-cli", ".config/op", ".config/rclone", ".config/sops"),
    *(".npmrc", ".pypirc", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens"),
    *(".vault-token", ".terraform.d/credentials.tfrc.json", ".pgpass", ".my.cnf", ".Xauthority"),
    *(".local/share/keyrings", ".local/share/kwalletd", ".pki", "Library/Keychains"),
    *(".mozilla", ".thunderbird", ".config/google-chrome", ".config/chromium"),
    *(".config/BraveSoftware", ".config/microsoft-edge", "Library/Cookies"),
    *("Library/Application Support/Google/Chrome", "Library/Application Support/Firefox"),
    *(".bash_history", ".zsh_history", ".local/share/fish/fish_history"),
    *(".codex/auth.json", ".claude/.credentials.json", ".config/github-copilot"),
    *(".config/ullage", ".local/share/ullage", "Library/Application Support/ullage"),
)
"""These paths are relative to the user's home."""

STARTUP_FILES = (
    *(".profile", ".bash_profile", ".bash_login", ".bashrc", ".zshenv", ".zprofile", ".zshrc"),
    *(".gitconfig", ".config/git", ".config/fish", ".config/autostart", ".config/systemd"),
    *(".ssh", "Library/LaunchAgents", ".bash_aliases", ".bash_logout", ".zlogin", ".vimrc"),
)
"""These are relative to the home, and matter when the workspace is the home or holds it."""

HOOK_FOLDERS = (".husky", ".githooks", ".lefthook")

RUNS_LATER = frozenset(
    {
        *HOOK_FOLDERS,
        *(".pre-commit-config.yaml", "lefthook.yml", "lefthook.yaml", ".lefthook.yml"),
        *("lefthook-local.yml", ".envrc", "mise.toml", ".mise.toml", "mise.local.toml"),
        *(".vscode", ".idea", ".run", ".zed", ".helix", ".devcontainer", ".devcontainer.json"),
        *(".exrc", ".nvim.lua", ".nvimrc", ".lazy.lua", ".dir-locals.el", ".gdbinit"),
        *(".ullage", ".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".grok", ".kiro"),
        *(".opencode", "opencode.json", "opencode.jsonc", ".windsurf", ".roo", ".aider.conf.yml"),
        *(".amazonq", ".continue", ".kilocode", ".qwen", ".factory", ".crush.json", "crush.json"),
        *(".pre-commit-config.yml", "prek.toml", "lefthook.toml", ".overcommit.yml"),
        *(".mise.local.toml", ".fleet", ".lvimrc", ".lldbinit"),
    }
)
"""The files and folders, anywhere in a project, that git, shells, editors and agents run."""
_RUNS_LATER_ENDINGS = (".code-workspace", ".sublime-project")

KEY_FILE_ENDINGS = (".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx")

_SECRET_ENDINGS = (
    *KEY_FILE_ENDINGS,
    *(".env", ".tfvars", ".tfvars.json", ".tfstate", ".secret", ".secrets", ".kubeconfig"),
)
_SECRET_NAME = re.compile(
    r"\.env([._-].+)?|\.envrc(\..+)?|\.dev\.vars(\..+)?|[._]netrc|\.git-credentials|kubeconfig"
    r"|\.(npmrc|pypirc|pgpass|htpasswd|my\.cnf|s3cfg|dockercfg|vault[-_]?pass(word)?(\.txt)?)"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|(service[-_]?account|client_secret).*\.json"
    r"|\.?(secrets?|credentials)((\.\w+)?\.(json|ya?ml|toml|ini|properties))?"
)
_BACKUP_ENDINGS = (".bak", ".backup", ".old", ".orig", ".save", ".local", "~")
_INSTALLED_PROGRAM = re.compile(r"(^|/)(\.?venv/(bin|scripts)|node_modules/\.bin)/")
_TEMPLATE = re.compile(r"(^|[._-])(example|sample|template|dist)([._-]|$)")


def has_secret_name(path: PurePath) -> bool:
    return is_of_secret_kind(path.name) and not is_template(path.name)


def is_of_secret_kind(name: str) -> bool:
    """Whether files of this name, templates included, hold secrets. It must be quick."""
    name = name.lower()
    if name.endswith(_SECRET_ENDINGS) or _SECRET_NAME.fullmatch(name):
        return True
    if not name.endswith(_BACKUP_ENDINGS):
        return False
    return is_of_secret_kind(name[:-1] if name.endswith("~") else name.rpartition(".")[0])


def is_template(name: str) -> bool:
    return bool(_TEMPLATE.search(name.lower()))


def is_control_path(path: PurePath) -> bool:
    """Whether something may run the file unasked. Review doesn't show installed programs."""
    # Windows ignores a name's trailing dots and spaces.
    parts = [part.lower().rstrip(". ") for part in path.parts]
    is_installed = bool(_INSTALLED_PROGRAM.search("/".join(parts)))
    return is_installed or ".git" in parts or bool(running_later(parts))


def running_later(names: Iterable[str]) -> list[str]:
    """Return the names of files and folders that something may run without asking."""
    return [name for name in names if name in RUNS_LATER or name.endswith(_RUNS_LATER_ENDINGS)]


def is_setting_of_home(name: str) -> bool:
    """Whether something directly in the home holds settings or programs, and no work."""
    return name.startswith(".") or name in ("bin", "Library")


class PathSet:
    """Paths and all under them. It ignores case, so use it only to deny and never to allow."""

    def __init__(self, paths: Iterable[PurePath]) -> None:
        self._prefixes = tuple(map(_prefix, paths))

    def contains(self, path: PurePath) -> bool:
        return _prefix(path).startswith(self._prefixes)


def _prefix(path: PurePath) -> str:
    return f"{path.as_posix().lower()}/"
