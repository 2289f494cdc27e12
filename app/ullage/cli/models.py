"""`ullage models`."""

import json
import os
import sys

from ullage.cli.arguments import ListModels
from ullage.cli.status import ExitStatus
from ullage.domain.text import printable
from ullage.models.catalog import Catalog
from ullage.settings.config_file import load_config
from ullage.settings.home import Home


async def run_models(request: ListModels) -> int:
    home = Home.find()
    loaded = load_config(home.config_file)
    catalog = Catalog(loaded.config, home, os.environ, locked_tokens=request.options.context_window)
    try:
        notices = [*loaded.notices, *(notice.message for notice in await catalog.refresh())]
        models = catalog.models(keyless=True)
    finally:
        await catalog.close()
    sys.stderr.writelines(printable(f"warning: {notice}\n") for notice in notices)
    if request.as_json:
        rows = [
            {"id": m.id, "context_window": m.window.tokens, "window_source": m.window.source}
            for m in models
        ]
        sys.stdout.write(json.dumps(rows) + "\n")
        return ExitStatus.DONE
    width = max((len(model.id) for model in models), default=0)
    for model in models:
        source = f"{model.window.source}{', a guess' if model.window.guessed else ''}"
        default = "  (default)" if model.id == catalog.default_id else ""
        line = f"{model.id:<{width}}  {model.window.tokens:>9,}  {source}{default}\n"
        sys.stdout.write(printable(line))
    return ExitStatus.DONE
