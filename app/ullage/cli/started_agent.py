"""Starts the agent for a subcommand."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ullage.agent.api import Agent


@asynccontextmanager
async def started_agent() -> AsyncIterator[Agent]:
    agent = await Agent.start()
    try:
        if agent.storage_notice:
            sys.stderr.write(f"warning: {agent.storage_notice}\n")
        yield agent
    finally:
        await agent.close()
