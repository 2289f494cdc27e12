"""Ordinary jobs with the real tools, in the default mode, in projects that the user has set up."""

import os
import re
import shutil
import socket
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.daemon.sandbox.support import free_port, is_free, plant, with_hosts, without_overlays
from tests.fakes.provider import call
from tests.harness import Chat, until
from tests.toolchains.registry import HOST, MAVEN_REPOSITORY, registry
from ullage.domain.live import Answer, ApprovalRequest, Verdict
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec

pytestmark = [pytest.mark.toolchains, pytest.mark.timeout(600)]

REAL_RUSTUP_HOME = str(Path.home() / ".rustup")
SECRET = "dummy-credential-0123"
HOME = {
    ".gitconfig": '[user]\nname = Test\nemail = a@example.com\n[protocol "file"]\nallow = always\n',
    ".npmrc": f"registry=URL/npm/\n//{HOST}/:_authToken={SECRET}\n",
    ".yarnrc": 'registry "URL/npm/"\n',
    ".config/uv/uv.toml": '[[index]]\nurl = "URL/simple"\ndefault = true\n',
    ".config/pip/pip.conf": f"[global]\nindex-url = URL/simple\ntrusted-host = {HOST}\n",
    ".config/go/env": "GOPROXY=URL/go\nGOSUMDB=off\nGOFLAGS=-modcacherw\nGOTOOLCHAIN=local\n",
    ".cargo/config.toml": '[source.crates-io]\nreplace-with = "own"\n'
    '[source.own]\nregistry = "sparse+URL/cargo/"\n',
    ".m2/settings.xml": "<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf>"
    "<url>LOCAL_URL/maven</url></mirror></mirrors><servers><server><id>other</id>"
    f"<password>{SECRET}</password></server></servers></settings>",
}


@dataclass(frozen=True)
class Project:
    programs: str
    setup: str
    """What the user has done in their own shell."""
    files: dict[str, str] = field(default_factory=dict)
    folder: str = "."


def pom():
    def plugin(name):
        versions = (MAVEN_REPOSITORY / "org/apache/maven/plugins" / name).glob("*")
        latest = max(versions, key=lambda v: [*map(int, v.name.split("."))], default=Path())
        return f"<plugin><artifactId>{name}</artifactId><version>{latest.name}</version></plugin>"

    names = ("resources", "compiler", "surefire", "jar", "install")
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>app</artifactId>"
        "<version>1</version><properties><maven.compiler.release>11</maven.compiler.release>"
        f"</properties><build><plugins>{''.join(plugin(f'maven-{n}-plugin') for n in names)}"
        "</plugins></build></project>"
    )


PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n'
PYPROJECT += 'dependencies = ["tiny"]\n'
POETRY_SOURCE = '[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "own"\n'
PACKAGE = {"package.json": '{"scripts": {"test": "node -r tiny -e 0"}, "license": "MIT"}'}
CRATE = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\ntiny = "1"\n'
MAIN_RS = "fn main() { tiny::run() }\n#[test]\nfn works() { main() }\n"
PAGE = {"index.html": "<body><script>document.write('wor' + 'ks')</script>"}
LAUNCH = (
    "require('playwright-core').chromium.launch().then(async browser => {"
    "const page = await browser.newPage(); await page.goto('file://' + process.cwd() + "
    "'/index.html'); console.log(await page.innerText('body')); await browser.close() })"
)

UV = Project("uv", "uv sync -q", {"pyproject.toml": PYPROJECT})
PIP = Project("python3", "python3 -m venv .venv && .venv/bin/pip -q install tiny")
POETRY = Project(
    "poetry",
    "poetry install -q",
    {"pyproject.toml": f'{PYPROJECT}{POETRY_SOURCE}url = "URL/simple"\n'},
)
NPM = Project("npm", "npm install --no-audit tiny", PACKAGE)
PNPM = Project("pnpm", "pnpm add tiny", PACKAGE)
YARN = Project("yarn", "yarn add tiny", PACKAGE)
CARGO = Project("cargo", "cargo fetch", {"Cargo.toml": CRATE, "src/main.rs": MAIN_RS})
MEMBER = Project(
    "cargo",
    "cargo fetch",
    {
        "Cargo.toml": '[workspace]\nmembers = ["crates/a"]\nresolver = "2"\n',
        "crates/a/Cargo.toml": CRATE,
        "crates/a/src/main.rs": MAIN_RS,
    },
    folder="crates/a",
)
GO = Project(
    "go",
    "go mod init app && go mod tidy && go vet",
    {
        "a_test.go": 'package app\n\nimport ("testing"; "example.test/tiny")\n\n'
        "func TestIt(t *testing.T) { tiny.Run() }\n"
    },
)
MAVEN = Project(
    "mvn", "mvn -q -B install", {"pom.xml": pom(), "src/main/java/A.java": "class A {}"}
)
PRE_COMMIT = Project(
    "pre-commit",
    "git init -q ~/hooks && mv .pre-commit-hooks.yaml ~/hooks && git -C ~/hooks add . && "
    "git -C ~/hooks commit -qm a && "
    "printf 'repos:\\n- repo: %s\\n  rev: %s\\n  hooks: [id: say]\\n' "
    "~/hooks $(git -C ~/hooks rev-parse HEAD) > .pre-commit-config.yaml && "
    "pre-commit install --install-hooks",
    {".pre-commit-hooks.yaml": "- {id: say, name: works, entry: 'true', language: system}\n"},
)
CCACHE = Project("ccache gcc", "mkdir ~/.ccache && ccache gcc -c a.c", {"a.c": "int a;\n"})
CHROMIUM = Project("chromium", "true", PAGE)
# Playwright can't download its browser here, so the system's is put where it looks for one.
PLAYWRIGHT = Project(
    "chromium playwright-core",
    'mkdir node_modules && cp -r "$(dirname "$(realpath "$(command -v playwright-core)")")" '
    f'node_modules && at=$(node -e "{LAUNCH}" 2>&1 | grep -om1 "$HOME/.cache[^ ]*"); '
    'mkdir -p "${at%/*}" && printf \'#!/bin/sh\\nexec chromium "$@"\\n\' > "$at" && chmod +x "$at"',
    PAGE,
)
GIT = Project(
    "git",
    "git init -q -b main --bare REGISTRY/sub.git && git commit -q --allow-empty -m a && "
    "git push -q REGISTRY/sub.git HEAD:main && git -C REGISTRY/sub.git update-server-info && "
    "git submodule -q add URL/sub.git && git commit -qm sub && git submodule -q deinit sub && "
    "rm -rf .git/modules",
)
POSTGRES = Project("initdb pg_ctl psql", "true")
REDIS = Project("redis-server redis-cli", "true")

# The project, the job, and how many times it may ask. Each job prints "works".
JOBS = [
    (UV, "uv run -m tiny", 0),
    (UV, 'sed -i \'s/"1"/"2"/\' pyproject.toml && uv run --offline -m tiny', 0),
    (UV, "rm -rf .venv && uv sync --offline && uv run -m tiny", 0),
    (UV, "uv add extra && uv run -m extra", 1),
    (PIP, ".venv/bin/pip install extra && .venv/bin/python -m extra", 1),
    (POETRY, "poetry run python -m tiny", 0),
    (POETRY, "poetry add extra && poetry run python -m extra", 1),
    (NPM, "npm test", 0),
    (NPM, "npm ci && npm test", 0),
    (NPM, "npm install extra && node -r extra -e 0", 1),
    (PNPM, "pnpm install --offline && pnpm test", 0),
    (PNPM, "rm -rf node_modules && pnpm install --offline && pnpm test", 0),
    (PNPM, "pnpm add extra && node -r extra -e 0", 1),
    (YARN, "yarn test", 0),
    (YARN, "rm -rf node_modules && yarn install --offline && yarn test", 0),
    (YARN, "yarn add extra && node -r extra -e 0", 1),
    (CARGO, "cargo build && cargo run -q", 0),
    (CARGO, "cargo test --offline", 0),
    (CARGO, "echo 'extra = \"1\"' >> Cargo.toml && cargo run -q", 1),
    (MEMBER, "cargo test", 0),
    (GO, "go test -v", 0),
    (GO, "go get example.test/extra && go test -v", 1),
    (MAVEN, "mvn -q -B -o install && echo works", 0),
    (MAVEN, "mvn -q -B package && echo works", 0),
    (MAVEN, "mvn -q -B -Dmaven.repo.local=/tmp/empty compile && echo works", 1),
    (PRE_COMMIT, "git add -A && git commit -m a", 0),
    (CCACHE, "ccache -z && ccache gcc -c a.c && ccache -s | grep -q 'Hits: *1' && echo works", 0),
    (CHROMIUM, "chromium --headless --dump-dom index.html 2>&1 | grep -o '>works'", 0),
    (PLAYWRIGHT, f'node -e "{LAUNCH}"', 0),
    (GIT, "git submodule update --init && test -e sub/.git && echo works", 1),
    (GIT, "git worktree add ../x && echo works", 1),
    (
        POSTGRES,
        "initdb -A trust db >/dev/null && pg_ctl -sw -D db -l log -o '-k /tmp -p PORT' start && "
        "psql -h /tmp -p PORT postgres -c '' && psql -h localhost -p PORT postgres -c "
        "\"select 'works'\" && pg_ctl -s -D db stop",
        0,
    ),
]


class User:
    """Sets a project up as in their own shell, and says yes to whatever the model's job asks."""

    def __init__(self, start, provider, project, values):
        self._start, self._provider, self._project, self._values = start, provider, project, values
        self.chat = None

    async def set_up(self, kind):
        require(kind)
        plant(Path.home(), {name: self._filled(text) for name, text in HOME.items()})
        plant(self._project, {name: self._filled(text) for name, text in kind.files.items()})
        await self._open(Mode.FULL)
        text, _ = await self.run(f"git init -q && {kind.setup}")
        assert text.endswith("[exit 0]"), text
        await self._open(Mode.AUTO, kind.folder)

    async def run(self, command, **more):
        """Return the result, and the title of each question."""
        step = call("terminal", command=self._filled(command), timeout_s=300, **more)
        self._provider.script(step, "Done.")
        self.chat.answers[:] = [Answer(Verdict.ONCE)] * 9
        seen = await self.chat.ask()
        return seen.last(ToolResult).text, [request.title for request in seen.all(ApprovalRequest)]

    async def do_job(self, kind, command):
        """Check that the job works and leaves the home as it was. Return its questions."""
        await self.set_up(kind)
        before = stamps(Path.home())

        text, questions = await self.run(command)

        assert "works" in text, text
        assert text.splitlines()[-1].startswith("[exit 0"), text
        assert stamps(Path.home()) == before
        assert SECRET not in (await self.run("grep -rsh . $(echo ~)/{.npmrc,.m2/*.xml}"))[0]
        return questions

    async def _open(self, mode, folder="."):
        agent = (await self._start(mode=mode)).agent
        self.chat = Chat(agent, await agent.open(ConversationSpec(str(self._project / folder))))

    def _filled(self, text):
        for name, value in self._values.items():
            text = text.replace(name, str(value))
        return text


@pytest.fixture
def user(start, provider, home, project, tmp_path, monkeypatch):
    provider.configure(home)
    with_hosts(monkeypatch, tmp_path, HOST)
    for name in [name for name in os.environ if name.startswith(("XDG_", "CARGO_", "GO"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", REAL_RUSTUP_HOME))
    monkeypatch.setenv("MAVEN_OPTS", f"-Duser.home={Path.home()}")  # Java doesn't read HOME.

    with registry(tmp_path / "registry") as url:
        # Java takes the address that the registry's name has here for the machine's own name.
        values = {"LOCAL_URL": url.replace(HOST, "localhost"), "URL": url, "PORT": free_port()}
        yield User(start, provider, project, values | {"REGISTRY": tmp_path / "registry"})


def require(kind):
    if missing := [name for name in kind.programs.split() if not shutil.which(name)]:
        pytest.skip(f"{missing[0]} is not installed")
    if kind is MAVEN and "<version></version>" in kind.files["pom.xml"]:
        pytest.skip(f"Maven's plugins are not in {MAVEN_REPOSITORY}")
    if kind in (POSTGRES, CHROMIUM) and os.geteuid() == 0:
        pytest.skip("it refuses to run as root")


def stamps(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("kind", "command", "questions"), JOBS, ids=[command[:50] for _, command, _ in JOBS]
)
async def test_a_job(user, kind, command, questions):
    assert len(await user.do_job(kind, command)) == questions


@pytest.mark.parametrize("by_socket", [True, False])
async def test_the_users_postgres(user, tmp_path_factory, by_socket):
    require(POSTGRES)
    data, port = tmp_path_factory.mktemp("pg"), free_port()
    subprocess.run(["initdb", "--auth-local=peer", data], check=True, capture_output=True)
    control = ["pg_ctl", "-sw", "-D", data, "-l", data / "log", "-o", f"-k {data} -p {port}"]
    subprocess.run([*control, "start"], check=True)
    try:
        where = f"host={data if by_socket else 'localhost'} port={port} dbname=postgres"
        questions = await user.do_job(POSTGRES, f"psql '{where}' -c \"select 'works'\"")
    finally:
        subprocess.run([*control, "stop"], check=True)

    what = f"{data}/.s.PGSQL.{port}" if by_socket else f"port {port} on this machine"
    assert questions == [f"Connect to {what}?"]


async def test_the_users_redis(user, tmp_path):
    require(REDIS)
    port, log = free_port(), tmp_path / "redis.log"
    options = ["--port", str(port), "--bind", "127.0.0.1", "--save", "", "--logfile", log]
    with subprocess.Popen(["redis-server", *options]) as server:
        try:
            await until(lambda: log.exists() and "Ready" in log.read_text())
            assert len(await user.do_job(REDIS, f"redis-cli -p {port} echo works")) == 1
        finally:
            server.terminate()


async def test_a_dev_server_is_reached_by_the_browser_and_the_next_command(user):
    await user.set_up(NPM)
    port = free_port()
    serve = f"http.createServer((_, r) => r.end('works')).listen({port}, 'localhost')"

    _, starting = await user.run(f'node -e "{serve}"', background=True)
    await until(lambda: not is_free(port))
    text, fetching = await user.run(f"node -e \"fetch('http://localhost:{port}')\" && echo works")

    assert (text, starting + fetching) == ("works\n[exit 0]", [])
    with socket.create_connection(("localhost", port)) as browser:
        browser.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert browser.makefile().read().endswith("works")


async def test_our_own_commit_runs_pre_commit(user, project):
    await user.set_up(PRE_COMMIT)
    await user.run("git add -A && git commit -qm a && echo new > file")
    (project / ".git/hooks/pre-commit.legacy").write_text("#!/bin/sh\nls ~ > seen\n")
    (project / ".git/hooks/pre-commit.legacy").chmod(0o755)

    await user.chat.command("/commit Add a file")

    assert (await user.run("git log -1 --format=%s"))[0] == "Add a file\n[exit 0]"
    assert "hooks" not in (project / "seen").read_text()


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        (UV, "uv run -m missing"),
        (POETRY, "poetry run python -c 'open(\"/missing\")'"),
        (NPM, "npm run missing"),
        (PNPM, "pnpm exec node -r missing -e 0"),
        (YARN, "yarn missing"),
        (CARGO, "echo 'fn' >> src/main.rs && cargo build"),
        (GO, "echo 'func' >> a_test.go && go test"),
        (MAVEN, "echo 'class' >> src/main/java/A.java && mvn -q -B -o compile"),
        (POSTGRES, "psql -h localhost -p PORT -c 'select 1'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_job_that_fails_by_itself_is_not_put_down_to_the_sandbox(user, kind, command):
    await user.set_up(kind)

    text, questions = await user.run(command)

    assert re.fullmatch(r"\[exit [1-9]\d*\]", text.splitlines()[-1]), text
    assert questions == []


@pytest.mark.parametrize(
    ("kind", "command"),
    [job[:2] for job in JOBS if re.search(r"--offline| -o |^(poetry run|go test|git add)", job[1])],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
async def test_without_overlays_a_job_works_or_says_why(user, home, project, kind, command):
    without_overlays(home, project)
    await user.set_up(kind)

    text, _ = await user.run(command)

    assert re.match(r"\[exit (0|.*sandbox)", text.splitlines()[-1]), text
