import keyring.backends.fail
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.fakes.keyrings import MemoryKeyring
from ullage.domain.errors import SetupError
from ullage.settings.keys import delete_secret, read_secret, require_keyring, write_secret

SECRETS = st.builds(lambda text, times: text * times, st.text(max_size=7), st.integers(0, 1300))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(SECRETS, min_size=1, max_size=3))
@example(["a" * 1200, "a" * 1201, "🔑" * 700, "ullage-parts:00000000:2"])
def test_a_secret_of_any_length_comes_back_and_leaves_nothing_behind(use_keyring, secrets):
    kept = use_keyring(MemoryKeyring())

    for secret in secrets:
        write_secret("name", secret)
        assert read_secret("name") == secret
    delete_secret("name")

    assert kept.keys == {}


def test_a_long_secret_that_was_stored_whole_is_read(use_keyring):
    use_keyring(MemoryKeyring()).keys["name"] = "a" * 5000

    assert read_secret("name") == "a" * 5000


def test_a_write_that_fails_halfway_keeps_the_old_secret(use_keyring):
    class Filling(MemoryKeyring):
        def set_password(self, service, username, password):
            if len(self.keys) == 6:
                raise OSError("The vault is full.")
            super().set_password(service, username, password)

    kept = use_keyring(Filling())
    write_secret("name", "a" * 3000)
    before = dict(kept.keys)

    with pytest.raises(SetupError, match="not saved"):
        write_secret("name", "b" * 3000)

    assert kept.keys == before


def test_a_secret_that_is_replaced_while_it_is_read_comes_back_whole(use_keyring):
    replacements = ["b" * 3000]

    class Shared(MemoryKeyring):
        def get_password(self, service, username):
            if username.endswith(" 1") and replacements:
                write_secret("name", replacements.pop())
            return super().get_password(service, username)

    use_keyring(Shared())
    write_secret("name", "a" * 3000)

    assert read_secret("name") == "b" * 3000


async def test_the_probe_leaves_nothing_and_fails_without_a_keyring(use_keyring):
    kept = use_keyring(MemoryKeyring())
    await require_keyring()
    assert kept.keys == {}

    use_keyring(keyring.backends.fail.Keyring())
    with pytest.raises(SetupError, match="no keyring"):
        await require_keyring()
