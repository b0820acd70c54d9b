"""Every use of aiortc's and aioice's private parts. pyproject.toml caps their version for it."""

from typing import Any

from aioice import ice
from aiortc.rtp import RtcpSenderInfo, RtcpSrPacket

_host_addresses = ice.get_host_addresses


def media_addresses(use_ipv4: bool = True, use_ipv6: bool = True) -> list[str]:
    """aioice skips the loopback address, so a laptop that is offline could not call itself."""
    return _host_addresses(use_ipv4, use_ipv6) or ["127.0.0.1"]


ice.get_host_addresses = media_addresses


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
