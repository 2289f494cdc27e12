"""Masks secrets in imported results, which go to another provider if the work is continued."""

import asyncio
import os
import secrets
from contextlib import suppress

from ullage.agent.project import Project
from ullage.domain.errors import UllageError
from ullage.domain.events import Entry
from ullage.domain.messages import ToolResult
from ullage_daemon.protocol.secrets import Masker, secret_variables
from ullage_daemon.protocol.tools import MaskExcerpt

# Results go to the daemon this many at a time, as it looks for new secrets at each request.
_BATCH_RESULTS = 50


async def with_results_masked(entries: list[Entry], project: Project) -> list[Entry]:
    """Mask as for a tool's result. Of a project that is gone, only keys and variables are known."""
    known = Masker([*project.secrets(), *secret_variables(os.environ, ()).values()])
    results = {each.seq: each.event for each in entries if isinstance(each.event, ToolResult)}
    texts = await asyncio.to_thread(lambda: [known.text(each.text) for each in results.values()])
    with suppress(UllageError):
        for start in range(0, len(texts), _BATCH_RESULTS):
            batch = slice(start, start + _BATCH_RESULTS)
            texts[batch] = await _masked(texts[batch], project)
    masked = {
        seq: result.model_copy(update={"text": text})
        for (seq, result), text in zip(results.items(), texts, strict=True)
    }
    return [Entry(e.seq, e.turn, e.at_s, masked.get(e.seq, e.event)) for e in entries]


async def _masked(texts: list[str], project: Project) -> list[str]:
    separator = f"\n<{secrets.randbelow(10**12)}>\n"
    answer = await project.executor.call(MaskExcerpt(paths=[], text=separator.join(texts)))
    if len(parts := answer.text.split(separator)) == len(texts):
        return parts
    # A secret of many lines ran from one result into the next.
    return [(await _masked([text], project))[0] for text in texts]
