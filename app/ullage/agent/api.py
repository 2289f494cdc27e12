"""All that a front end may use of the agent. It imports no other module of this package.

    agent = await Agent.start()
    conversation = await agent.open(ConversationSpec(folder))
    conversation.subscribe(print)
    await conversation.submit("Fix the failing test.")
    await conversation.wait()
    await agent.close()

Calls go in through `Agent` and `Conversation`. Updates come out as the values in `domain.live`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ullage.agent.agent import Agent
from ullage.agent.attachments.texts import check_count, pasted
from ullage.agent.conversation import Conversation
from ullage.agent.inspector import ContextInspector
from ullage.agent.tools.aliases import tool_named
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.agent.usage_reports import midnight_s
from ullage.domain.conversations import Status, When
from ullage.domain.options import ConversationSpec
from ullage.providers.interface import ErrorCode
from ullage.settings.blocking import on_own_thread
from ullage.usage.labels import compaction_label, spend_label, turn_label
from ullage.usage.spend import Spend, total

if TYPE_CHECKING:
    from ullage.agent.attachments.files import (
        TEXT_MAX_BYTES,
        attachment_of,
        is_recording,
        piped_attachment,
        read_attachment,
    )
    from ullage.agent.attachments.images import image_attachment
    from ullage.agent.changes.commits import Committer
    from ullage.agent.changes.cut_points import CutPoint
    from ullage.agent.changes.git import GitActions
    from ullage.agent.changes.review import Review, Scope
    from ullage.agent.changes.rewind import FileRestore, Rewinder
    from ullage.agent.config_import import ConfigEntry, copy_items, read_items
    from ullage.agent.doctor import CheckLevel, CheckResult, run_checks
    from ullage.agent.importing.config_files import ConfigSource, config_sources
    from ullage.agent.importing.report import ImportReport
    from ullage.agent.importing.sources import IMPORT_SOURCES
    from ullage.agent.library.export import ExportFormat, row_fields
    from ullage.agent.library.library import (
        MAX_HITS,
        MAX_QUERY_CHARS,
        ConversationLibrary,
        SearchHit,
    )
    from ullage.agent.mcp.commands import server_summary, server_tools, servers_cost, start_server
    from ullage.agent.mcp.references import ResourceMention
    from ullage.agent.project_files import ProjectFiles
    from ullage.agent.schedules.phrases import parse_schedule, schedule_text
    from ullage.agent.schedules.reports import RunReport, TaskReport, ceiling_label, next_runs
    from ullage.agent.schedules.scheduler import Scheduler
    from ullage.agent.schedules.times import describe_schedule, time_label
    from ullage.agent.slash.commands import COMMANDS, list_commands
    from ullage.agent.trust import TrustReview
    from ullage.agent.voice.call import VoiceCall
    from ullage.agent.voice.service import Voice, prime, transcript_of
else:
    # A turn needs none of these, and importing them all would add a quarter to `--print`'s launch.
    _ON_FIRST_USE = {
        "attachments.files": (
            "TEXT_MAX_BYTES attachment_of is_recording piped_attachment read_attachment"
        ),
        "attachments.images": "image_attachment",
        "changes.commits": "Committer",
        "changes.cut_points": "CutPoint",
        "changes.git": "GitActions",
        "changes.review": "Review Scope",
        "changes.rewind": "FileRestore Rewinder",
        "config_import": "ConfigEntry copy_items read_items",
        "doctor": "CheckResult CheckLevel run_checks",
        "importing.config_files": "ConfigSource config_sources",
        "importing.report": "ImportReport",
        "importing.sources": "IMPORT_SOURCES",
        "library.export": "ExportFormat row_fields",
        "library.library": "MAX_HITS MAX_QUERY_CHARS SearchHit ConversationLibrary",
        "mcp.commands": "server_summary server_tools servers_cost start_server",
        "mcp.references": "ResourceMention",
        "project_files": "ProjectFiles",
        "schedules.phrases": "parse_schedule schedule_text",
        "schedules.reports": "RunReport TaskReport ceiling_label next_runs",
        "schedules.scheduler": "Scheduler",
        "schedules.times": "describe_schedule time_label",
        "slash.commands": "COMMANDS list_commands",
        "voice.call": "VoiceCall",
        "voice.service": "Voice prime transcript_of",
        "trust": "TrustReview",
    }

    def __getattr__(name):
        for module, names in _ON_FIRST_USE.items():
            if name in names.split():
                return getattr(import_module(f"ullage.agent.{module}"), name)
        raise AttributeError(name)


def load_features() -> None:
    """Import what a window is soon to use. It calls this on a worker thread."""
    for module in (
        "billing",
        "changes.conversation_changes",
        "changes.history",
        "library.library",
        "project_files",
        "schedules.scheduler",
        "slash.commands",
    ):
        import_module(f"ullage.agent.{module}")
