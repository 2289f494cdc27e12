"""What an import did, as values, as sentences and as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from ullage.usage.labels import cost_label
from ullage.usage.spend import Spend
from ullage_daemon.protocol.records import record

ImportStatus = Literal["new", "updated", "unchanged", "diverged", "busy"]

_STATUS_WORDS: dict[ImportStatus, str] = {
    "new": "new",
    "updated": "with more messages",
    "unchanged": "here already",
    "diverged": "continued both here and there, and left alone",
    "busy": "in use, and left for the next import",
}


@record
class ImportedConversation:
    id: str
    source: str
    title: str
    workspace: str
    status: ImportStatus
    spend: Spend
    estimate: Spend


@record
class ImportReport:
    is_dry_run: bool
    conversations: Sequence[ImportedConversation]
    spend: Spend
    """The totals also cover logs that are no conversation of the user's, such as a sub-agent's."""
    estimate: Spend
    warnings: Sequence[str]
    searched: Sequence[str]
    """These are the folders that were looked in."""

    @property
    def changed(self) -> list[ImportedConversation]:
        return [each for each in self.conversations if each.status in ("new", "updated")]

    @property
    def headline(self) -> str:
        if not self.conversations:
            return f"There are no conversations in {' or '.join(self.searched)}."
        counts, found = Counter(each.status for each in self.conversations), len(self.conversations)
        parts = [f"{counts[key]:,} {words}" for key, words in _STATUS_WORDS.items() if counts[key]]
        return (
            f"{'Would import' if self.is_dry_run else 'Imported'} {len(self.changed):,} of "
            f"{found:,} conversation{'s' * (found != 1)}: {'; '.join(parts)}."
        )

    @property
    def cost_lines(self) -> list[str]:
        if not self.spend.requests:
            return []
        return [
            f"Cost there, at API prices: {cost_label(self.spend)}, "
            f"for {self.spend.input:,} input tokens.",
            f"Estimate for the same work here: {cost_label(self.estimate)}, "
            f"for ~{self.estimate.input:,} input tokens.",
            "Neither counts towards your spend or budgets.",
        ]

    def fields(self) -> dict[str, object]:
        conversations = [
            {"id": each.id, "source": each.source, "title": each.title}
            | {"workspace": each.workspace, "status": each.status}
            | _cost_fields(each.spend, each.estimate)
            for each in self.conversations
        ]
        return {
            "dry_run": self.is_dry_run,
            "imported": len(self.changed),
            **_cost_fields(self.spend, self.estimate),
            "conversations": conversations,
            "warnings": list(self.warnings),
        }


def _cost_fields(spend: Spend, estimate: Spend) -> dict[str, object]:
    return {
        "requests": spend.requests,
        "unpriced_requests": spend.unpriced,
        "input_tokens": spend.input,
        "cached_input_tokens": spend.cached_input,
        "output_tokens": spend.output,
        "cost": spend.known_cost,
        "estimated_input_tokens_here": estimate.input,
        "estimated_cost_here": estimate.known_cost,
    }
