"""Starts a Ray on this machine, or joins one, and puts the workers on it."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import NoReturn

from common.errors import MienError
from detector.runners.devices import DeviceChoice
from server.inference.pool import wire
from server.settings import load_settings

OBJECT_STORE_BYTES = 200_000_000  # Ray would reserve a third of the memory

# Ray reads these as it is imported.
_ALWAYS = {"RAY_USAGE_STATS_ENABLED": "0"}
_ON_THIS_MACHINE = {
    # Binds to loopback. Otherwise Ray finds its address by aiming a socket at a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",  # whoever reaches Ray's ports can run code
    "RAY_gcs_rpc_server_reconnect_timeout_s": "5",  # for which a killed pool's port stays taken
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_COLOR_PREFIX": "0",
}


def _prepare(variables: dict[str, str]) -> None:
    if not find_spec("ray"):
        raise MienError("no_ray", "The pool needs Ray. Install mien with its `ray` extra.")
    os.environ.update(_ALWAYS | variables)


@contextmanager
def local_ray() -> Iterator[str]:
    """Gives its address. It contacts nothing outside, and leaves nothing behind."""
    _prepare(_ON_THIS_MACHINE)
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray
    from ray._private.node import Node

    # Ray has no setting for either. Even with no dashboard and no usage reports, the API server
    # asks three clouds' metadata addresses where it is. The monitor only adds machines.
    for start in ("start_api_server", "start_monitor"):
        getattr(Node, start)  # a Ray that has moved it must fail here
        setattr(Node, start, lambda *_, **__: None)

    # A short path, because Ray puts sockets under it.
    with TemporaryDirectory(prefix="mien-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        try:
            ray.init(
                "local",
                include_dashboard=False,
                resources={"TPU": 0},  # their labels come from a metadata address too
                object_store_memory=OBJECT_STORE_BYTES,
                logging_level=logging.WARNING,
                _temp_dir=folder,
            )
            yield ray.get_runtime_context().gcs_address
        finally:
            ray.shutdown()


@contextmanager
def joined_ray(address: str) -> Iterator[str]:
    _prepare({})
    import ray

    try:
        ray.init(address, logging_level=logging.WARNING)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise MienError(
            "no_ray", f"Cannot join Ray at {address}: {error}. Run this on one of its machines."
        ) from error
    try:
        yield address
    finally:
        ray.shutdown()


def watch_local_ray() -> NoReturn:
    """Ray replaces a worker, but none of the processes that this one started."""
    os.wait()
    raise MienError("pool_failed", "One of Ray's own processes has died. Start the pool again.")


def deploy(
    key: bytes, device: DeviceChoice, host: str, port: int, least: int, most: int | None
) -> str:
    """Returns once the first workers answer, and says what they are."""
    import ray
    from ray import serve

    from server.inference.pool.workers import QUIET, application

    resources = ray.cluster_resources()
    if device == "auto" and not resources.get("GPU"):
        device = "cpu"
    kind = "CPU" if device == "cpu" else "GPU"
    present = int(resources.get(kind, 0))
    if least > (most := most or present):
        raise MienError(
            "invalid_setting",
            f"There is room for {most} workers, of one {kind} each, and not for {least}. "
            "Check --min-workers, --max-workers and MIEN_DEVICE.",
        )
    # By then the replica has long given up.
    http = {"host": host, "port": port, "request_timeout_s": load_settings().max_lag_seconds}
    serve.start(http_options=http, logging_config=QUIET)
    try:
        serve.run(application(key, device, least, most), name="mien", route_prefix=wire.PATH)
    except RuntimeError as error:
        raise MienError(
            "pool_failed",
            "The workers did not start; the cause is printed above. `mien doctor` on their "
            "machines checks the installation.",
        ) from error
    return f"workers of one {kind} each (at least {least}, at most {most})"
