"""The bus over PostgreSQL's LISTEN and NOTIFY, on one connection a replica."""

import asyncio
import base64
import hashlib
import json
from collections import deque
from typing import Any

from cryptography.exceptions import InvalidTag
from psycopg import AsyncConnection, Notify, OperationalError, sql
from sqlalchemy import Engine, exc

from server.fleet.bus import Bus, Callback
from storage.encryption import cipher_of

PART_CHARACTERS = 7900  # a payload must stay under 8000 bytes
WAITING_MESSAGES = 1000  # while the connection is down, older ones are dropped

# A commit that notifies holds one lock of the whole database server. This one writes nothing, so
# it does not wait for the disk with that lock in hand, as the event's own transaction would.
_NOTIFY = "SELECT pg_notify(c, p) FROM unnest(%s::text[], %s::text[]) AS parts (c, p)"


class PostgresBus(Bus):
    """Messages are encrypted, since any role that can connect may listen and notify."""

    reaches_others = True

    def __init__(self, engine: Engine) -> None:
        self._options = engine.dialect.create_connect_args(engine.url)[1]
        self._cipher = cipher_of(engine.dialect)
        self._loop = asyncio.get_running_loop()
        self._has_work = asyncio.Event()
        self._callbacks: dict[str, Callback] = {}  # by channel
        self._waiting: deque[tuple[str, str]] = deque(maxlen=WAITING_MESSAGES)
        self._text = ""  # of the message that is coming in

    def send(self, topic: str, message: Any) -> None:
        channel = _channel(topic)
        sealed = self._cipher.encrypt(json.dumps(message).encode(), [channel.encode()])
        self._waiting.append((channel, base64.b64encode(sealed).decode()))
        self._loop.call_soon_threadsafe(self._has_work.set)

    def listen(self, topic: str, callback: Callback) -> None:
        self._callbacks[_channel(topic)] = callback
        self._has_work.set()

    def ignore(self, topic: str) -> None:
        del self._callbacks[_channel(topic)]
        self._has_work.set()

    async def run(self) -> None:
        try:
            async with await AsyncConnection.connect(**self._options, autocommit=True) as link:
                listening: set[str] = set()
                while True:
                    self._has_work.clear()
                    await self._tune(link, listening)
                    await self._send_waiting(link)
                    async for notice in link.notifies(timeout=0):
                        if notice.pid != link.info.backend_pid:
                            self._hear(notice)
                    await self._until_work(link.fileno())
        except OperationalError as error:
            raise exc.OperationalError("LISTEN", None, error) from error

    async def _tune(self, link: AsyncConnection, listening: set[str]) -> None:
        for channel in listening - self._callbacks.keys():
            await link.execute(sql.SQL("UNLISTEN {}").format(sql.Identifier(channel)))
            listening.remove(channel)
        for channel in self._callbacks.keys() - listening:
            await link.execute(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))
            listening.add(channel)
            if callback := self._callbacks.get(channel):
                callback(None)

    async def _send_waiting(self, link: AsyncConnection) -> None:
        """One transaction's notices arrive together and in order, so a long one goes in parts."""
        channels: list[str] = []
        payloads = []
        for _ in range(len(self._waiting)):
            channel, text = self._waiting.popleft()
            for start in range(0, len(text), PART_CHARACTERS):
                part = text[start : start + PART_CHARACTERS]
                # The number keeps equal parts from being merged.
                payloads.append(f"{len(channels)}:{'on' if start else 'new'}:{part}")
                channels.append(channel)
            payloads[-1] += "."
        if channels:
            await link.execute(_NOTIFY, [channels, payloads])

    def _hear(self, notice: Notify) -> None:
        head, _, part = notice.payload.rpartition(":")
        self._text = self._text + part if head.endswith("on") else part
        if not part.endswith("."):
            return
        try:
            sealed = base64.b64decode(self._text[:-1])
            content = self._cipher.decrypt(sealed, [notice.channel.encode()])
        except (InvalidTag, ValueError):
            return  # no replica sent this
        if callback := self._callbacks.get(notice.channel):
            callback(json.loads(content))

    async def _until_work(self, socket: int) -> None:
        self._loop.add_reader(socket, self._has_work.set)
        try:
            await self._has_work.wait()
        finally:
            self._loop.remove_reader(socket)


def _channel(topic: str) -> str:
    """A topic may be any text, and a channel's name is short."""
    return f"mien_{hashlib.sha256(topic.encode(errors='replace')).hexdigest()[:32]}"
