"""A sender whose packet numbers and timestamps wrap, step and pause."""

import struct
import time
from collections import Counter

from aiortc.rtp import RTCP_SR, is_rtcp


class Renumbering:
    """Rewrites what a sender sends, so that both its counters wrap early on.

    From the sixth second, sequence numbers and timestamps are moved by `steps`, and for `quiet`
    seconds only one sound packet in twenty is sent, as Opus does in a silence.
    """

    def __init__(self, steps=(0, 0), quiet=0):
        self._steps, self._quiet = steps, quiet
        self._firsts, self._skipped = {}, Counter()

    def __call__(self, playback):
        sound, picture = (x.sender for x in playback.connection.getTransceivers())
        self._rates, self._began = {sound._ssrc: 48_000, picture._ssrc: 90_000}, time.monotonic()
        send = sound.transport._send_rtp

        async def rewritten(data):
            if packet := self._rewrite(bytearray(data)):
                await send(bytes(packet))

        sound.transport._send_rtp = rewritten

    def _rewrite(self, data):
        since = time.monotonic() - self._began - 6
        packets, seconds = self._steps if since > 0 else (0, 0)

        def stamp(source, old):
            return (
                old - self._firsts[source][1] + round((seconds - 2) * self._rates[source])
            ) % 2**32

        if is_rtcp(data):
            if data[1] == RTCP_SR and (source := int.from_bytes(data[4:8])) in self._firsts:
                struct.pack_into("!I", data, 16, stamp(source, int.from_bytes(data[16:20])))
            return data
        sequence, timestamp, source = struct.unpack_from("!HII", data, 2)
        if source not in self._rates:
            return data
        sequence -= self._firsts.setdefault(source, (sequence, timestamp))[0]
        if self._rates[source] == 48_000 and 0 < since < self._quiet and sequence % 20:
            self._skipped[source] += 1
            return None
        sequence += packets - self._skipped[source] - 100
        struct.pack_into("!HI", data, 2, sequence % 2**16, stamp(source, timestamp))
        return data
