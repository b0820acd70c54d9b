"""Whether this process can take one more call without slowing the others."""

from collections.abc import Sequence

from detector.devices import Device, cores

CALLS_A_CORE = 3
MAX_RECEIVED_CALLS = 12  # all their packets pass through one event loop
BEHIND_SECONDS = 0.5
GPU_LANES = 2  # one batch is copied while another runs


def lanes(device: Device) -> int:
    return cores() if device == "cpu" else GPU_LANES


def usual_max_calls() -> int:
    return min(MAX_RECEIVED_CALLS, CALLS_A_CORE * cores())


def has_room(lags: Sequence[float], max_calls: int) -> bool:
    """`lags` has, for each call, the seconds by which it is behind.

    The limit meets a burst of callers, and the lags a machine that is slower than usual. One call
    alone that lags may only be sending too much, and must not shut others out.
    """
    behind = sum(lag > BEHIND_SECONDS for lag in lags)
    return len(lags) < max_calls and (behind < 2 or behind < len(lags) / 2)
