"""How a step's room is shared among its results, and how one result is made to fit its share."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from ullage.context.calibration import Calibration
from ullage.context.token_features import measure_message
from ullage.context.truncation import head_and_tail
from ullage.domain.messages import ToolResult
from ullage_daemon.limits import READ_MAX_BYTES, RESULT_MIN_BYTES
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.tools import ToolOutput

# This ratio suits plain prose. Denser text is caught when its result is measured.
_BYTES_A_TOKEN = 4.5
# The daemon's smallest page can take this much, with the note that says how to get the rest.
LEAST_TOKENS = 160
# A result is kept whole only if it leaves this much for each call that has no result yet.
_RESERVED_TOKENS = 2 * LEAST_TOKENS
_FOOTER_BYTES = 80
_GAP = "\n[truncated: true. No room for the middle: ask for less at a time]\n"


@record
class Resizable:
    """An output whose maker can give a smaller one, with a true note on how to get the rest."""

    output: ToolOutput
    resize: Callable[[int], Awaitable[ToolOutput]]
    """This makes the output again, within the given number of bytes."""

    @classmethod
    def of_text(cls, text: str, offset: int, max_bytes: int) -> "Resizable":
        """A page of `text`, from that character on."""

        async def resize(max_bytes: int) -> ToolOutput:
            return _page(text, offset, max_bytes)

        return cls(_page(text, offset, max_bytes), resize)


def _page(text: str, offset: int, max_bytes: int) -> ToolOutput:
    max_bytes = min(max_bytes, READ_MAX_BYTES)
    rest = text[offset : offset + max_bytes + 1].encode(errors="replace")
    if len(rest) <= max_bytes:
        return ToolOutput(rest.decode())
    shown = rest[: max_bytes - _FOOTER_BYTES].decode(errors="ignore")
    footer = f"\n[truncated: true. Go on with offset={offset + len(shown)}]"
    return ToolOutput(shown + footer, truncated=True)


def admitted_calls(room_tokens: int, calls: int, refusal_tokens: int) -> int:
    """How many calls can run, with room left to refuse the others."""
    spare_tokens = room_tokens - calls * refusal_tokens
    return min(calls, max(0, spare_tokens // max(1, LEAST_TOKENS - refusal_tokens)))


def largest_share(room_tokens: int, calls: int) -> int:
    """The most that any one of so many calls may take."""
    return max(LEAST_TOKENS, room_tokens // calls, room_tokens - (calls - 1) * _RESERVED_TOKENS)


def shares(room_tokens: int, needs: Sequence[int | None], later_calls: int) -> list[int]:
    """Share the room among the results. A need is None for a result that is cut already.

    The smallest are served first, so that the room which they leave is passed on. A result that
    can't be whole gets only an equal share, which leaves the others a chance to be.
    """
    granted = [0] * len(needs)
    order = sorted(range(len(needs)), key=lambda at: (needs[at] is None, needs[at] or 0))
    for served, at in enumerate(order):
        calls, need = len(needs) - served + later_calls, needs[at]
        if need is not None and need <= largest_share(room_tokens, calls):
            granted[at] = need
        else:
            granted[at] = max(LEAST_TOKENS, room_tokens // calls)
        room_tokens -= granted[at]
    return granted


@record
class OutputBudget:
    """The room for one result."""

    max_tokens: int
    calibration: Calibration

    @property
    def max_bytes(self) -> int:
        return int(self.max_tokens * _BYTES_A_TOKEN)

    async def fitted(self, answer: ToolOutput | Resizable) -> ToolOutput:
        if isinstance(answer, ToolOutput):
            return self.shortened(answer)
        output, max_bytes = answer.output, len(answer.output.text.encode())
        while max_bytes > RESULT_MIN_BYTES:
            tokens = self.calibration.text_tokens(output.text)
            if tokens <= self._text_tokens:
                break
            size_bytes = min(max_bytes, len(output.text.encode()))
            max_bytes = max(RESULT_MIN_BYTES, size_bytes * self._text_tokens // tokens * 19 // 20)
            output = await answer.resize(max_bytes)
        return self.shortened(output)

    def shortened(self, output: ToolOutput) -> ToolOutput:
        """Cut the middle out of an output that has no pages, such as a long error."""
        text = head_and_tail(output.text, _GAP, self.calibration, self._text_tokens)
        if text is output.text:
            return output
        return replace(output, text=text, truncated=True, seen=())

    @property
    def _text_tokens(self) -> int:
        envelope = measure_message(ToolResult(call_id="", name="", text=""))
        # Two counts that are rounded apart can come to one more together.
        return max(1, self.max_tokens - self.calibration.tokens(envelope) - 1)
