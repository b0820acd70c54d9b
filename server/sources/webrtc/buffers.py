"""Jitter buffers in place of aiortc's. A step in their frames' numbers shows a loss."""

import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from aiortc.codecs.vpx import VpxPayloadDescriptor
from aiortc.jitterbuffer import MAX_MISORDER, JitterBuffer, JitterFrame
from aiortc.rtp import RTP_HISTORY_SIZE, RtpPacket
from aiortc.utils import uint16_add, uint16_gt

from server.sources.webrtc.limits import MAX_PICTURE_PACKETS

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

    def add(self, packet: Any, retransmitted: bool = False) -> tuple[bool, list[NumberedFrame]]:
        if self._next is None:
            self._next = int(packet.sequence_number)
        ahead = (packet.sequence_number - self._next + 2**15) % 2**16 - 2**15
        number, now, released = self._next + ahead, self._clock(), []
        if abs(ahead) >= MAX_MISORDER:  # after an outage, or from a sender that began anew
            released = [self._held.pop(held) for held in sorted(self._held)]
            self._next = number
        if number >= self._next:
            frame = NumberedFrame(packet._data, packet.timestamp, number, now)
            self._held.setdefault(number, frame)
        while self._held and (self._next in self._held or self._is_overdue(now)):
            released.append(self._held.pop(min(self._held)))
            self._next = released[-1].number + 1
        return False, [frame for frame in released if frame.data]

    def _is_overdue(self, now: float) -> bool:
        return now - min(frame.arrived for frame in self._held.values()) >= WAIT_SECONDS


class PictureBuffer(JitterBuffer):
    """aiortc's, which overlooks two losses, and then shows smears until the next key frame.

    One is behind a key frame that leaves at the same time. The other is of packets whose sequence
    numbers were used before, which SRTP drops: only VP8's own count of pictures shows that.

    It also grows for a frame that does not fit, and looks at each packet of a frame only once,
    where aiortc's looks at all of them again for each new one.
    """

    def __init__(
        self, is_vp8: Callable[[RtpPacket], bool], clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__(PICTURE_PACKETS, is_video=True)
        self.overflows = 0  # how often it was full, at its greatest size
        self.last_arrival = -float("inf")
        self._is_vp8 = is_vp8
        self._clock = clock
        self._newest: int | None = None  # a sequence number
        self._unfinished = 0  # packets at the start that are known to end no frame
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
        self._make_room(packet.sequence_number)
        return super().add(packet, retransmitted)

    def smart_remove(self, count: int) -> bool:
        self._number += 1
        self._unfinished = 0
        return super().smart_remove(count)

    def remove(self, count: int) -> None:
        if count == self.capacity:  # the sender began anew
            self._number += 1
            self._newest = None
        if count:
            self._unfinished = 0
        super().remove(count)

    def _make_room(self, sequence: int) -> None:
        if self._origin is None:
            return
        newest = self._origin if self._newest is None else self._newest
        self._newest = newest if uint16_gt(newest, sequence) else sequence
        # After a longer gap, as from an outage, nothing is worth a wait: it is never sent again.
        follows_on = uint16_add(sequence, -newest) < RTP_HISTORY_SIZE
        if not follows_on or uint16_gt(self._origin, sequence):
            return
        span = uint16_add(sequence, -self._origin) + 1
        # A frame that filled it would, on leaving, be taken for a new beginning.
        if span >= self._capacity and self._capacity < MAX_PICTURE_PACKETS:
            held = filter(None, self._packets)
            self._capacity *= 2
            self._packets = [None] * self._capacity
            for packet in held:
                self._packets[packet.sequence_number % self._capacity] = packet
        elif span > self._capacity:
            self.overflows += 1

    def _has_whole_frame(self) -> bool:
        assert self._origin is not None
        first = self._packets[self._origin % self._capacity]
        while first and self._unfinished < self._capacity:
            if not (packet := self._packets[(self._origin + self._unfinished) % self._capacity]):
                break
            if packet.marker or packet.timestamp != first.timestamp:
                return True
            self._unfinished += 1
        return False

    def _remove_frames(self, keep: int) -> list[JitterFrame]:
        if not self._has_whole_frame():
            return []
        numbered: list[JitterFrame] = []
        for frame in super()._remove_frames(keep):
            arrived, picture_id = self._begun.pop(frame.timestamp, (self._clock(), None))
            before, self._picture_id = self._picture_id, picture_id
            # It may have 7 bits or 15.
            skips = (
                picture_id is not None and before is not None and (picture_id - before) % 128 > 1
            )
            self._number += 1 + skips
            numbered.append(NumberedFrame(frame.data, frame.timestamp, self._number, arrived))
        return numbered
