"""A replica's way to the scoring pool. It is plain HTTP, so a replica needs no Ray."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from common.errors import MienError
from detector.networks.catalogue import BY_NAME
from detector.runners.model_store import ModelStore
from detector.runtime import Skipped
from detector.units import Array
from server.capacity import LagLimits
from server.inference.pool import wire
from server.settings import Settings
from server.telemetry import metrics

FAULTS_IN_A_ROW = 3  # one lost worker must not shut out the rest
PROBE_EVERY_SECONDS = 1
REQUESTS_AT_ONCE = 32
MAX_ANSWER_BYTES = 65_536

log = logging.getLogger(__name__)


class PoolLink:
    """Sends one window at a time, from any thread, and names the cause of any failure."""

    def __init__(self, url: object, key: bytes, models: ModelStore, patience: float) -> None:
        self.patience = patience  # seconds
        self._url = f"{str(url).removesuffix('/')}{wire.PATH}"
        self._key = key
        self._scorer = wire.scorer_name(models)
        self._blank = BY_NAME["scorer"].blank_inputs(models.checkpoint.sizes)
        headers = {wire.SCORER_HEADER: self._scorer, "Accept-Encoding": "identity"}
        self._http = httpx.Client(headers=headers, timeout=patience, trust_env=False)

    def score(self, inputs: dict[str, Array]) -> Array:
        request = wire.seal(self._key, inputs, self._scorer.encode())
        try:
            with self._http.stream("POST", self._url, content=request) as response:
                answer = next(response.iter_raw(MAX_ANSWER_BYTES), b"")
        except (httpx.ReadTimeout, httpx.WriteTimeout) as error:
            raise _busy() from error
        except httpx.HTTPError as error:
            raise _unreachable(type(error).__name__) from error
        if not response.is_success:
            raise _refusal(response)
        return wire.unseal(self._key, answer, wire.answering(request))["errors"]

    def probe(self) -> str:
        """Has a blank window scored, and describes how that went."""
        began = time.monotonic()
        self.score(self._blank)
        return f"{self._scorer} answers in {1000 * (time.monotonic() - began):.0f} ms"

    def close(self) -> None:
        self._http.close()


class PoolRunner:
    """Skips a window that is not scored in time, and skips at once while the pool is lost."""

    def __init__(self, link: PoolLink) -> None:
        self.is_up = True
        self._link = link
        self._faults = 0
        # httpx limits each step of a request, but neither their sum nor the look-up of a name.
        self._senders = ThreadPoolExecutor(REQUESTS_AT_ONCE, "pool")
        self._is_doubted = threading.Event()
        self._is_closed = threading.Event()
        self._is_doubted.set()  # a wrong setting shows at the start, and not at the first call
        threading.Thread(target=self._watch, name="pool", daemon=True).start()

    def run(self, network: str, **inputs: Array) -> list[Array]:
        if not self.is_up:
            raise Skipped
        began = time.monotonic()
        answer = self._senders.submit(self._link.score, inputs)
        try:
            errors = answer.result(self._link.patience)
        except (MienError, TimeoutError) as error:
            answer.cancel()
            metrics.POOL_FAULTS.labels(getattr(error, "code", "pool_busy")).inc()
            self._faults += 1
            if self._faults >= FAULTS_IN_A_ROW:
                self.is_up = False
                self._is_doubted.set()
            raise Skipped from error
        self._faults = 0
        metrics.count_batch("pool", 1, time.monotonic() - began)
        return [errors]

    def close(self) -> None:
        self._is_closed.set()
        self._is_doubted.set()

    def _watch(self) -> None:
        while not self._is_closed.is_set():
            self._is_doubted.wait()
            self._is_doubted.clear()
            self._probe_until_it_answers()
            self._faults = 0
            self.is_up = True
        self._senders.shutdown()
        self._link.close()

    def _probe_until_it_answers(self) -> None:
        cause = None
        while not self._is_closed.is_set():
            try:
                return log.info("The scoring pool is up: %s", self._link.probe())
            except MienError as error:
                self.is_up = False
                if error.code != cause:
                    log.error("No call is scored. %s", error.message, extra={"code": error.code})
                cause = error.code
            self._is_closed.wait(PROBE_EVERY_SECONDS)


def link_to_pool(settings: Settings, key: bytes, models: ModelStore) -> PoolLink:
    patience = LagLimits(settings.max_lag_seconds).pool
    return PoolLink(settings.pool_url, key, models, patience)


def _refusal(response: httpx.Response) -> MienError:
    """The words are ours, since an answer without a seal may come from anyone."""
    if response.status_code == 401:
        return wire.other_secret()
    if response.status_code in (409, 413):
        return wire.other_scorer()
    if response.status_code in (408, 503):
        return _busy()
    return _unreachable(f"HTTP {response.status_code}")


def _busy() -> MienError:
    return MienError(
        "pool_busy", "The pool has no free worker. Give it more, or wait while one restarts."
    )


def _unreachable(why: str) -> MienError:
    return MienError(
        "pool_unreachable",
        f"The pool does not answer ({why}). Check MIEN_POOL_URL and `mien pool`.",
    )
