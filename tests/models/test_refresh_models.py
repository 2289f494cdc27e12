"""The script that refreshes the built-in models."""

import io
import json
import tarfile

import pytest

from scripts import refresh_models
from scripts.refresh_models import as_text, read_tables, refreshed


@pytest.fixture
def refresh(tmp_path, monkeypatch):
    families = {"xai": [r"grok-(\d+\.\d)"]}
    monkeypatch.setattr(refresh_models, "FAMILIES", families)

    def run(old, *models):
        files = {
            "package": {"version": "9.0.0"},
            "dist/providers/data/xai": {"responses": {model["id"]: model for model in models}},
        }
        with tarfile.open(tmp_path / "package.tgz", "w:gz") as archive:
            for name, content in files.items():
                member, data = tarfile.TarInfo(f"package/{name}.json"), json.dumps(content).encode()
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        return json.loads(as_text(refreshed(old, *read_tables(tmp_path / "package.tgz"))))

    return run


def listed(model_id, **levels):
    facts = {"reasoning": True, "contextWindow": 9000, "thinkingLevelMap": levels}
    return {"id": model_id, "name": model_id.title(), **facts}


def test_the_newest_becomes_the_default_and_no_earlier_model_is_lost(refresh):
    old = [{"id": f"grok-{v}", "name": f"Grok-{v}", "provider": "xai"} for v in ("9.9", "9.8")]
    router = {"id": "auto", "name": "Auto", "provider": "openrouter"}
    table = listed("grok-9.9", minimal=None), listed("grok-10.1", off=None, low=None, max="max")

    new = refresh({"models": [*old, router]}, *table)

    default, *others = new["models"]
    assert (default["id"], default["window_tokens"]) == ("grok-10.1", 9000)
    assert others == [old[0], old[1] | {"is_retired": True}, router]
    assert new["reasoning"] == [
        {"efforts": ["medium", "high", "max"], "models": ["grok-10-1"]},
        {"efforts": ["none", "low", "medium", "high"], "models": ["grok-9-9"]},
    ]
    assert refresh(new, *table) == new


def test_a_family_that_has_gone_is_named(refresh):
    with pytest.raises(SystemExit, match="no model like grok"):
        refresh({"models": []}, listed("other"))
