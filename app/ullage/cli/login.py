"""`ullage login` and `ullage logout`."""

import os
import sys

from ullage.cli.arguments import Login
from ullage.cli.status import ExitStatus
from ullage.domain.errors import SetupError
from ullage.domain.text import printable
from ullage.models.provider_options import (
    added_providers,
    list_choices,
    save_model,
    signed_in_option,
)
from ullage.models.sign_in.flow import sign_in, sign_out
from ullage.providers.presets import Preset, presets
from ullage.settings.config_file import load_config
from ullage.settings.home import Home


async def run_login(request: Login) -> int:
    home, preset = Home.find(), _preset(request.provider)
    if request.is_logout:
        _say(await sign_out(preset, home))
        return ExitStatus.DONE
    added = added_providers(load_config(home.config_file).config)
    _say(await sign_in(preset, home, _show_url, new_account=request.new_account))
    if preset.is_plan:
        _say(f"Requests count against your plan. See and limit them at {preset.plan_url}")
    if all(each.name != preset.name for each in added):
        option, models = await list_choices(await signed_in_option(preset, home, os.environ))
        if not models:
            raise SetupError("no_model", f"{preset.name} lists no models for this account.")
        model_id = await save_model(home, option, models[0].id)
        _say(f"Added {model_id}. Choose it with --model; `ullage models` lists the others.")
    return ExitStatus.DONE


def _preset(name: str) -> Preset:
    offered = {preset.id: preset for preset in presets().values() if preset.sign_in_url}
    if name.lower() not in offered:
        raise SetupError(
            "unknown_provider",
            f"Ullage signs in to {' and '.join(sorted(offered))}, and not to {name[:40]!r}. "
            "For any other provider, run `ullage` and add a key.",
        )
    return offered[name.lower()]


def _show_url(url: str) -> None:
    sys.stderr.write(f"Finish signing in in your browser. If none opens, go to:\n{url}\n")


def _say(sentence: str) -> None:
    sys.stdout.write(printable(f"{sentence}\n"))
