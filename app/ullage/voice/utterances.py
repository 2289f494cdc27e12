"""Cuts a stream of sound into utterances, and keeps Ullage's own voice out of them. It is pure."""

from collections import deque

from ullage.voice.protocol import BYTES_PER_S
from ullage_daemon.protocol.records import record

FRAME_BYTES = 1024
FRAME_S = FRAME_BYTES / BYTES_PER_S

# Speech begins above the first probability, and lasts until it falls below the second.
_BEGINS, _LASTS = 0.5, 0.35


def _frames(seconds: float) -> int:
    return round(seconds / FRAME_S)


_ONSET = _frames(0.1)  # A click or a knock is shorter than this.
_LEAD_IN = _frames(0.4)
_LEAD_OUT = _frames(0.1)  # Recognition starts after this much silence, so it adds to the delay.
_LONGEST = _frames(25)  # Whisper takes 30 s at once.
_CUT_WITHIN = _frames(8)
_DRAFT_EVERY = _frames(1)
_ECHO_TAIL = _frames(0.5)  # A room and a wireless speaker delay the end of Ullage's voice.
_ECHO_QUIET = _frames(0.2)
_ECHO_PROOF = _frames(1.5)


@record
class Utterance:
    sound: bytes
    """This is empty if the sound turned out to be Ullage's own voice."""
    end_s: float
    is_final: bool
    is_cut: bool = False
    is_rough: bool = False
    """It is a draft from the middle of speech, so its words are only to be shown."""


class EchoGate:
    """Decides which speech can be the user's while Ullage speaks.

    The gate stays shut then, until Ullage has said a sentence that the microphone did not hear, as
    with headphones. From then on speech passes, and so interrupts. It counts as the user's only if
    it outlasts Ullage's voice, which an echo can't. If it does not, the gate shuts again.
    """

    def __init__(self) -> None:
        self.is_open = False
        self._is_speaking = self._has_heard = False
        self._spoken = self._tail = self._quiet = 0

    @property
    def may_echo(self) -> bool:
        return self._is_speaking or self._tail > 0

    def set_own_voice(self, is_on: bool) -> None:
        if self._is_speaking and not is_on:
            self._tail = _ECHO_TAIL
            self.is_open = self.is_open or (self._spoken >= _ECHO_PROOF and not self._has_heard)
        if not self.may_echo:
            self._spoken, self._has_heard = 0, False
        self._is_speaking = is_on

    def admits(self, is_speech: bool) -> bool:
        """Take the next frame, and return whether it may be listened to."""
        if not self.may_echo:
            return True
        self._spoken += 1
        self._has_heard = self._has_heard or is_speech
        self._quiet = 0 if is_speech else self._quiet + 1
        # An echo that is still heard at the end of the tail is waited out.
        if self._tail > 1 or self.is_open or self._quiet >= _ECHO_QUIET:
            self._tail = max(0, self._tail - 1)
        return self.is_open


class Segmenter:
    def __init__(self, pause_s: float) -> None:
        self.gate = EchoGate()
        self.last_speech_s = 0.0
        self._pause = _frames(pause_s)
        self._lead_in: deque[tuple[bytes, float]] = deque(maxlen=_LEAD_IN)
        self._held: list[tuple[bytes, float]] = []
        self._seen = self._voiced = self._silent = self._drafted = 0
        self._is_users = False

    @property
    def is_in_speech(self) -> bool:
        return bool(self._held)

    @property
    def is_pausing(self) -> bool:
        return self._silent > 0

    def add(self, frame: bytes, speech_probability: float) -> Utterance | None:
        """Take the next frame. Return an utterance that has ended, or a draft of an open one."""
        is_speech = speech_probability >= (_LASTS if self._held else _BEGINS)
        may_echo = self.gate.may_echo
        if not self.gate.admits(is_speech):
            frame, speech_probability, is_speech = bytes(len(frame)), 0, False
        self._seen += 1
        self._voiced = self._voiced + 1 if is_speech else 0
        self._silent = 0 if is_speech else self._silent + 1
        if is_speech:
            self.last_speech_s = self._seen * FRAME_S
        if self._held:
            self._held.append((frame, speech_probability))
        else:
            self._lead_in.append((frame, speech_probability))
            if self._voiced < _ONSET:
                return None
            self._held, self._drafted, self._is_users = list(self._lead_in), 0, False
            self._lead_in.clear()
        self._is_users = self._is_users or (self._voiced >= _ONSET and not may_echo)
        return self._due()

    def finish(self) -> Utterance | None:
        """End the open utterance, if there is one."""
        if not self._held:
            return None
        utterance = self._up_to(len(self._held) - max(0, self._silent - _LEAD_OUT), is_final=True)
        self.gate.is_open = self.gate.is_open and self._is_users
        self._held = []
        return utterance

    def _due(self) -> Utterance | None:
        count = len(self._held)
        if self._silent >= self._pause:
            return self.finish()
        if count >= _LONGEST and self._silent < _LEAD_OUT:
            cut = min(range(count - _CUT_WITHIN, count - _LEAD_OUT), key=lambda i: self._held[i][1])
            utterance = self._up_to(cut, is_final=True, is_cut=True)
            self._held, self._drafted = self._held[cut:], 0
            return utterance
        # The draft at the start of a pause has the same sound as the final utterance will, so
        # it is recognised while the pause runs out.
        if self._silent == _LEAD_OUT or (self._voiced and count - self._drafted >= _DRAFT_EVERY):
            self._drafted = count
            return self._up_to(count, is_final=False) if self._is_users else None
        return None

    def _up_to(self, count: int, *, is_final: bool, is_cut: bool = False) -> Utterance:
        sound = b"".join(frame for frame, _ in self._held[:count]) if self._is_users else b""
        end_s = (self._seen - len(self._held) + count) * FRAME_S
        return Utterance(sound, end_s, is_final, is_cut, is_rough=not (is_final or self._silent))
