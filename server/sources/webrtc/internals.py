"""Hooks into aiortc's private parts, as buffers.py and gathering.py do. Its version is capped."""

import asyncio
from collections.abc import Callable
from typing import Any

from aioice import ice
from aiortc.rtp import RtcpSenderInfo, RtcpSrPacket, RtpPacket

from server.sources.webrtc.buffers import NumberedFrame, PictureBuffer, SoundBuffer
from server.sources.webrtc.limits import Meter

_host_addresses = ice.get_host_addresses


def media_addresses(use_ipv4: bool = True, use_ipv6: bool = True) -> list[str]:
    """aioice skips the loopback address, so a laptop that is offline could not call itself."""
    return _host_addresses(use_ipv4, use_ipv6) or ["127.0.0.1"]


ice.get_host_addresses = media_addresses


_requests: set[asyncio.Task[None]] = set()  # the loop holds a task only weakly


def take_encoded_frames(receiver: Any, take: Callable[[Any, NumberedFrame], None]) -> None:
    """Hands `take` each frame and its codec. aiortc's decoder and its queues get none."""

    def is_vp8(packet: RtpPacket) -> bool:
        return bool(receiver._RTCRtpReceiver__codecs[packet.payload_type].name == "VP8")

    is_sound = receiver._RTCRtpReceiver__kind == "audio"
    receiver._RTCRtpReceiver__jitter_buffer = SoundBuffer() if is_sound else PictureBuffer(is_vp8)
    queue = receiver._RTCRtpReceiver__decoder_queue
    put = queue.put
    queue.put = lambda task: take(*task) if task else put(task)  # None stops the decoder


def picture_buffer(receiver: Any) -> PictureBuffer:
    """That of a video receiver, after `take_encoded_frames`."""
    buffer: PictureBuffer = receiver._RTCRtpReceiver__jitter_buffer
    return buffer


def note_picture_loss(receiver: Any) -> None:
    """From any thread. The receiver asks for a key frame, and gives no other until one comes."""
    receiver._RTCRtpReceiver__decoder_error.set()


def limit(connection: Any, meter: Meter) -> None:
    """Puts the meter on all that arrives, and lets no data channel open. Call it once answered."""
    for transport in connection._RTCPeerConnection__iceTransports:
        transport._recv = meter.around(transport._recv)
    if connection.sctp:
        connection.sctp._handle_data = lambda data: asyncio.sleep(0)


def ask_for_key_frame(receiver: Any) -> None:
    request = asyncio.create_task(
        receiver._send_rtcp_pli(receiver._RTCRtpReceiver__last_packet[2].ssrc)
    )
    _requests.add(request)
    request.add_done_callback(_requests.discard)


def on_key_frame_request(sender: Any, note: Callable[[], None]) -> None:
    sender._send_keyframe = note


class SenderClock:
    """Listens to a receiver's RTCP sender reports, which tie its timestamps to a wall clock."""

    def __init__(self, receiver: Any) -> None:
        self._receiver = receiver
        self._report: RtcpSenderInfo | None = None
        handle = self._receiver._handle_rtcp_packet

        async def note_report(packet: object) -> None:
            # A retransmission stream sends reports too, under another source.
            if isinstance(packet, RtcpSrPacket) and packet.ssrc not in self._repair_sources():
                self._report = packet.sender_info
            await handle(packet)

        self._receiver._handle_rtcp_packet = note_report

    def start(self, pts: int, rate: int) -> float | None:
        """The sender's clock, in seconds, at which the track of this frame had a pts of zero."""
        origin = self._receiver._RTCRtpReceiver__timestamp_mapper._origin
        if self._report is None or origin is None:
            return None
        ticks: int = (origin + pts - self._report.rtp_timestamp + 2**31) % 2**32 - 2**31
        return self._report.ntp_timestamp / 2**32 + (ticks - pts) / rate

    def _repair_sources(self) -> Any:
        return self._receiver._RTCRtpReceiver__rtx_ssrc
