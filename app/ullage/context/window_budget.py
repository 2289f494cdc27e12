"""How a window is shared out, and the marks at which room is made. All in whole tokens."""

from ullage.domain.window import SMALL_WINDOW_TOKENS, SPECULATION_PERCENT, TOLERANCE_PERCENT
from ullage_daemon.protocol.records import record

MID_TURN_PERCENT = 50

SUMMARY_MAX_TOKENS = 6_000
SUMMARY_MAX_BYTES = 100 * 1024
MEMORY_MAX_CHARS = 8_000
OPTIONAL_TOOLS_TOKENS = 6_000


@record
class WindowBudget:
    window_tokens: int
    threshold_percent: int
    speculation_percent: int = SPECULATION_PERCENT
    tolerance_percent: int = TOLERANCE_PERCENT
    """A compaction ends at least this far under `speculation_percent`."""

    @property
    def reply_tokens(self) -> int:
        """This much is always kept free for the reply, whatever the threshold."""
        return min(8_192, self._part(10))

    @property
    def prompt_tokens(self) -> int:
        """The largest request that is ever sent."""
        return self.window_tokens - self.reply_tokens

    @property
    def threshold_tokens(self) -> int:
        return min(self._part(self.threshold_percent), self.prompt_tokens)

    @property
    def speculate_percent(self) -> int:
        return min(self.speculation_percent, self.threshold_percent - 10)

    @property
    def summary_tokens(self) -> int:
        return min(SUMMARY_MAX_TOKENS, max(100, self.threshold_tokens // 10))

    @property
    def activity_chars(self) -> int:
        """The room for the lists of files and commands beside a summary."""
        return min(6_000, self.threshold_tokens // 14)

    @property
    def user_words_chars(self) -> int:
        """The room for the user's short messages beside a summary."""
        return min(6_000, self.threshold_tokens // 20)

    @property
    def originals_chars(self) -> int:
        """The room for folded calls in what a summariser reads: about a third of the window."""
        return min(120_000, self.window_tokens * 4 // 3)

    @property
    def memory_chars(self) -> int:
        """The room for memory. It has few sizes, since a change rewrites the prompt's prefix."""
        if self.window_tokens >= 32_000:
            return MEMORY_MAX_CHARS
        return 800 if self.has_optional_tools else 0

    @property
    def has_optional_tools(self) -> bool:
        return self.window_tokens >= OPTIONAL_TOOLS_TOKENS

    @property
    def is_small(self) -> bool:
        """Whether the model is likely to be a small one, which does better with less to read."""
        return self.window_tokens < SMALL_WINDOW_TOKENS

    @property
    def named_files_bytes(self) -> int:
        """The room for the files that a message to a small model names: about 6% of the window."""
        return self.window_tokens // 4

    @property
    def skills_chars(self) -> int:
        """The room for the list of skills: about 5% of the window, and 2,300 tokens at most."""
        return min(9_000, self.window_tokens // 5) if self.has_optional_tools else 0

    @property
    def persistent_chars(self) -> int:
        """Folder rules and skills each get an eighth of the window, as compaction keeps them."""
        return self.window_tokens // 2

    @property
    def spared_tokens(self) -> int:
        """The most that recent calls may hold once room is short."""
        return self._part(self.speculate_percent // 2)

    @property
    def note_tokens(self) -> int:
        """The most that a summary comes to with its facts and its lists, at their densest."""
        facts_tokens = min(self.memory_chars // 3, self.summary_tokens)
        lists_tokens = (self.activity_chars + self.user_words_chars) // 3
        return self.summary_tokens + facts_tokens + lists_tokens + 60

    def fits(self, used_tokens: int) -> bool:
        return used_tokens <= self.prompt_tokens

    def at_threshold(self, used_tokens: int) -> bool:
        return self._reaches(used_tokens, self.threshold_percent) or not self.fits(used_tokens)

    def is_short(self, used_tokens: int) -> bool:
        """Whether it is time to fold and, failing that, to start on a summary."""
        return self._reaches(used_tokens, self.speculate_percent)

    def target_tokens(self, *, mid_turn: bool) -> int:
        """The most that a compaction leaves: well under any threshold, so that it lasts."""
        percent = self.speculation_percent - self.tolerance_percent
        percent = min(percent, MID_TURN_PERCENT) if mid_turn else percent
        return self._part(min(percent, self.threshold_percent * percent // 85))

    def results_tokens(self, used_tokens: int, floor_tokens: int) -> int:
        """The room for one step's results. `floor_tokens` is what no compaction can take.

        They get no more than is left, and no more than a compaction could keep. Where that is next
        to nothing, they get up to half of what lies above the floor, so that two steps fit.
        """
        keepable = self.target_tokens(mid_turn=True) - floor_tokens - self.note_tokens
        least = min(self._part(12), (self.prompt_tokens - floor_tokens) // 2)
        return max(0, min(self.prompt_tokens - used_tokens, max(keepable, least)))

    def _reaches(self, used_tokens: int, percent: int) -> bool:
        return used_tokens * 100 >= self.window_tokens * percent

    def _part(self, percent: int) -> int:
        return self.window_tokens * percent // 100
