import pytest

from ullage.domain.errors import UllageError
from ullage_daemon.protocol.workspace import Resolve


async def test_real_paths_decide(harness):
    (harness.root / "out").symlink_to(harness.user_home)
    (harness.root / "dangling").symlink_to(harness.user_home / "new")
    (harness.root / "loop").symlink_to("loop")
    for path in ("out/new", "dangling", "../user/new", "~/new", "loop/../out/new"):
        place = await harness.executor.call(Resolve(path))
        assert (place.path, place.relative) == (str(harness.user_home / "new"), None)
    for path in ("a/new", "./b/../a/new", f"{harness.root}/a/new"):
        assert (await harness.executor.call(Resolve(path))).relative == "a/new"
    assert (await harness.executor.call(Resolve(f"{harness.root}-sibling"))).relative is None
    with pytest.raises(UllageError, match="NUL"):
        await harness.executor.call(Resolve("a\0"))


async def test_which_files_hold_secrets(harness):
    (harness.root / "innocent.txt").symlink_to(".env")
    harness.put("secrets/readme.md", "")
    secret = [".env", "a/.ENV.local", "k.pem", "innocent.txt", "~/.ssh/config", "~/.aws/x"]
    secret.append(str(harness.home.config_file))
    plain = [".env.example", "secrets.py", "secrets", "id_rsa.pub", "~/notes", "src/env.ts"]
    places = {path: await harness.executor.call(Resolve(path)) for path in secret + plain}
    assert [path for path, place in places.items() if place.holds_secrets] == secret


async def test_which_files_run_later(harness):
    harness.put(
        ".git/config", "[core]\n\thooksPath = tools/hooks\n[include]\n\tpath = ../shared.cfg\n"
    )
    (harness.root / ".git/hooks").symlink_to("../linked")
    later = [".git/config", ".GIT/hooks/x", "sub/.git/hooks/x", ".ullage/config.toml", "~/.bashrc"]
    later += ["tools/hooks/pre-commit", "shared.cfg", "linked/pre-push"]
    plain = [".gitignore", ".github/ci.yml", "tools/build.sh"]
    places = {path: await harness.executor.call(Resolve(path)) for path in later + plain}
    assert [path for path, place in places.items() if place.runs_later] == later
