"""Jitter buffers in place of aiortc's. A step in their frames' numbers shows a loss."""

import time
from collections import OrderedDict
from collections.abc import Callable

from aiortc.codecs.vpx import VpxPayloadDescriptor
from aiortc.jitterbuffer import MAX_MISORDER, JitterFrame
from aiortc.rtp import RtpPacket

from server.sources.webrtc.adapter import GrowingJitterBuffer

WAIT_SECONDS = 0.2  # for sound that was overtaken; nobody sends it again
PICTURE_PACKETS = 512  # at first: aiortc looks through all places ten times a second


class NumberedFrame(JitterFrame):
    def __init__(self, data: bytes, timestamp: int, number: int, arrived: float) -> None:
        super().__init__(data, timestamp)
        self.number = number
        self.arrived = arrived  # its first packet did: a wait for others says nothing of its time


class SoundBuffer:
    """Each packet is a frame, and leaves as soon as those before it have come or are overdue.

    aiortc's drops the neighbours of a lost packet too, and counts its wait in packets, which is
    seconds while Opus saves on silence.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._next: int | None = None  # a sequence number that goes on past each wrap
        self._held: dict[int, NumberedFrame] = {}

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[JitterFrame]]:
        if self._next is None:
            self._next = packet.sequence_number
        ahead = (packet.sequence_number - self._next + 2**15) % 2**16 - 2**15
        number = self._next + ahead
        now = self._clock()
        released = []
        if abs(ahead) >= MAX_MISORDER:  # after an outage, or from a sender that began anew
            released = [self._held.pop(held) for held in sorted(self._held)]
            self._next = number
        if number >= self._next:
            frame = NumberedFrame(packet.payload, packet.timestamp, number, now)
            self._held.setdefault(number, frame)
        while self._held and (self._next in self._held or self._is_overdue(now)):
            released.append(self._held.pop(min(self._held)))
            self._next = released[-1].number + 1
        return False, [frame for frame in released if frame.data]

    def _is_overdue(self, now: float) -> bool:
        return now - min(frame.arrived for frame in self._held.values()) >= WAIT_SECONDS


class PictureBuffer(GrowingJitterBuffer):
    """Numbers the pictures. aiortc overlooks two losses, and shows smears until a key frame.

    One is behind a key frame that leaves at the same time. The other is of packets whose sequence
    numbers were used before, which SRTP drops: only VP8's own count of pictures shows that.
    """

    def __init__(
        self, is_vp8: Callable[[RtpPacket], bool], clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__(PICTURE_PACKETS)
        self.last_arrival = -float("inf")
        self._is_vp8 = is_vp8
        self._clock = clock
        self._number = 0
        self._picture_id: int | None = None
        self._begun: OrderedDict[int, tuple[float, int | None]] = OrderedDict()  # by timestamp

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[JitterFrame]]:
        if packet.payload:
            self.last_arrival = self._clock()
        if packet.payload and packet.timestamp not in self._begun:  # padding is no frame
            head = VpxPayloadDescriptor.parse(packet.payload)[0] if self._is_vp8(packet) else None
            self._begun[packet.timestamp] = self._clock(), head.picture_id if head else None
            if len(self._begun) > PICTURE_PACKETS:
                self._begun.popitem(last=False)
        return super().add(packet, retransmitted)

    def release(self, frame: JitterFrame) -> NumberedFrame:
        arrived, picture_id = self._begun.pop(frame.timestamp, (self._clock(), None))
        if picture_id is not None and self._picture_id is not None:
            self._number += (picture_id - self._picture_id) % 128 > 1  # it may have 7 bits or 15
        self._picture_id = picture_id
        self._number += 1
        return NumberedFrame(frame.data, frame.timestamp, self._number + self.losses, arrived)
