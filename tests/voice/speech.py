"""A real Whisper model, converted once into .cache/, and synthesised speech for it to hear."""

import hashlib
import inspect
import json
import re
import struct
import subprocess
import wave

import numpy as np
from filelock import FileLock
from safetensors.numpy import load_file

from tests.real.downloads import CACHE, _download

_GGML_MAGIC = 0x67676D6C
_SIZES = (
    *("vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"),
    *("max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers"),
    "num_mel_bins",
)
_FILES = ("config.json", "model.safetensors", "preprocessor_config.json", "vocab.json")
# These turn the names of Transformers into those of whisper.cpp, in this order.
_RENAMES = {
    "model.": "",
    "layers": "blocks",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def whisper_file(size="tiny"):
    recipe = hashlib.sha256(f"{inspect.getsource(_as_ggml)}{_RENAMES}".encode()).hexdigest()
    path = CACHE / "whisper" / recipe[:12] / f"ggml-{size}.bin"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            files = {name: _download(f"openai/whisper-{size}", name) for name in _FILES}
            with path.with_suffix(".draft").open("wb") as draft:
                draft.writelines(_as_ggml(files))
            path.with_suffix(".draft").rename(path)
    return path


def _as_ggml(files):
    config, filters, tokens = (json.loads(files[n].read_bytes()) for n in _FILES if "json" in n)
    yield struct.pack("<12i", _GGML_MAGIC, *(config[name] for name in _SIZES), 1)
    mel = np.array(filters["mel_filters"], np.float32)
    yield struct.pack("<2i", *mel.shape) + mel.tobytes()
    # The vocabulary writes each byte as a printable character.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = (byte for byte in range(256) if byte not in printable)
    byte_of = {chr(b): b for b in printable} | {chr(256 + i): b for i, b in enumerate(others)}
    yield struct.pack("<i", len(tokens))
    for token in sorted(tokens, key=tokens.get):
        yield struct.pack("<i", len(token)) + bytes(byte_of[each] for each in token)
    for name, tensor in load_file(files["model.safetensors"]).items():
        for old, new in _RENAMES.items():
            name = name.replace(old, new)
        is_half = tensor.ndim > 1 and "positional" not in name
        tensor = tensor.reshape(-1, 1) if re.search(r"conv\d\.bias", name) else tensor
        shape = tensor.shape[::-1]
        yield struct.pack(f"<{3 + len(shape)}i", len(shape), len(name), is_half, *shape)
        yield name.encode() + tensor.astype(np.float16 if is_half else np.float32).tobytes()


def synthesise(text, path):
    """Write the text as a WAV file. The same text always gives the same sound."""
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "150", "-w", path, text], check=True)
    return path


def words_of(text):
    return re.findall(r"[^\W_]+", text.lower().replace("'", ""))


def write_wav(sound, path):
    with wave.open(str(path), "wb") as wav:
        wav.setparams((1, 2, 16_000, 0, "NONE", ""))
        wav.writeframes(sound)
    return path


def resembles(heard, said):
    """The smallest model mishears a synthetic voice, but never two words in three."""
    return len(set(words_of(heard)) & set(words_of(said))) * 3 >= len(set(words_of(said)))
