"""OpenAI's `/audio/transcriptions`, which Groq, Mistral and local Whisper servers speak too."""

import io
import wave
from collections.abc import Mapping
from dataclasses import replace

import httpx

from ullage.domain.tokens import TokenCounts
from ullage.providers.addresses import host_of
from ullage.providers.client import Client
from ullage.providers.interface import Endpoint, ErrorCode, ProviderError, RequestBody

_TIMEOUT_S = 60


async def transcribe(
    client: Client, endpoint: Endpoint, sound: bytes, sample_rate: int, fields: Mapping[str, str]
) -> tuple[str, TokenCounts]:
    """Send mono 16-bit sound. Return its words, and the tokens if the server counts any."""
    file = io.BytesIO()
    with wave.open(file, "wb") as wav:
        wav.setparams((1, 2, sample_rate, 0, "NONE", ""))
        wav.writeframes(sound)
    url = f"{endpoint.base_url.rstrip('/')}/audio/transcriptions"
    form = httpx.Request(
        "POST",
        url,
        data={name: value for name, value in fields.items() if value},
        files={"file": ("speech.wav", file.getvalue(), "audio/wav")},
    )
    headers = {**endpoint.headers, "content-type": form.headers["content-type"]}
    answer, _ = await client.fetch(
        replace(endpoint, headers=headers), url, RequestBody([form.read()]), _TIMEOUT_S
    )
    match answer:
        case {"text": str(text), "usage": {"input_tokens": int(read), "output_tokens": int(wrote)}}:
            counts = TokenCounts(fresh_input=max(read, 0), output=max(wrote, 0))
        case {"text": str(text)}:
            counts = TokenCounts()
        case _:
            message = f"{host_of(url)} answered with no transcript. Check voice.provider."
            raise ProviderError(ErrorCode.NOT_FOUND, message)
    return " ".join(text.split()), counts
