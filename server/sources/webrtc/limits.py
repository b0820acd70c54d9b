"""What one WebRTC connection may send. Browsers send less when they see packets dropped."""

import time
from collections.abc import Awaitable, Callable

from aiortc.rtp import is_rtcp

from server.sources.limits import PACKET_CORES, Allowance

MAX_BITS_A_SECOND = 12_000_000
MAX_PICTURE_PACKETS = 4096  # of one frame: about 5 MB, which is more than a burst can bring
MAX_SOURCES = 32  # each gets state in SRTP and in aiortc, for good

Receive = Callable[[], Awaitable[bytes]]


class Meter:
    """Drops a connection's excess packets before they are decrypted."""

    def __init__(self) -> None:
        self.dropped = 0
        self._bits = Allowance(MAX_BITS_A_SECOND)
        self._cpu = Allowance(PACKET_CORES)
        self._sources: set[bytes] = set()

    def around(self, receive: Receive) -> Receive:
        """The transport handles each packet at once, and then asks for the next."""
        handed_over: float | None = None

        async def receive_within_limits() -> bytes:
            nonlocal handed_over
            if handed_over is not None:
                self._cpu.spend(time.thread_time() - handed_over)
            handed_over = None
            while not self._admits(data := await receive()):
                self.dropped += 1
            if _is_media(data):  # the handshake awaits other things in between
                handed_over = time.thread_time()
            return data

        return receive_within_limits

    def _admits(self, data: bytes) -> bool:
        if not data or self._bits.is_spent() or self._cpu.is_spent():
            return False
        if _is_media(data):
            source = data[4:8] if is_rtcp(data) else data[8:12]
            if source not in self._sources and len(self._sources) >= MAX_SOURCES:
                return False
            self._sources.add(source)
        self._bits.spend(8 * len(data))
        return True


def _is_media(data: bytes) -> bool:
    return 128 <= data[0] < 192  # RFC 7983
