"""Has the replica that holds a lease do something, and waits for its answer."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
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
Handler = Callable[..., Awaitable[Any]]

log = logging.getLogger(__name__)


class Unreachable(MienError):
    def __init__(self) -> None:
        super().__init__(
            "replica_unreachable",
            "The server that holds this call does not answer. Try again in a few seconds.",
        )


class ReplicaRpc:
    """Runs a handler on another replica. On the bus it goes by its name in `handlers`.

    Arguments and answers travel as JSON, and a `MienError` comes back as itself.
    """

    def __init__(self, bus: Bus, leases: Leases, handlers: Mapping[str, Handler]) -> None:
        self._bus = bus
        self._leases = leases
        self._handlers = handlers
        self._names = {handler: name for name, handler in handlers.items()}
        self._awaited: dict[str, asyncio.Future[dict[str, Any]]] = {}
        self._serving: set[asyncio.Task[None]] = set()
        bus.listen(leases.replica, self._hear)

    async def run(
        self, lease: str, handler: Callable[[*Arguments], Awaitable[Answer]], *arguments: *Arguments
    ) -> Answer:
        return await self.run_on(await self._leases.holder(lease), lease, handler, *arguments)

    async def run_on(
        self,
        holder: str | None,
        lease: str,
        handler: Callable[[*Arguments], Awaitable[Answer]],
        *arguments: *Arguments,
    ) -> Answer:
        """With no holder it runs here, where it finds nothing held."""
        if not holder or holder == self._leases.replica:
            return await handler(*arguments)
        if not self._bus.reaches_others:
            raise Unreachable
        own_id = new_id("rpc")
        name = self._names[handler]
        until = now().timestamp() + PATIENCE_SECONDS
        reply = asyncio.get_running_loop().create_future()
        self._awaited[own_id] = reply
        request = {"id": own_id, "from": self._leases.replica, "until": until}
        log.debug("Sends %s to replica %s, which holds %s", name, holder, lease)
        self._bus.send(holder, {**request, "name": name, "arguments": arguments})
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
        if "name" not in message:
            if (reply := self._awaited.get(message["id"])) and not reply.done():
                reply.set_result(message)
        elif message["until"] > now().timestamp():  # or its sender has given up
            self._serving.add(task := asyncio.create_task(self._serve(message)))
            task.add_done_callback(self._serving.remove)

    async def _serve(self, request: dict[str, Any]) -> None:
        try:
            reply = {"answer": await self._handlers[request["name"]](*request["arguments"])}
        except MienError as error:
            reply = error.body()
        except Exception as error:
            log_fault(log, f"Could not do {request['name']} for another replica", error)
            reply = Unreachable().body()
        self._bus.send(request["from"], {"id": request["id"], **reply})
