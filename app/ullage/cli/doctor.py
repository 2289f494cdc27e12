"""`ullage doctor`."""

import sys

from ullage.agent.api import CheckLevel, run_checks
from ullage.cli.status import ExitStatus


async def run_doctor(*, fix: bool) -> int:
    """Print one line for each finding as it is made. Only a problem fails the command."""
    status = ExitStatus.DONE
    async for finding in run_checks(fix=fix):
        sys.stdout.write(finding.line)
        sys.stdout.flush()
        if finding.level is CheckLevel.PROBLEM:
            is_config = finding.subject == "config"
            status = max(status, ExitStatus.BAD_SETUP if is_config else ExitStatus.FAILED)
    return status
