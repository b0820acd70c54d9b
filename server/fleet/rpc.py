"""Has the replica that holds a lease do something, and waits for its answer."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar, TypeVarTuple, cast

from common.errors import MienError
from common.ids import new_id
from common.times import now
from server.fleet.bus import Bus
from server.fleet.leases import Leases
from server.telemetry.faults import log_fault

PATIENCE_SECONDS = 10.0
LOOK_EVERY_SECONDS = 0.5

Arguments = TypeVarTuple("Arguments")
Answer = TypeVar("Answer")

log = logging.getLogger(__name__)


class Unreachable(MienError):
    def __init__(self) -> None:
        super().__init__(
            "replica_unreachable",
            "The server that holds this call does not answer. Try again in a few seconds.",
        )


class ReplicaRpc:
    """Arguments and answers travel as JSON, and a `MienError` comes back as itself."""

    def __init__(
        self, bus: Bus, leases: Leases, errands: Iterable[Callable[..., Awaitable[Any]]]
    ) -> None:
        self._bus, self._leases = bus, leases
        self._errands = {errand.__name__: errand for errand in errands}
        self._awaited: dict[str, asyncio.Future[dict[str, Any]]] = {}
        self._serving: set[asyncio.Task[None]] = set()
        bus.listen(leases.replica, self._hear)

    async def run(
        self,
        lease: str,
        holder: str | None,
        errand: Callable[[*Arguments], Awaitable[Answer]],
        *arguments: *Arguments,
    ) -> Answer:
        """With no holder it runs here, where it finds nothing held."""
        if not holder or holder == self._leases.replica:
            return await errand(*arguments)
        if not self._bus.reaches_others:
            raise Unreachable
        own_id, until = new_id("errand"), now().timestamp() + PATIENCE_SECONDS
        reply = self._awaited[own_id] = asyncio.get_running_loop().create_future()
        request = {"id": own_id, "from": self._leases.replica, "until": until}
        self._bus.send(holder, {**request, "errand": errand.__name__, "arguments": arguments})
        try:
            while not (await asyncio.wait([reply], timeout=LOOK_EVERY_SECONDS))[0]:
                is_lost = now().timestamp() > until or await self._leases.holder(lease) != holder
                if is_lost and not reply.done():
                    raise Unreachable
        finally:
            del self._awaited[own_id]
        if error := reply.result().get("error"):
            raise MienError(**error)
        return cast(Answer, reply.result()["answer"])

    def _hear(self, message: dict[str, Any] | None) -> None:
        if message is None:
            return
        if "errand" not in message:
            if (reply := self._awaited.get(message["id"])) and not reply.done():
                reply.set_result(message)
        elif message["until"] > now().timestamp():  # or its sender has given up
            self._serving.add(task := asyncio.create_task(self._serve(message)))
            task.add_done_callback(self._serving.remove)

    async def _serve(self, request: dict[str, Any]) -> None:
        try:
            reply = {"answer": await self._errands[request["errand"]](*request["arguments"])}
        except MienError as error:
            reply = error.body()
        except Exception as error:
            log_fault(log, "Could not do another replica's errand", error)
            reply = Unreachable().body()
        self._bus.send(request["from"], {"id": request["id"], **reply})
