"""Keeps glibc from holding on to the memory that the busiest moment needed."""

import ctypes

_M_ARENA_MAX = -8

_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "malloc_trim")


def share_one_heap() -> None:
    """Call it before threads start. The end of a thread's own heap cannot be given back."""
    if _is_glibc:
        _libc.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    if _is_glibc:
        _libc.malloc_trim(0)
