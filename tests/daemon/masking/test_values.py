"""Which values count as secrets, and which files hold them."""

from pathlib import PurePath

import pytest

from ullage_daemon.masking.parsing import secrets_of
from ullage_daemon.protocol.secret_values import Strength
from ullage_daemon.protocol.sensitive import has_secret_name

WORD, GUESSABLE, STRONG = Strength.WORD, Strength.GUESSABLE, Strength.STRONG


@pytest.mark.parametrize(
    "line",
    [
        *("JWT_EXPIRY_MS=86400000", "JWT_LEEWAY=30s", "TOKEN_LIMIT=100", "MAX_TOKEN=4096"),
        *("AUTH_USER_MODEL=accounts.User", r"AUTH_GUARD=App\Http\Guard", "AUTH_STRATEGY=jwt"),
        *("JWT_CLAIMS=sub,email,role", "COOKIE_SAMESITE=Lax", "CACHE_KEY=shop_cart_v2"),
        *("AUTH_ENDPOINT=https://auth.example.com/oauth2/token", "AWS_SECRET_NAME=My-Project"),
        *("PASSWORD_RESET_URL=http://localhost:3000/@me/reset", "REQUIRE_PASSWORD=true"),
        *("SSH_KEY=~/.ssh/id_rsa", "GOOGLE_APPLICATION_CREDENTIALS=keys/a1b2c3d4.json"),
        *("DB_PASSWORD=", "DB_PASSWORD=${OTHER}", "TOKEN=$(pass show a)", "API_KEY=<your key>"),
        *("CLIENT_ID=1a2b3c4d5e6f7a8b9c0d1e2f", "STRIPE_PUBLISHABLE_KEY=pk_1a2b3c4d5e6f7a8b9c0d"),
        *("DATABASE_URL=postgres://me:${PW}@db/app", "# Ask an admin for the password."),
        *("SUBNET=subnet-0a1b2c3d4e5f6a7b8", "# Get a key from https://example.com/v2/keys"),
    ],
)
def test_settings_are_no_secrets(line):
    assert list(secrets_of(".env", f"{line}\nNEXT=line\n")) == []


@pytest.mark.parametrize(
    ("line", "value", "strength"),
    [
        ("DB_PASSWORD={}", "postgres", WORD),
        ("DB_PASSWORD={}", "12345678", WORD),
        ("API_KEY={}", "your-api-key-here", WORD),
        ("PASSWORD_FOR_STAGING={}", "letmein", WORD),
        ("DB_PASSWORD={}", "Summer2024", GUESSABLE),
        ("SECRET_KEY={}", "correct-horse-battery-staple", GUESSABLE),
        ("MAIL_PASS='{}'", "abcd efgh ijkl mnop", GUESSABLE),
        ("REDIS_KEY={}", "app:sessions", GUESSABLE),
        ("LICENCE={}", "acme-licence-8841", GUESSABLE),
        ("# The password was {}, until May.", "Wint3r!2020", STRONG),
        ("DB_PASSWORD={}", "x7k2m9qp", STRONG),
        ("DB_PASSWORD='{}'", "$2b$12$abc!def", STRONG),
        ("DB_PASSWORD={}", "$ecret!pass", STRONG),
        ("DB_PASSWORD={}", "ab#cd!ef", STRONG),
        ("AWS_SECRET_ACCESS_KEY={}", "/Ja1rXUt9FEmI/K7MDeNG/bPx2fiCY", STRONG),
        ("STRIPE_KEY={}", "sk_dummy_abcdef123456", STRONG),
        ("MAILER={}", "1a2b3c4d5e6f7a8b9c0d1e2f", STRONG),
        ("URL=mysql://me:{}@db/app", "p@ss/w0rd", STRONG),
        ("URL=jdbc:mysql://db/app?user=me&password={}&ssl=1", "x7k2m9qp", STRONG),
        ("SLACK_WEBHOOK=https://hooks.example.com/T000/B000/{}", "dUmMy0123", STRONG),
        ('PRIVATE_KEY="first-1!x\n{}"', "second-2!y", STRONG),
    ],
)
def test_secrets_and_how_safely_they_are_told_from_text(line, value, strength):
    found = {secret.value: secret.strength for secret in secrets_of(".env", line.format(value))}
    assert found[value] is strength


def test_terraforms_identifiers_and_certificates_are_no_secrets():
    state = '{"id":"subnet-0a1b2c3d4e5f6a7b8","vpc":"vpc-0a1b2c3d4e5f6a7b8","password":"tiger"}'
    assert [secret.value for secret in secrets_of("terraform.tfstate", state)] == ["tiger"]
    certificate = f"-----BEGIN CERTIFICATE-----\n{'aB1c' * 16}\n-----END CERTIFICATE-----\n"
    assert list(secrets_of("ca.pem", certificate)) == []


def test_a_word_inside_a_key_block_is_no_line_of_the_key():
    text = "-----BEGIN PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nPASSWORD aB1c_aB1c\n"
    assert [secret.value for secret in secrets_of("a.key", text)] == ["aB1c_aB1c"]


def test_names_of_files_of_secrets():
    secret = ".ENV .env-prod .env~ prod.env.bak a.tfvars.json a.tfstate.backup secrets.prod.yaml"
    ordinary = ".env.example .env.sample.bak secrets.py environment.ts id_rsa.pub main.py.orig"
    assert all(has_secret_name(PurePath(name)) for name in secret.split())
    assert not any(has_secret_name(PurePath(name)) for name in ordinary.split())
