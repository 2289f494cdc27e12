"""`ullage doctor`."""

import sys

from ullage.agent.api import Level, examine
from ullage.cli.status import Status


async def run_doctor(*, fix: bool) -> int:
    """Print one line for each finding as it is made. Only a problem fails the command."""
    status = Status.DONE
    async for finding in examine(fix=fix):
        sys.stdout.write(finding.line)
        sys.stdout.flush()
        if finding.level is Level.PROBLEM:
            status = max(status, Status.BAD_SETUP if finding.subject == "config" else Status.FAILED)
    return status
