"""Defines the metrics and exports them. It is slow to import, and needs the telemetry extra."""

import logging
from urllib.parse import urlsplit
from uuid import uuid4

import requests
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from ullage import __version__

_PATH = "/v1/metrics"
_CLOSE_TIMEOUT_MS = 1500
# These are the buckets that the GenAI conventions advise.
_TOKEN_BUCKETS = [4**power for power in range(14)]
_SECOND_BUCKETS = [0.01 * 2**power for power in range(14)]


class Instruments:
    def __init__(self, endpoint: str) -> None:
        # A batch that is lost is worth a line on standard error, but each retry is not.
        logging.getLogger("opentelemetry").setLevel(logging.ERROR)
        session = requests.Session()
        # requests would hand even this computer's own traffic to a proxy.
        session.trust_env = urlsplit(endpoint).hostname not in ("localhost", "127.0.0.1", "::1")
        exporter = OTLPMetricExporter(endpoint.removesuffix(_PATH) + _PATH, session=session)
        # `Resource.create` is avoided, because it runs whatever detectors the environment names.
        service = Resource(
            {
                "service.name": "ullage",
                "service.version": __version__,
                "service.instance.id": str(uuid4()),
            }
        )
        self._provider = MeterProvider(
            [PeriodicExportingMetricReader(exporter)],
            OTELResourceDetector().detect().merge(service),
            shutdown_on_exit=False,
        )
        meter = self._provider.get_meter("ullage", __version__)
        self.tokens = meter.create_histogram(
            "gen_ai.client.token.usage",
            "{token}",
            "The input or the output of one request.",
            explicit_bucket_boundaries_advisory=_TOKEN_BUCKETS,
        )
        self.cached_tokens = meter.create_counter(
            "ullage.usage.cached_tokens", "{token}", "The part of the input read from a cache."
        )
        self.cost = meter.create_counter("ullage.usage.cost", "{USD}", "Cost, where it is known.")
        self.unpriced_requests = meter.create_counter(
            "ullage.usage.unpriced_requests", "{request}", "Requests whose cost is unknown."
        )
        self.turns = meter.create_counter("ullage.turns", "{turn}", "Turns, by how they ended.")
        self.first_render_s = meter.create_histogram(
            "ullage.turn.time_to_first_render",
            "s",
            "From sending a message until the start of the reply is on screen.",
            explicit_bucket_boundaries_advisory=_SECOND_BUCKETS,
        )

    def close(self) -> None:
        self._provider.shutdown(_CLOSE_TIMEOUT_MS)
