"""How much work this process takes, when it sheds some, and how it frees memory afterwards."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass

from detector.runners.devices import Device, cores

CALLS_A_CORE = 3
MAX_RECEIVED_CALLS = 12  # all their packets pass through one event loop
GPU_LANES = 2  # one batch is copied while another runs
MAX_LAG_SECONDS = 1.5
FRAMES_A_SECOND = 100  # 50 of sound and 50 pictures

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "malloc_trim")


@dataclass(frozen=True)
class LagLimits:
    """The seconds by which a call's scoring may trail its media, at each step of shedding work."""

    picture: float = MAX_LAG_SECONDS  # an older picture is not tracked

    @property
    def window(self) -> float:
        """An older window is not scored."""
        return self.picture / 2

    @property
    def behind(self) -> float:
        """A call that trails by more counts against taking new calls."""
        return self.picture / 3

    @property
    def pool(self) -> float:
        """The wait for the pool. Added to a window's greatest age, it stays under `picture`."""
        return self.picture - self.window - 0.05

    @property
    def waiting_frames(self) -> int:
        """How many of a call's frames may wait. Late pictures still wait to be decoded."""
        return round((self.picture + MAX_LAG_SECONDS) * FRAMES_A_SECOND)


def lanes(device: Device) -> int:
    return cores() if device == "cpu" else GPU_LANES


def usual_max_calls() -> int:
    return min(MAX_RECEIVED_CALLS, CALLS_A_CORE * cores())


def has_room(lags: Sequence[float], max_calls: int, limits: LagLimits) -> bool:
    """`lags` has, for each call, the seconds by which it is behind.

    The limit meets a burst of callers, and the lags a machine that is slower than usual. One call
    alone that lags may only be sending too much, and must not shut others out.
    """
    behind = sum(lag > limits.behind for lag in lags)
    return len(lags) < max_calls and (behind < 2 or behind < len(lags) / 2)


def share_one_heap() -> None:
    """Call it before threads start. The end of a thread's own heap cannot be given back."""
    if _is_glibc:
        _libc.mallopt(_M_ARENA_MAX, 1)


def free_memory() -> None:
    """Keeps glibc from holding on to the memory that the busiest moment needed."""
    if _is_glibc:
        _libc.malloc_trim(0)
