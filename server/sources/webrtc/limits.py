"""What one connection may cost. Browsers send less when they see packets dropped."""

import time
from collections.abc import Awaitable, Callable

from aiortc.rtp import is_rtcp

MAX_PIXELS = 4_000_000  # 2560×1440 either way up, with the decoder's padding
MAX_BITS_A_SECOND = 12_000_000
MAX_PICTURE_PACKETS = 4096  # of one frame: about 5 MB, which is more than a burst can bring
PACKET_CORES = 0.35  # of the event loop, which all calls share
DECODING_CORES = {"audio": 0.1, "video": 0.6}
MAX_SOURCES = 32  # each gets state in SRTP and in aiortc, for good
BURST_SECONDS = 2.0

Receive = Callable[[], Awaitable[bytes]]


class Allowance:
    """So much a second. What is unspent is saved for a burst, and a debt must be waited off."""

    def __init__(self, rate: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate = rate
        self._clock = clock
        self._paid_until = -float("inf")

    def is_spent(self) -> bool:
        return self._paid_until > self._clock()

    def spend(self, amount: float) -> None:
        saved_since = max(self._paid_until, self._clock() - BURST_SECONDS)
        self._paid_until = saved_since + amount / self._rate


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
