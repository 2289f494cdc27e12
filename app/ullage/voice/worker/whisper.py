"""Recognises one utterance at a time with whisper.cpp."""

import re
from collections.abc import Callable

import _pywhispercpp as whisper_cpp
import numpy as np
import psutil

from ullage.domain.errors import SetupError, UllageError
from ullage.voice.protocol import BYTES_PER_S
from ullage.voice.utterances import Utterance

_MAX_THREADS = 8
# The encoder has 50 positions for a second, and pads all sound to 30 s. Less padding takes half
# the time, but the model then repeats itself now and then, so only rough drafts have less.
_POSITIONS_PER_S, _SPARE_POSITIONS, _MIN_POSITIONS, _MAX_POSITIONS = 50, 128, 384, 1500
# Nobody speaks faster than this, so a model that loops is stopped here.
_TOKENS_PER_S, _SPARE_TOKENS = 15, 16
# A language that was detected in less speech than this is too uncertain to keep.
_SURE_OF_LANGUAGE_S = 3
# Whisper describes what is not speech, as in "[BLANK_AUDIO]" and "(coughs)".
_NO_WORDS = re.compile(r"(?:\[[^\]]*\]|\([^)]*\)|\*[^*]*\*|[^\w\[(*])*")


class Whisper:
    def __init__(self, model: str, language: str) -> None:
        if language != "auto" and whisper_cpp.whisper_lang_id(language) < 0:
            message = f"Whisper has no language {language!r}. Set voice.language to a code like en."
            raise SetupError("bad_config", message)
        options = whisper_cpp.whisper_context_default_params()
        self._context = whisper_cpp.whisper_init_from_file_with_params(model, options)
        self._kept_language = language
        self.language = ""
        """The language of the latest utterance."""

    def recognise(
        self, utterance: Utterance, vocabulary: str, is_unwanted: Callable[[], bool]
    ) -> str:
        """Return the words. Once `is_unwanted` is true, this gives up and returns nothing."""
        length_s = len(utterance.sound) / BYTES_PER_S
        samples = np.frombuffer(utterance.sound, np.int16).astype(np.float32) / 2**15
        options = whisper_cpp.whisper_full_default_params(whisper_cpp.WHISPER_SAMPLING_GREEDY)
        options.n_threads = min(psutil.cpu_count(logical=False) or 1, _MAX_THREADS)
        options.language, options.initial_prompt = self._kept_language, vocabulary
        options.no_timestamps = options.single_segment = True
        options.print_progress = False
        options.greedy = {"best_of": 1}
        options.max_tokens = round(length_s * _TOKENS_PER_S) + _SPARE_TOKENS
        if utterance.is_rough:
            positions = round(length_s * _POSITIONS_PER_S) + _SPARE_POSITIONS
            options.audio_ctx = min(max(positions, _MIN_POSITIONS), _MAX_POSITIONS)
        whisper_cpp.assign_abort_callback(options, lambda *_: is_unwanted())
        status = whisper_cpp.whisper_full(self._context, options, samples, samples.size)
        if is_unwanted():
            return ""
        if status:
            raise UllageError("recogniser_failed", f"Whisper failed, with status {status}.")
        self.language = whisper_cpp.whisper_lang_str(
            whisper_cpp.whisper_full_lang_id(self._context)
        )
        if length_s >= _SURE_OF_LANGUAGE_S and not utterance.is_rough:
            self._kept_language = self.language
        parts = range(whisper_cpp.whisper_full_n_segments(self._context))
        data = b"".join(whisper_cpp.whisper_full_get_segment_text(self._context, i) for i in parts)
        text = " ".join(data.decode(errors="ignore").split())
        return "" if _NO_WORDS.fullmatch(text) else text
