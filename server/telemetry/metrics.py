"""What is counted as it happens. Labels come from fixed sets, and so can identify nobody."""

from collections.abc import Iterable
from typing import Any, get_args

from prometheus_client import Counter, Histogram, disable_created_metrics

from server.tables import ENDED
from streaming.events import Verdict
from streaming.hints import HintCode

_SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)

disable_created_metrics()  # type: ignore[no-untyped-call]

SCORES = Counter("mien_scores", "Seconds that were scored, by rolling verdict", ["verdict"])
HINTS = Counter("mien_hints", "Seconds that gave a hint instead of a score", ["code"])
ENDINGS = Counter("mien_sessions_ended", "Sessions that ended", ["state", "verdict"])
SKIPPED = Counter("mien_skipped_windows", "Windows that were too old, or that the pool failed")
STAGE_SECONDS = Histogram(
    "mien_stage_seconds", "Time of one batch, by network", ["stage"], buckets=_SECONDS
)
STAGE_REQUESTS = Counter("mien_stage_requests", "Requests in those batches", ["stage"])
POOL_FAULTS = Counter("mien_pool_faults", "Windows that the pool did not score", ["cause"])
REFUSALS = Counter("mien_refusals", "Requests that ended in an error", ["code"])
HTTP_REQUESTS = Counter("mien_http_requests", "Requests", ["route", "status"])
HTTP_SECONDS = Histogram("mien_http_seconds", "Time of a request", ["route"], buckets=_SECONDS)

# Prometheus sees no increase in a series that is born at one.
for _verdict in get_args(Verdict):
    SCORES.labels(_verdict)
    for _state in ENDED:
        ENDINGS.labels(_state, _verdict)
for _code in HintCode:
    HINTS.labels(_code)
for _refusal in ("server_full", "internal_error", "disk_full"):
    REFUSALS.labels(_refusal)


def count_events(events: Iterable[dict[str, Any]]) -> None:
    """Those that this process stored, so that the sum over replicas has each once."""
    for event in events:
        if event["type"] == "score":
            SCORES.labels(event["verdict"]).inc()
        elif event["type"] == "hint":
            HINTS.labels(event["code"]).inc()
        elif event.get("state") in ENDED:
            ENDINGS.labels(event["state"], event["verdict"]).inc()


def count_batch(stage: str, requests: int, seconds: float) -> None:
    STAGE_SECONDS.labels(stage).observe(seconds)
    STAGE_REQUESTS.labels(stage).inc(requests)
