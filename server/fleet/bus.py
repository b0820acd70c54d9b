"""Messages between replicas. Any may be lost, so whatever matters is also in the database."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeAlias

# It is given None whenever it may have missed something.
Callback: TypeAlias = Callable[[Any], None]


class Bus:
    """That of a process which is alone: nobody hears it, and it hears nobody."""

    reaches_others = False

    def send(self, topic: str, message: Any) -> None:
        """To the other replicas that listen. It is safe from any thread, and never blocks."""

    def listen(self, topic: str, callback: Callback) -> None:
        """A topic has one callback."""

    def ignore(self, topic: str) -> None:
        pass

    async def run(self) -> None:
        """Carries messages until its connection breaks."""
        await asyncio.Event().wait()
