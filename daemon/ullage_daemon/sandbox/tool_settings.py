"""Reads the settings files of the user's tools: what is secret in them, and what they point to."""

import os
import re

from ullage_daemon.masking.parsing import secrets_of

_TOKEN_MIN_CHARS = 20
_SECRET = (
    r"(?:token|password|passwd|passphrase|secret|credentials?|api[-_.]?key|access[-_.]?key"
    r"|[_.]key|privatekey|_auth|authident|extraheader|cookiefile|[_.]pass|smtppass|_pat|_pwd)"
)
_QUOTED = r"""(?:"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_REMOVALS = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), replacement)
    for pattern, replacement in (
        # Comments are where old credentials are kept.
        (r"<!--[\s\S]*?-->|^[ \t\ufeff]*[#;].*\n?", ""),
        (r"(://[^/\s]+)/t/[^/\s]+", r"\1"),  # Conda puts a token in a channel's path.
        (r"(://)[^/\s\"'<>]*@", r"\1"),
        (rf"<(servers|packageSourceCredentials|apikeys|[\w.-]*{_SECRET})>[\s\S]*?</\1>", ""),
        # A whole line goes, with the lines that its value goes on in.
        (
            rf"^[ \t]*(?:[^\s=<{{\[]*{_SECRET}[\"']?|key)(?:[ \t]*[=:][ \t]*|[ \t]+(?=[\"']))"
            rf"(?:{_QUOTED}|\[[^\]]*\]|.*\\\r?\n)*.*\n?",
            "",
        ),
        (rf"({_SECRET}[\"']?[ \t]*[=:][ \t]*){_QUOTED}", r'\1""'),
        (rf"({_SECRET}=)[^\s\"'&;<]+", r"\1"),
        # Bundler names a server's credentials after the server.
        (r"^BUNDLE_\w+__\w+: [\"']?[^\s/]+$\n?", ""),
    )
]
_VALUE = r"""[ \t]*[=:> ][ \t]*["']?([^"'<\r\n]*[^"'<\s])"""
_CACHE_KEY = re.compile(
    r"(?:^[ \t]*(?:cache|cache[-_]dir|cache-?folder|store-?dir|virtualenvs\.path|GO(?:MOD)?CACHE)"
    rf"|<localRepository){_VALUE}",
    re.IGNORECASE | re.MULTILINE,
)
_FILE_KEY = re.compile(
    r"^[ \t]*(?:cafile|cert|cainfo|sslcainfo|excludesfile|attributesfile|hookspath|templatedir"
    rf"|template|org\.gradle\.java\.home){_VALUE}",
    re.IGNORECASE | re.MULTILINE,
)
_SECTION = re.compile(
    r"^[ \t]*\[(include|virtualenvs)[^\n]*\n([^\[]*)", re.IGNORECASE | re.MULTILINE
)
_PATH_KEY = re.compile(rf"^[ \t]*path{_VALUE}", re.IGNORECASE | re.MULTILINE)


class ToolSettings:
    """One file in any of the usual formats: INI, TOML, YAML, XML or Java properties."""

    def __init__(self, path: str, home: str) -> None:
        self._folder, self._home = os.path.dirname(path), home
        with open(path, "rb") as file:
            self._text = os.fsdecode(file.read())

    def without_credentials(self) -> bytes:
        text = self._text
        for pattern, replacement in _REMOVALS:
            text = pattern.sub(replacement, text)
        # What is left is a token under a name that doesn't give it away.
        for secret in list(secrets_of("", text)):
            text = text.replace(secret.value, "") if len(secret.value) >= _TOKEN_MIN_CHARS else text
        return os.fsencode(text)

    def caches(self) -> list[str]:
        return self._paths(_CACHE_KEY.findall(self._text) + self._in_sections("virtualenvs"))

    def files(self) -> list[str]:
        """What the tool reads besides, such as certificates and git's list of ignored names."""
        return self._paths(_FILE_KEY.findall(self._text))

    def included(self) -> list[str]:
        names = self._in_sections("include")
        return self._paths([n if n[0] in "~/" else f"{self._folder}/{n}" for n in names])

    def _in_sections(self, name: str) -> list[str]:
        bodies = [body for found, body in _SECTION.findall(self._text) if found.lower() == name]
        return _PATH_KEY.findall("\n".join(bodies))

    def _paths(self, values: list[str]) -> list[str]:
        home = r"^(~|\$HOME|\$\{(HOME|user\.home)\})(?=/)"
        paths = (re.sub(home, lambda _: self._home, value) for value in values)
        return [os.path.normpath(path) for path in paths if os.path.isabs(path)]
