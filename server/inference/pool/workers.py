"""The pool's workers, as a Ray Serve application."""

import asyncio
import logging
from typing import Any

import numpy as np
import ray
from ray import serve
from ray.serve._private import replica
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from common.errors import MienError
from detector.networks.catalogue import BY_NAME
from detector.runners.choice import open_device
from detector.runners.devices import DeviceChoice
from detector.runners.gpu import MOST_CALLS
from detector.units import Array
from server.inference.pool import wire
from server.settings import load_settings, open_models

log = logging.getLogger("ray.serve")

QUIET = {"enable_access_log": False, "log_level": "WARNING"}

_STATUS = {"pool_secret": 401, "pool_checkpoint": 409, "too_large": 413, "invalid_request": 422}


class Worker:
    """Takes its models from its own machine's settings. Of the secret it gets only `key`."""

    def __init__(self, key: bytes, device: DeviceChoice) -> None:
        _listen_only_where_ray_does()
        models = open_models(load_settings()).store
        models.fetch()
        sizes = models.checkpoint.sizes
        chosen = open_device(device, {"scorer": models.graphs()["scorer"]}, sizes, MOST_CALLS)
        log.warning(chosen.why)
        self._key = key
        self._runner = chosen.runner
        self._scorer = wire.scorer_name(models)
        self._blank = BY_NAME["scorer"].blank_inputs(sizes)
        self._max_bytes = len(wire.seal(key, self._blank, b""))
        self._runner.run("scorer", **self._blank)

    async def __call__(self, request: Request) -> Response:
        try:
            sealed = await self._body(request)
            window = self._window(sealed, request.headers.get(wire.SCORER_HEADER, ""))
        except MienError as error:
            return JSONResponse(error.body(), _STATUS[error.code])
        errors = await self._score(window)
        return Response(wire.seal(self._key, {"errors": errors}, wire.answering(sealed)))

    async def _body(self, request: Request) -> bytes:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > self._max_bytes:
                raise MienError("too_large", "Send one window at a time.")
        return body

    def _window(self, sealed: bytes, scorer: str) -> dict[str, Array]:
        window = wire.unseal(self._key, sealed, scorer.encode())
        if scorer != self._scorer:
            raise wire.other_scorer()
        if _layout(window) != _layout(self._blank):  # it would fail the others in its batch
            raise MienError("invalid_request", "These are not the scorer's inputs.")
        return window

    # A batch is whatever came while the last one ran, so a quiet pool makes nobody wait.
    @serve.batch(max_batch_size=BY_NAME["scorer"].gpu_batch, batch_wait_timeout_s=0)
    async def _score(self, windows: list[dict[str, Array]]) -> list[Array]:
        joined = {name: np.concatenate([x[name] for x in windows]) for name in self._blank}
        (errors,) = await asyncio.to_thread(self._runner.run, "scorer", **joined)
        return np.split(errors, len(windows))


def application(key: bytes, device: DeviceChoice, least: int, most: int) -> serve.Application:
    """A worker has one core or one GPU. Their number follows the windows that they hold."""
    held = 1 if device == "cpu" else BY_NAME["scorer"].gpu_batch // 2
    deployment: Any = serve.deployment(
        name="scorer",
        ray_actor_options={"num_cpus": 1, "num_gpus": 0 if device == "cpu" else 1},
        max_ongoing_requests=max(4 * held, BY_NAME["scorer"].gpu_batch),
        logging_config=QUIET,
        autoscaling_config={
            "min_replicas": least,
            "max_replicas": most,
            "target_ongoing_requests": held,
            "look_back_period_s": 15,
            "upscale_delay_s": 5,
            "downscale_delay_s": 300,
        },
        health_check_period_s=1,  # a dead worker is replaced only once this finds it
    )(Worker)
    bound: serve.Application = deployment.bind(key, device)
    return bound


def _listen_only_where_ray_does() -> None:
    """Serve is about to open a port on all interfaces, even if Ray keeps to loopback."""
    if ray.util.get_node_ip_address() == "127.0.0.1":  # type: ignore[no-untyped-call]
        add_port = vars(replica)["add_port_to_grpc_server"]
        vars(replica)["add_port_to_grpc_server"] = lambda server, _: add_port(server, "127.0.0.1:0")


def _layout(arrays: dict[str, Array]) -> dict[str, object]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}
