"""Refreshes the built-in models and their efforts from the tables in pi's npm package.

    python -m scripts.refresh_models [PACKAGE.tgz]

Without a file, it fetches the latest release with npm. Nothing in the package is run.
"""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ullage.domain.effort import COMMON_EFFORTS, EFFORTS, OFF
from ullage.models.built_in import common_name, published_window
from ullage.providers.presets import presets

Row = dict[str, Any]

PACKAGE = "@earendil-works/pi-ai"
TARGET = Path(__file__).parents[1] / "resources/ullage_resources/default_models.json"

_V = r"(\d{1,2}(?:[.-]\d)?)"
# The newest model of each family is built in. A provider's first family gives its default, which
# is its everyday model for code: neither its dearest nor its smallest.
FAMILIES = {
    "xai": [f"grok-{_V}"],
    "anthropic": [f"claude-{name}-{_V}" for name in ("sonnet", "opus", "haiku", "fable")],
    "openai": [f"gpt-{_V}-{name}" for name in ("sol", "astra", "terra", "luna")],
    "gemini": [f"gemini-{_V}-{name}" for name in ("hydrogen", "carbon", "flash")],
    "deepseek": [f"deepseek-v{_V}-pro", "deepseek-flash"],
    "mistral": [f"mistral-large-{_V}", f"mistral-{_V}-flash"],
    "groq": ["openai/gpt-oss-120b"],
}
_TABLE_NAMES = {"gemini": "google"}
_THRESHOLD_PERCENT = {"xai": 80}


def read_tables(package: Path) -> tuple[str, dict[str, list[Row]]]:
    """Return the package's version, and each provider's models that hold a conversation."""
    with tarfile.open(package) as archive:

        def read(name: str) -> Any:
            file = archive.extractfile(f"package/{name}.json")
            assert file
            return json.load(file)

        tables = {}
        for provider in FAMILIES:
            by_protocol = read(f"dist/providers/data/{_TABLE_NAMES.get(provider, provider)}")
            models = (model for each in by_protocol.values() for model in each.values())
            tables[provider] = [model for model in models if "reasoning" in model]
        return read("package")["version"], tables


def refreshed(old: Row, version: str, tables: dict[str, list[Row]]) -> Row:
    models: list[Row] = []
    for provider in dict.fromkeys([*tables, *(row["provider"] for row in old["models"])]):
        earlier = [row for row in old["models"] if row["provider"] == provider]
        models += _rows(provider, tables[provider], earlier) if provider in tables else earlier
    listed = [model for table in tables.values() for model in table]
    supports = {common_name(model["id"]): _support(model) for model in listed}
    by_name = {model["name"]: _support(model) for model in listed}
    for row in models:  # The table may have a model under another of its ids.
        supports.setdefault(common_name(row["id"]), by_name.get(row["name"]))
    groups: dict[str, Row] = {}
    for name, support in sorted(supports.items()):
        if support is not None:
            groups.setdefault(repr(support), support | {"models": []})["models"].append(name)
    source = f"{PACKAGE} {version} (MIT), and genai-prices for windows"
    return old | {"source": source, "models": models, "reasoning": list(groups.values())}


def _rows(provider: str, table: list[Row], earlier: list[Row]) -> Iterator[Row]:
    """The newest of each family, then the earlier rows, which users' settings may still name."""
    newest = [_newest(family, table) for family in FAMILIES[provider]]
    for model in newest:
        # pi gives some windows as the size above which the price rises.
        window = published_window(presets()[provider].base_url, model["id"])
        row = {"id": model["id"], "name": model["name"], "provider": provider}
        row["window_tokens"] = window or model["contextWindow"]
        if provider in _THRESHOLD_PERCENT:
            row["threshold_percent"] = _THRESHOLD_PERCENT[provider]
        yield row
    for row in earlier:
        if all(model["id"] != row["id"] for model in newest):
            is_served = any(row["id"] == m["id"] or row["name"] == m["name"] for m in table)
            yield row if is_served else row | {"is_retired": True}


def _newest(family: str, table: list[Row]) -> Row:
    versions = {}
    for model in table:
        if found := re.fullmatch(family, model["id"]):
            versions[tuple(map(int, re.findall(r"\d+", "".join(found.groups()))))] = model
    if not versions:
        sys.exit(f"The table has no model like {family} any more. Update FAMILIES.")
    return versions[max(versions)]


def _support(model: Row) -> Row | None:
    """Read pi's levels. None rules one out, and off and low to high hold unless ruled out."""
    if not model["reasoning"]:
        return {"efforts": []}
    levels, is_claude = model.get("thinkingLevelMap"), model["id"].startswith("claude")
    if is_claude and not model.get("compat", {}).get("forceAdaptiveThinking"):
        return {"efforts": [OFF, *COMMON_EFFORTS], "by_budget": True}
    if levels is None:
        is_gemini = model["id"].startswith("gemini")
        return {"efforts": list(COMMON_EFFORTS), "by_budget": True} if is_gemini else None
    taken = dict.fromkeys(COMMON_EFFORTS, True) | levels | {OFF: levels.get("off", True)}
    return {"efforts": [effort for effort in EFFORTS if taken.get(effort)]}


def as_text(data: Row) -> str:
    """Write a row a line, so that a refresh is easy to review."""

    def written(value: object) -> str:
        if not isinstance(value, list):
            return json.dumps(value)
        return "[\n" + ",\n".join(f"    {json.dumps(row)}" for row in value) + "\n  ]"

    return "{\n" + ",\n".join(f'  "{key}": {written(it)}' for key, it in data.items()) + "\n}\n"


def _fetch(folder: str) -> Path:
    command = ["npm", "pack", "--silent", "--ignore-scripts", f"{PACKAGE}@latest"]
    subprocess.run(command, cwd=folder, check=True)
    return next(Path(folder).glob("*.tgz"))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        version, tables = read_tables(Path(sys.argv[1]) if sys.argv[1:] else _fetch(folder))
    TARGET.write_text(as_text(refreshed(json.loads(TARGET.read_text()), version, tables)))


if __name__ == "__main__":
    main()
