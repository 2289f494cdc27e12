"""A project whose changes are checked by language servers."""

import asyncio
import json
import shutil
import sys

from tests.fakes import language_server
from ullage_daemon.language_servers.table import SERVERS
from ullage_daemon.protocol.edit_checks import TakeEditErrors


class CheckedProject:
    """Makes changes that are checked, by the servers in `settings` and no others."""

    def __init__(self, harness):
        self.harness, self.notices = harness, []
        self.settings = {spec.name: {"enabled": False} for spec in SERVERS}

    def use_fake(self, **more):
        shutil.copy(language_server.__file__, self.harness.root / "fake_server")
        command = [sys.executable, "fake_server"]
        self.settings["fake"] = {"command": command, "extensions": [".x"], **more}

    def options(self, owner="me"):
        return {"check_for": owner, "servers_json": json.dumps(self.settings)}

    async def write(self, path, text):
        return await self.errors(await self.harness.write(path, text, **self.options()))

    async def edit(self, path, old, new):
        return await self.errors(await self.harness.edit(path, old, new, **self.options()))

    async def errors(self, output=None, owner="me"):
        """The lines that report errors, whether they come with the output or after it."""
        outputs = [output or await self.harness.executor.call(TakeEditErrors(owner))]
        assert not outputs[0].is_error, outputs[0].text
        while outputs[-1].is_checking:
            await asyncio.sleep(0.02)
            outputs.append(await self.harness.executor.call(TakeEditErrors(owner)))
        self.notices += [notice for each in outputs for notice in each.notices]
        lines = [line for each in outputs for line in each.text.splitlines()]
        return [line.removeprefix("> ") for line in lines if line.startswith(("> ", "["))]
