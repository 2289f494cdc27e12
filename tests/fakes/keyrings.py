"""A keyring that lives as long as a test."""

import threading
from urllib.parse import quote

import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.errors import PasswordDeleteError


class MemoryKeyring(KeyringBackend):
    priority = -2  # Never chosen by itself.

    def __init__(self):
        self.keys = {}
        self.unlocked = threading.Event()
        self.unlocked.set()

    def get_password(self, service, username):
        return self.keys.get(username)

    def set_password(self, service, username, password):
        self.unlocked.wait()
        if len(password.encode("utf-16-le")) > 2560:
            raise OSError(1783, "The stub received bad data.")  # As on Windows.
        self.keys[username] = password

    def delete_password(self, service, username):
        if self.keys.pop(username, None) is None:
            raise PasswordDeleteError("There is no such password.")


class FolderKeyring(KeyringBackend):
    """A keyring that several processes can share."""

    priority = -2

    def __init__(self, folder):
        self._file = lambda username: folder / quote(username, safe="")

    def get_password(self, service, username):
        try:
            return self._file(username).read_text()
        except FileNotFoundError:
            return None

    def set_password(self, service, username, password):
        self._file("draft").write_text(password)
        self._file("draft").replace(self._file(username))

    def delete_password(self, service, username):
        self._file(username).unlink()


@pytest.fixture
def use_keyring():
    before = keyring.get_keyring()
    yield lambda backend: keyring.set_keyring(backend) or backend
    keyring.set_keyring(before)
