"""A caller whose pictures and sound come over a WebSocket."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from starlette.websockets import WebSocket, WebSocketDisconnect

from common.errors import MienError
from server.sources.base import Decoded, EncodedFrame, Source
from server.sources.limits import Allowance
from server.sources.websocket.decoding import Decoder, SocketFrame
from server.sources.websocket.preview import Preview
from server.sources.websocket.wire import Format, Timeline, unpack
from streaming.media.alignment import Kind

MAX_BITS_A_SECOND = 40_000_000  # 1280×720 at 30 frames a second, as JPEG of high quality
MIN_MESSAGE_BITS = 80_000  # what a small one counts as, so that 500 a second are the most
PCM = "pcm_s16le"


class SocketSource(Source[SocketFrame]):
    """Reads an accepted socket, whose owner closes it and tells the sender of a `refusal`."""

    def __init__(self, socket: WebSocket, stated: Format) -> None:
        self.refusal: MienError | None = None
        self._socket = socket
        self._stated = stated
        self._timeline = Timeline()
        self._lacks_key_frame = asyncio.Event()
        on_loop = asyncio.get_running_loop().call_soon_threadsafe
        self._decoder = Decoder(stated, partial(on_loop, self._lacks_key_frame.set))
        self._preview = Preview(on_loop)
        self.relays = self._preview.relays

    async def receive(self, deliver: Callable[[SocketFrame], None]) -> None:
        asking = asyncio.create_task(self._ask_for_key_frames())
        try:
            await self._read(deliver)
        except MienError as refusal:
            self.refusal = refusal
        finally:
            asking.cancel()

    def decode(self, frame: SocketFrame) -> Decoded:
        decoded = self._decoder.decode(frame)
        for media in decoded.media:
            self._preview.show(media)
        return decoded

    def encoded(self, frame: SocketFrame) -> EncodedFrame:
        codec = PCM if frame.kind == "audio" else self._stated.codec
        rate = self._stated.sample_rate
        return EncodedFrame(frame.time, frame.kind, frame.data, codec, frame.number, PCM, rate)

    async def close(self) -> None:
        """Waits for media that came early, or each new connection would gain time on the clock."""
        await asyncio.sleep(self._timeline.seconds_ahead(time.monotonic()))

    async def _read(self, deliver: Callable[[SocketFrame], None]) -> None:
        bits = Allowance(MAX_BITS_A_SECOND)
        numbers: Counter[Kind] = Counter()
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            kind, timestamp, data = unpack(message.get("bytes") or b"", self._stated)
            bits.spend(max(MIN_MESSAGE_BITS, 8 * len(data)))
            if owed := bits.seconds_owed():  # meanwhile nothing is read, and TCP slows the sender
                await asyncio.sleep(owed)
            numbers[kind] += 1
            placed = self._timeline.place(timestamp, time.monotonic())
            deliver(SocketFrame(placed, kind, data, numbers[kind], follows_excess=owed > 0))

    async def _ask_for_key_frames(self) -> None:
        with suppress(WebSocketDisconnect):
            while await self._lacks_key_frame.wait():
                self._lacks_key_frame.clear()
                await self._socket.send_json({"type": "key_frame_needed"})
