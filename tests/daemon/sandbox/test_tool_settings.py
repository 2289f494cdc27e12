"""A settings file loses its credentials, and stays a file that its tool can read."""

import configparser
import tomllib
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ullage_daemon.sandbox.tool_settings import ToolSettings


def ini(text):
    configparser.ConfigParser(interpolation=None, delimiters="=").read_string(f"[top]\n{text}")


FILES = [
    (ini, "registry=https://kept.test/\n//kept.test/:_authToken={}\n"),
    (ini, "_auth = {}\r\n_password={}\r\nregistry=https://kept.test/\r\n"),
    (ini, "; old: {}\n[global]\nindex-url = https://me:{}@kept.test/simple\n"),
    (ini, "\ufeff# {}\nrepoPassword={}\nsigning.key={}\nurl=kept.test\n"),
    (ini, "sonatypePassword=a\\\n  {}\nurl=kept.test\n"),
    (ini, '[url "https://{}@kept.test/"]\ninsteadOf = gh:\n[http]\nextraHeader = Bearer {}\n'),
    (ini, "github=ghp_Zq8xK2mP4vR7nB1cD5fG9hJ3kL6wS0tY2uA4e\nurl=kept.test\n"),
    (ini, "GOPROXY=https://me:{}@kept.test,direct\n"),
    (str, '"//kept.test/:_authToken" "{}"\nregistry "https://kept.test"\n'),
    (tomllib.loads, '[registries.a]\nindex = "https://kept.test"\ntoken = "{}"\n'),
    (tomllib.loads, 'registry = {{ url = "https://kept.test", token = "{}" }}\n'),
    (tomllib.loads, 'password = """\n{}\n"""\nurl = "https://kept.test/?token={}"\n'),
    (tomllib.loads, '[env]\nAWS_SECRET_ACCESS_KEY = "{}"\nSTRIPE_KEY = "{}"\nA = "kept.test"\n'),
    (yaml.safe_load, "npmScopes:\n  a:\n    npmAuthToken: {}\n    npmRegistryServer: kept.test\n"),
    (yaml.safe_load, "channels:\n  - https://kept.test/t/{}/main\n"),
    (yaml.safe_load, 'BUNDLE_GEMS__A__TEST: "me:{}"\nBUNDLE_PATH: "kept.test"\n'),
    (
        ElementTree.fromstring,
        "<settings><!-- {} --><servers><server><value>{}</value></server></servers><proxies>"
        "<proxy><host>kept.test</host><password>{}</password></proxy></proxies>"
        "<properties><gpg.passphrase>{}</gpg.passphrase></properties></settings>",
    ),
]


@pytest.mark.parametrize(("parse", "template"), FILES)
@given(secret=st.from_regex(r"Zq[A-Za-z0-9_+=.-]{1,30}", fullmatch=True))
def test_the_credential_goes_and_the_rest_stays(tmp_path_factory, parse, template, secret):
    path = tmp_path_factory.getbasetemp() / "settings"
    path.write_bytes(template.format(*[secret] * 9).encode())

    text = ToolSettings(str(path), "/home/me").without_credentials().decode("utf-8-sig")

    assert "Zq" not in text
    assert "kept.test" in text
    parse(text)
