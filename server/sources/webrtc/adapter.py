"""All of mien's use of aiortc's and aioice's private parts. Their versions are capped for it.

tests/server/sources/test_adapter.py lists each part, and fails when a new version moves one.
"""

import asyncio
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from aioice import Candidate, ice
from aioice.candidate import candidate_foundation, candidate_priority
from aiortc import RTCCertificate
from aiortc.jitterbuffer import JitterBuffer, JitterFrame
from aiortc.rtp import RTP_HISTORY_SIZE, RtcpSenderInfo, RtcpSrPacket, RtpPacket
from aiortc.utils import uint16_add, uint16_gt

from server.sources.webrtc.limits import MAX_PICTURE_PACKETS, Meter

DTLS_1_2 = 0xFEFD

_host_addresses = ice.get_host_addresses
_create_ssl_context = RTCCertificate._create_ssl_context
_requests: set[asyncio.Task[None]] = set()  # the loop holds a task only weakly


def media_addresses(use_ipv4: bool = True, use_ipv6: bool = True) -> list[str]:
    """aioice skips the loopback address, so a laptop that is offline could not call itself."""
    return _host_addresses(use_ipv4, use_ipv6) or ["127.0.0.1"]


def dtls_context(certificate: RTCCertificate, srtp_profiles: Any) -> Any:
    """DTLS 1.3's post-quantum key splits the ClientHello in two, and OBS cannot join the halves."""
    context = _create_ssl_context(certificate, srtp_profiles)
    context.set_max_proto_version(DTLS_1_2)
    return context


ice.get_host_addresses = media_addresses
RTCCertificate._create_ssl_context = dtls_context  # type: ignore[method-assign, assignment]


def ice_agents(connection: Any) -> list[ice.Connection]:
    return [transport._connection for transport in connection._RTCPeerConnection__iceTransports]


def use_sockets(connection: Any, take: Callable[[], list[socket.socket]], hosts: list[str]) -> None:
    """Has the connection listen on sockets of one port, and name `hosts` in its candidates.

    Call it once the remote description is set, which makes the transports.
    """

    async def gather(agent: Any, component: int, addresses: object) -> list[Candidate]:
        sockets = take()
        port = sockets[0].getsockname()[1]

        def candidate(host: str) -> Candidate:
            foundation = candidate_foundation("host", "udp", host)
            priority = candidate_priority(component, "host")
            return Candidate(foundation, component, "udp", priority, host, port, "host")

        for opened in sockets:
            own = candidate(opened.getsockname()[0])
            _, protocol = await asyncio.get_running_loop().create_datagram_endpoint(
                partial(ice.StunProtocol, agent), sock=opened
            )
            protocol.local_candidate = own
            if agent._closing:  # meanwhile, and then nobody else would free the port
                await protocol.close()
            else:
                agent._protocols.append(protocol)
        return [candidate(host) for host in hosts]

    for agent in ice_agents(connection):
        agent.get_component_candidates = partial(gather, agent)  # type: ignore[method-assign]


def limit(connection: Any, meter: Meter) -> None:
    """Puts the meter on all that arrives, and lets no data channel open. Call it once answered."""
    for transport in connection._RTCPeerConnection__iceTransports:
        transport._recv = meter.around(transport._recv)
    if connection.sctp:
        connection.sctp._handle_data = lambda data: asyncio.sleep(0)


def take_encoded_frames(receiver: Any, buffer: object, take: Callable[[Any, Any], None]) -> None:
    """Gives `take` the codec and each frame that leaves `buffer`. aiortc's decoder gets none."""
    receiver._RTCRtpReceiver__jitter_buffer = buffer
    receiver._RTCRtpReceiver__timestamp_mapper = Timestamps()
    queue = receiver._RTCRtpReceiver__decoder_queue
    put = queue.put
    queue.put = lambda task: take(*task) if task else put(task)  # None stops the decoder


def is_vp8(receiver: Any, packet: RtpPacket) -> bool:
    return bool(receiver._RTCRtpReceiver__codecs[packet.payload_type].name == "VP8")


def note_picture_loss(receiver: Any) -> None:
    """From any thread. The receiver asks for a key frame, and gives no other until one comes."""
    receiver._RTCRtpReceiver__decoder_error.set()


def ask_for_key_frame(receiver: Any) -> None:
    request = asyncio.create_task(
        receiver._send_rtcp_pli(receiver._RTCRtpReceiver__last_packet[2].ssrc)
    )
    _requests.add(request)
    request.add_done_callback(_requests.discard)


def on_key_frame_request(sender: Any, note: Callable[[], None]) -> None:
    sender._send_keyframe = note


def set_capture_time(sender: Any, at: float) -> None:
    """Dates the last frame in the sender's reports. `at` is on the monotonic clock."""
    sender._RTCRtpSender__rtp_time = at


class Timestamps:
    """Counts ticks from a track's first frame. aiortc takes a B-frame's step back for a wrap."""

    def __init__(self) -> None:
        self._origin: int | None = None
        self._ticks = 0

    def map(self, timestamp: int) -> int:
        if self._origin is None:
            self._origin = timestamp
        self._ticks += _nearest(timestamp - self._origin - self._ticks)
        return self._ticks


def _nearest(ticks: int) -> int:
    """A difference of two RTP timestamps, which have 32 bits."""
    return (ticks + 2**31) % 2**32 - 2**31


class SenderClock:
    """Listens to a receiver's RTCP sender reports, which tie its timestamps to a wall clock."""

    def __init__(self, receiver: Any) -> None:
        self._receiver = receiver
        self._report: RtcpSenderInfo | None = None
        handle = receiver._handle_rtcp_packet

        async def note_report(packet: object) -> None:
            # A retransmission stream sends reports too, under another source.
            repair_sources = receiver._RTCRtpReceiver__rtx_ssrc
            if isinstance(packet, RtcpSrPacket) and packet.ssrc not in repair_sources:
                self._report = packet.sender_info
            await handle(packet)

        receiver._handle_rtcp_packet = note_report

    def start(self, pts: int, rate: int) -> float | None:
        """The sender's clock, in seconds, at which the track of this frame had a pts of zero."""
        origin = self._receiver._RTCRtpReceiver__timestamp_mapper._origin
        if self._report is None or origin is None:
            return None
        ticks = _nearest(origin + pts - self._report.rtp_timestamp)
        return self._report.ntp_timestamp / 2**32 + (ticks - pts) / rate


class GrowingJitterBuffer(JitterBuffer):
    """aiortc's buffer for video, made to grow for a frame that does not fit.

    It looks at each packet of a frame only once, where aiortc's looks at all of them again for
    each new one.
    """

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity, is_video=True)
        self.overflows = 0  # how often it was full, at its greatest size
        self.losses = 0  # how often it gave up on packets
        self._newest: int | None = None  # a sequence number
        self._unfinished = 0  # packets at the start that are known to end no frame

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[JitterFrame]]:
        self._make_room(packet.sequence_number)
        return super().add(packet, retransmitted)

    def release(self, frame: JitterFrame) -> JitterFrame:
        """A subclass may replace each frame as it leaves."""
        return frame

    def smart_remove(self, count: int) -> bool:
        self.losses += 1
        self._unfinished = 0
        return super().smart_remove(count)

    def remove(self, count: int) -> None:
        if count == self.capacity:  # the sender began anew
            self.losses += 1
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
        return [self.release(frame) for frame in super()._remove_frames(keep)]
