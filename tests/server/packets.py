"""RTP packets, as aiortc's receiver hands them to a jitter buffer."""

from aiortc.rtp import RtpPacket
from hypothesis import strategies as st

SEQUENCE_STARTS = st.sampled_from([0, 2**15 - 20, 2**16 - 20])


def packet(sequence, timestamp, data, marker=0):
    made = RtpPacket(sequence_number=sequence % 2**16, timestamp=timestamp, marker=marker)
    made.payload = made._data = data
    return made
