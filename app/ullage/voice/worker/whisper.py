"""Recognises one utterance at a time with whisper.cpp."""

from collections.abc import Callable
from typing import Any

import _pywhispercpp as whisper_cpp
import numpy as np
import psutil
from numpy.typing import NDArray

from ullage.domain.errors import SetupError, UllageError
from ullage.voice.mistakes import may_be_loop, tidy, without_loop
from ullage.voice.protocol import SAMPLE_RATE
from ullage.voice.utterances import Utterance

_MAX_THREADS = 8
# The encoder takes most of the time. It has 50 positions for a second, and pads all sound to 30 s.
_POSITIONS_PER_S, _ALL_POSITIONS = 50, 1500
# Each pair is the positions that follow the sound, and the fewest in all. With those of a quick
# pass, Whisper makes as few errors as with all of them. With a rough draft's it often loops.
_QUICK, _ROUGH = (256, 768), (128, 384)
# Nobody speaks faster than this, so a model that loops is stopped here.
_TOKENS_PER_S, _SPARE_TOKENS = 15, 16
# A language that was detected in less speech than this is too uncertain to keep.
_SURE_OF_LANGUAGE_S = 3

Samples = NDArray[np.float32]


class Whisper:
    def __init__(self, model: str, language: str, *, is_live: bool) -> None:
        """With `is_live`, somebody waits for the words, so a quick pass is tried first."""
        if language != "auto" and whisper_cpp.whisper_lang_id(language) < 0:
            message = f"Whisper has no language {language!r}. Set voice.language to a code like en."
            raise SetupError("bad_config", message)
        options = whisper_cpp.whisper_context_default_params()
        self._context = whisper_cpp.whisper_init_from_file_with_params(model, options)
        self._threads = min(psutil.cpu_count(logical=False) or 1, _MAX_THREADS)
        self._is_live = is_live
        self._kept_language, self._likely_language = language, ""
        self.language = ""
        """The language of the latest utterance."""

    def recognise(
        self, utterance: Utterance, vocabulary: str, is_unwanted: Callable[[], bool]
    ) -> str:
        """Return the words. Once `is_unwanted` is true, this gives up and returns nothing."""
        samples = (np.frombuffer(utterance.sound, np.int16) / 2**15).astype(np.float32)
        length_s = samples.size / SAMPLE_RATE
        may_decide = self._kept_language == "auto" and length_s >= _SURE_OF_LANGUAGE_S
        if utterance.is_rough:  # Priming would slow it down, and with so few positions mislead it.
            positions = _positions(length_s, *(_QUICK if may_decide else _ROUGH))
            text = without_loop(self._run(samples, positions, "", is_unwanted))
        else:
            positions = _positions(length_s, *_QUICK) if self._is_live else _ALL_POSITIONS
            text = self._run(samples, positions, vocabulary, is_unwanted)
            if positions < _ALL_POSITIONS and may_be_loop(text):
                text = self._run(samples, _ALL_POSITIONS, vocabulary, is_unwanted)
        # Detection doubles the encoder's work. Two drafts that agree spare the final pass that.
        if may_decide and text:
            if not utterance.is_rough or self.language == self._likely_language:
                self._kept_language = self.language
            self._likely_language = self.language
        return text

    def _run(
        self, samples: Samples, positions: int, vocabulary: str, is_unwanted: Callable[[], bool]
    ) -> str:
        if self._kept_language == "auto":
            self._set_positions(samples, positions)
        options = self._options(positions)
        options.language, options.initial_prompt = self._kept_language, vocabulary
        options.no_timestamps = options.single_segment = True
        options.greedy = {"best_of": 1}
        options.max_tokens = round(samples.size / SAMPLE_RATE * _TOKENS_PER_S) + _SPARE_TOKENS
        if positions < _ALL_POSITIONS:  # More positions cure a loop, where more tries would not.
            options.temperature_inc = 0
        whisper_cpp.assign_abort_callback(options, lambda *_: is_unwanted())
        status = whisper_cpp.whisper_full(self._context, options, samples, samples.size)
        if is_unwanted():
            return ""
        if status:
            raise UllageError("recogniser_failed", f"Whisper failed, with status {status}.")
        self.language = whisper_cpp.whisper_lang_str(
            whisper_cpp.whisper_full_lang_id(self._context)
        )
        parts = range(whisper_cpp.whisper_full_n_segments(self._context))
        data = b"".join(whisper_cpp.whisper_full_get_segment_text(self._context, i) for i in parts)
        return tidy(data.decode(errors="ignore"), vocabulary)

    def _set_positions(self, samples: Samples, positions: int) -> None:
        """Make a pass that stops before its encoder.

        whisper.cpp detects the language with the positions of the pass before, and at first with
        all of them.
        """
        options = self._options(positions)
        whisper_cpp.assign_encoder_begin_callback(options, lambda *_: False)
        whisper_cpp.whisper_full(self._context, options, samples, samples.size)

    def _options(self, positions: int) -> Any:
        options = whisper_cpp.whisper_full_default_params(whisper_cpp.WHISPER_SAMPLING_GREEDY)
        options.n_threads, options.audio_ctx = self._threads, positions
        options.print_progress = False
        return options


def _positions(length_s: float, spare: int, fewest: int) -> int:
    return min(max(round(length_s * _POSITIONS_PER_S) + spare, fewest), _ALL_POSITIONS)
