"""Wakes a session's subscribers. They read the events from the store, so nothing queues here."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class Feed:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._subscribers: dict[str, set[asyncio.Event]] = {}

    def announce(self, session_id: str) -> None:
        """Safe from any thread."""
        self._loop.call_soon_threadsafe(self._wake, session_id)

    @contextmanager
    def subscribe(self, session_id: str) -> Iterator[asyncio.Event]:
        news = asyncio.Event()
        subscribers = self._subscribers.setdefault(session_id, set())
        subscribers.add(news)
        try:
            yield news
        finally:
            subscribers.remove(news)
            if not subscribers:
                del self._subscribers[session_id]

    def _wake(self, session_id: str) -> None:
        for news in self._subscribers.get(session_id, ()):
            news.set()
