"""The project's secrets in the results of real commands, and its source left as it is."""

import base64
import json
import random
import re
import shutil
import string
import subprocess
import sys

import pytest

from ullage_daemon.protocol.secrets import MASK
from ullage_daemon.protocol.workspace import ReadDocuments


def made_up(length, seed, alphabet=string.ascii_letters + string.digits):
    """Keys are made when the test runs, so that no scanner takes this file for a leak."""
    return "".join(random.Random(seed).choices(alphabet, k=length))


STRONG = made_up(32, "strong")
GITHUB = "ghp_" + made_up(36, "github")
KEY_LINES = [made_up(64, number) for number in range(3)]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----\n"])


def git(harness, *arguments):
    subprocess.run(["git", *arguments], cwd=harness.root, check=True, capture_output=True)


def commit(harness, files):
    git(harness, "init", "-q")
    harness.put(".gitignore", ".env\n")
    for name, content in files.items():
        harness.put(name, content)
    git(harness, "add", "-A")
    git(harness, "commit", "-qm", "Start")


async def printed(harness, command):
    return (await harness.run(command)).text.rpartition("[exit")[0]


FILES = {
    ".env": ("DB_PASSWORD=postgres\n# OLD_PASSWORD=letmein\n", ["postgres", "letmein"]),
    "api/.env.local": ("export ADMIN_PASSWORD='admin' # the usual\r\n", ["'admin'"]),
    "a/b/c/prod.env": ('\ufeffPIN_PASSWORD=123456\nPASSWORD="two words"\n', ["123456", "two wo"]),
    ".env.bak": ("MAIL_PASSWORD=пароль-почты\n", ["пароль"]),
    ".npmrc": (
        "//r.example.com/:_authToken=abc-def\n//r/:_password=bnBtcGFzcw==\n",
        ["abc-", "bnB"],
    ),
    "infra/prod.tfvars": (
        'db_password = "tiger"\nlogins = { password = "lion" }\n',
        ["tiger", "lion"],
    ),
    "server.pem": (PEM, KEY_LINES),
    "config/secrets.yaml": ("db:\n  password: qwerty\nmailer: zxcvbn\n", ["qwerty", "zxcvbn"]),
    "secrets.yml": (
        "token: |\n  first-line-of-it-1\npasswords:\n  - dragon2024\n",
        ["first-", "drag"],
    ),
    "credentials.json": ('{"web":{"client_secret":"monkey","pass":"a\\"b"}}', ["monkey", 'a\\"b']),
    "service-account.json": (json.dumps({"private_key": PEM}), KEY_LINES),
    ".netrc": ("machine a.example.com login me password shadow\n", ["shadow"]),
    ".pgpass": ("localhost:5432:shop:me:sunshine\n", ["sunshine"]),
    ".pypirc": ("[pypi]\nusername = me\npassword = football\n", ["football"]),
    ".git-credentials": ("https://me:princess@example.com\n", ["princess"]),
    ".envrc": ("export A=1 REDIS_URL=redis://:baseball@cache\n", ["baseball"]),
    ".dev.vars": ("DB=Server=db;Password=welcome;Pooling=true\n", ["welcome"]),
    "config/master.key": (made_up(32, 1, "0123456789abcdef"), [made_up(32, 1, "0123456789abcdef")]),
    "secret": ("trustno\n", ["trustno"]),
    ".env.old": (f"MAILER={STRONG}\n# it was {STRONG[::-1]}\n", [STRONG, STRONG[::-1]]),
}


@pytest.mark.parametrize("in_git", [False, True])
async def test_a_search_of_the_project_shows_no_secret_of_any_kind_of_file(harness, in_git):
    for name, (content, _) in FILES.items():
        harness.put(name, content)
    if in_git:
        commit(harness, {})

    text = await printed(harness, "grep -rn --exclude-dir=.git '' .")

    assert [each for _, secrets in FILES.values() for each in secrets if each in text] == []
    assert f"./.env:1:DB_PASSWORD={MASK}\n./.env:2:# OLD_PASSWORD={MASK}\n" in text
    assert "username = me\n" in text


async def test_a_dev_server_in_the_sandbox_reads_dotenv_and_its_log_is_masked(harness):
    await harness.use_sandbox()
    harness.put(".env", f"API_KEY={STRONG}\n")
    output = await harness.run(". ./.env; echo ${#API_KEY} $API_KEY; sleep 600", background=True)
    assert output.text.startswith(f"32 {MASK}\n")


async def test_credentials_in_gits_settings_are_masked_from_a_subfolder_too(harness):
    commit(harness, {"sub/a": ""})
    harness.put(".env", f"API_KEY={STRONG}\n")
    token, header = made_up(40, 2, "0123456789abcdef"), base64.b64encode(b"me:s3cond-pw").decode()
    git(harness, "remote", "add", "a", f"https://{token}@example.com/a.git")
    git(harness, "remote", "add", "b", "https://me:password@example.com/b.git")
    git(harness, "remote", "add", "c", "ssh://git@example.com/c.git")
    git(harness, "config", "http.extraheader", f"AUTHORIZATION: basic {header}")
    await harness.reopen(harness.root / "sub")

    text = await printed(harness, "git remote -v; git config -l; cat ../.e*")

    assert f"a\thttps://{MASK}@example.com/a.git (fetch)" in text
    assert f"b\thttps://me:{MASK}@example.com/b.git (fetch)" in text
    assert "c\tssh://git@example.com/c.git (fetch)" in text
    assert not any(secret in text for secret in (token, header, STRONG))


def python(expression):
    imports = "import base64, html, json, urllib.parse as u"
    return f"{sys.executable} -c '{imports}; t = open(\"copy\").read(); print({expression})'"


@pytest.mark.parametrize(
    "command",
    [
        *("base64 copy", "base64 -w0 copy", "base64 -w 20 copy", "(echo; cat copy) | base64"),
        *("base32 copy", "xxd copy", "xxd -p copy", "xxd -g1 -u copy", "xxd -i copy"),
        *("hexdump -C copy", "hexdump copy", "hexdump -c copy", "od copy", "od -x copy"),
        *("od -c copy", "od -An -c copy", "od -b copy", "od -An -tx1 copy", "od -Ax -tx1z copy"),
        python("json.dumps(t)"),
        python("u.quote(t)"),
        python("html.escape(t)"),
        python("t.encode()"),
        python("json.dumps(base64.encodebytes(t.encode()).decode())"),
    ],
)
async def test_an_encoded_copy_is_masked_and_tells_nothing_of_the_secrets(harness, command):
    """Whatever the secrets are, what is printed is the same."""
    if not shutil.which(command.lstrip("(").split()[0].rstrip(";")):
        pytest.skip("that program is not installed")
    texts = []
    for weak, odd, strong in [("admin", 'p&ß"w/0rd', STRONG), ("tiger", 'q&ü"z/1ne', STRONG[::-1])]:
        content = f"NAME=a public first line\nPASSWORD={weak}\nB_SECRET='{odd}'\nKEY={strong}\n"
        harness.put(".env", content)
        harness.put("copy", content)
        texts.append(await printed(harness, command))
    assert MASK in texts[0]
    assert texts[0] == texts[1]


async def test_a_binary_key_store_and_a_utf16_file_are_masked(harness):
    store = random.Random(1).randbytes(960)
    harness.put("release.jks", store)
    harness.put("win.env", f"TOKEN={STRONG}\r\n".encode("utf-16"))
    text = await printed(harness, "base64 -w0 release.jks; echo; cat win.env")
    assert text.replace(MASK, "").startswith("\n")
    assert f"TOKEN={MASK}" in text


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
async def test_a_real_key_is_masked_and_its_certificate_is_not(harness):
    await harness.run(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -keyout a.key -out a.crt"
    )
    assert MASK not in await printed(harness, "cat a.crt; openssl x509 -text -in a.crt")
    private = (await printed(harness, "openssl rsa -text -in a.key")).partition("privateExponent")[
        2
    ]
    assert MASK in private
    assert not re.search(r"\w\w:\w\w|[\w+/]{20}", private)


async def test_a_part_of_a_key_is_masked(harness):
    harness.put(".env", f"API_KEY={STRONG}\n")
    assert STRONG[4:12] not in await printed(harness, "grep -rh API . | cut -c1-28")


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD={}",
        'declare -x DB_PASSWORD="{}"',
        "{{'DB_PASSWORD': '{}', 'DEBUG': '1'}}",
        "('DB_PASSWORD', '{}')",
        "      DB_PASSWORD: {}",
        "Settings(db_password='{}')",
        '{{\\"password\\":\\"{}\\"}}',
        "connecting: host=db password={} user=me",
        "+ mysql --password {}",
        "<password>{}</password>",
        "postgresql://me:{}@db/app",
    ],
)
async def test_a_weak_password_is_masked_where_it_stands_as_one(harness, line):
    harness.put(".env", "DB_PASSWORD=postgres\n")
    harness.put("app.log", line.format("postgres") + "\nuser=postgres image: postgres\n")
    expected = line.format(MASK) + "\nuser=postgres image: postgres\n"
    assert await printed(harness, "cat app.log") == (await harness.read("app.log")).text == expected


@pytest.mark.parametrize(
    "command",
    [
        ". ./.env; echo $DB_PASSWORD",
        '. ./.env; echo "it is [${DB_PASSWORD}]"',
        "cut -d= -f2 .env",
        ". ./.env; printf $DB_PASSWORD | base64",
    ],
)
async def test_a_weak_password_is_masked_when_a_command_asks_for_it(harness, command):
    harness.put(".env", "DB_PASSWORD=postgres\n")
    assert MASK in await printed(harness, command)
    assert await printed(harness, "echo postgres") == "postgres\n"


async def test_a_weak_password_is_masked_beside_another_secret_of_its_file(harness):
    harness.put("conf/.env", "DB_PASSWORD=letmein\nAPI_KEY=x7K2m9qPz4Lw8Rt1\nPORT=3000\n")

    text = await printed(harness, "cut -d= -f2 conf/.e*; echo the letmein")

    assert text == f"{MASK}\n{MASK}\n3000\nthe letmein\n"


SETTINGS = """JWT_EXPIRY_MS=86400000
AUTH_USER_MODEL=accounts.User
AUTH_HANDLER=accounts.auth.TokenHandler
SESSION_COOKIE_SECURE=true
CACHE_KEY=shop_cart_v2
AUTH_SERVICE_URL=http://localhost:8000
STRIPE_SECRET=sk_test_replace_me_0123
DB_PASSWORD=postgres
ADMIN_PASSWORD=password
SEED_PASSWORD=password123
"""
SOURCE = """DAY_MS = 86400000
MODEL, HANDLER = "accounts.User", "accounts.auth.TokenHandler"
CACHE, SERVICE = "shop_cart_v2", "http://localhost:8000"
if secret == "sk_test_replace_me_0123": warn()
DB_PASSWORD = os.getenv("DB_PASSWORD", "postgres")
ENGINE = "postgres"
connect(user="postgres", password=password)
login("admin", "password123")
URL = f"postgres://{user}:{password}@{host}/app" or "postgres://app:postgres@localhost/app"
"""


@pytest.mark.parametrize("state", ["committed", "untracked", "no repository"])
async def test_source_is_never_masked_and_its_lines_can_be_edited(harness, state):
    files = {"app.py": SOURCE, ".env.example": "STRIPE_SECRET=sk_test_replace_me_0123\n"}
    if state != "no repository":
        commit(harness, files if state == "committed" else {})
    for name, content in {**files, ".env": SETTINGS}.items():
        harness.put(name, content)

    assert (await harness.read("app.py")).text == SOURCE
    assert await printed(harness, "cat app.py") == SOURCE
    assert MASK not in (await harness.search("pass|secret|MS")).text
    assert not (await harness.edit("app.py", "DAY_MS = 86400000", "DAY_MS = 1")).is_error
    assert await printed(harness, "grep -rn DB_PASSWORD .env app.py") == (
        f".env:8:DB_PASSWORD={MASK}\napp.py:5:{SOURCE.splitlines()[4]}\n"
    )
    assert await printed(harness, "grep -rh SEED_ .") == f"SEED_PASSWORD={MASK}\n"


async def test_what_tracked_files_hold_is_not_masked_even_after_they_change(harness):
    fixture = f"token {GITHUB}\nkey {STRONG}\n{PEM}"
    compose = "POSTGRES_PASSWORD: postgres\n"
    commit(harness, {"fixture.txt": fixture, "compose.yml": compose})
    harness.put(".env", f"API_KEY={STRONG}\nPOSTGRES_PASSWORD=postgres\n")

    await harness.run("echo more >> fixture.txt")

    assert await printed(harness, "cat fixture.txt compose.yml") == f"{fixture}more\n{compose}"
    assert await printed(harness, "grep -rh ^POSTGRES_PASSWORD= .") == f"POSTGRES_PASSWORD={MASK}\n"


@pytest.mark.parametrize(
    "copying",
    [
        "cat .env >> README.md; git diff",
        "cp .env copy.txt; git add -A; git commit -qm Oops; git show",
        "git add -f .env; git commit -qm Oops; git show",
        "cp .env .env.example; cat .env.example",
        "mv .env notes; cat notes",
        "cat .e*; rm .env",
    ],
)
async def test_a_copy_that_a_command_makes_is_still_secret(harness, copying):
    commit(harness, {"README.md": "Hello\n"})
    harness.put(".env", f"API_KEY={STRONG}\n")
    assert f"API_KEY={MASK}\n" in await printed(harness, copying)


async def test_files_are_masked_as_they_come_and_change(harness):
    harness.put("api/.env", "STRIPE_KEY=sk_dummy_abcdef123456\n")
    assert await printed(harness, "grep -rh STRIPE .") == f"STRIPE_KEY={MASK}\n"

    harness.put("api/.env", "STRIPE_KEY=sk_dummy_uvwxyz654321\n")
    harness.put("apps/web/prod.env", "STRIPE_KEY=sk_dummy_ghijkl000000\n")
    assert await printed(harness, "grep -rh STRIPE .") == f"STRIPE_KEY={MASK}\n" * 2

    making = "mkdir -p new/deep; echo SECRET=$RANDOM-$RANDOM-x | tee new/deep/.env"
    assert await printed(harness, making) == f"SECRET={MASK}\n"
    await harness.run("mv api/.env notes")
    assert (await harness.read("notes")).text == f"STRIPE_KEY={MASK}\n"


async def test_a_linked_file_is_followed(harness):
    target = harness.user_home / "shared"
    (harness.root / ".env").symlink_to(target)
    for value in (STRONG, STRONG[::-1]):
        target.write_text(f"API_KEY={value}\n")
        assert await printed(harness, "cat .env") == f"API_KEY={MASK}\n"


async def test_secrets_are_known_before_any_command_has_run(harness):
    harness.put("api/.env", f"API_KEY={STRONG}\n")
    harness.put("AGENTS.md", f"Use {STRONG}.")
    (rules,) = await harness.executor.call(ReadDocuments(["AGENTS.md"], 1000))
    assert rules.text == (await harness.read("AGENTS.md")).text == f"Use {MASK}."


@pytest.mark.parametrize(
    "line",
    [
        f"using {GITHUB}",
        "id AKIA" + made_up(16, 3, string.ascii_uppercase),
        f"key=sk-proj-{made_up(48, 4)}",
        f"xoxb-12345-{made_up(24, 5)}",
        f"eyJ{made_up(20, 6)}.eyJ{made_up(40, 7)}.{made_up(43, 8)}",
        f"> Authorization: Bearer {STRONG}",
        f"GET /hook?access_token={STRONG}&page=2",
        "mongodb+srv://me:Tr0ub4dor@cluster.example.com/db",
        PEM,
    ],
    ids=range(9),
)
async def test_known_shapes_are_masked_wherever_they_come_from(harness, line):
    harness.put("config.py", line)
    assert MASK in (await harness.read("config.py")).text
    assert MASK in await printed(harness, "mv config.py out.log; cat out.log")


async def test_look_alikes_in_documentation_are_left_alone(harness):
    text = (
        f"ghp_{'x' * 36} AKIAIOSFODNN7EXAMPLE task-management-dashboard-component-library\n"
        "Authorization: Bearer YOUR_ACCESS_TOKEN\nhttp://localhost:5173/@vite/client\n"
        "redis://user:password@host redis://u:${PASSWORD}@host redis://u:%s@host git@host:a/b\n"
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----\n"
    )
    harness.put("notes.txt", text)
    assert (await harness.read("notes.txt")).text == text


async def test_a_made_up_token_that_the_model_writes_can_be_read_back(harness):
    await harness.write("test_login.py", f'TOKEN = "{GITHUB}"\n')
    assert GITHUB in (await harness.read("test_login.py")).text


async def test_masks_that_are_longer_than_their_secrets_stay_within_the_cap(harness):
    harness.put(".env", "PW=a1\n")
    harness.put("log", "PW=a1\n" * 2000)
    for output in (
        await harness.read("log", max_bytes=900),
        await harness.run("cat log", max_bytes=900),
    ):
        assert 500 < len(output.text.encode()) <= 900
        assert "a1" not in output.text
