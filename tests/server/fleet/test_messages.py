"""What replicas say to each other. Two versions must understand it during a rolling upgrade."""

import asyncio
import json

from server.calls.router import CallRouter
from server.fleet.bus import Bus
from server.fleet.leases import Leases
from storage.database import connect


class OtherReplica(Bus):
    """Keeps the requests that it is sent, and answers each as a replica does."""

    reaches_others = True

    def __init__(self):
        self.requests = []

    def listen(self, topic, callback):
        self.hear = callback

    def send(self, topic, message):
        self.requests.append(json.loads(json.dumps(message)))
        self.hear({"id": message["id"], "answer": "done"})


class Elsewhere:
    """Stands for the calls and the rooms, which a request for another replica must not touch."""

    async def end(self): ...

    async def join(self): ...

    async def clear(self): ...


def test_requests_keep_their_names_and_the_order_of_their_arguments(tmp_path, travel):
    database = connect(f"sqlite:///{tmp_path / 'test.db'}", bytes(64))
    other = OtherReplica()

    async def run():
        holder = Leases(database)
        for lease in ("call/s", "talkback/s"):
            await holder.take(lease)
        router = CallRouter(Elsewhere(), Elsewhere(), Leases(database), other)
        assert await router.watch("s", "digest", "offer") == "done"
        await router.challenge("s")
        await router.hang_up("s", "call")
        await router.end_call("s")
        await router.join_talkback("s", "talk", "digest", "offer")
        await router.leave("s", "watch", "guest")
        await router.disconnect("s")

    asyncio.run(run())
    database.kw["bind"].dispose()
    assert all(x.keys() == {"id", "from", "until", "name", "arguments"} for x in other.requests)
    assert [(x["name"], *x["arguments"]) for x in other.requests] == [
        ("call.watch", "s", "digest", "offer"),
        ("call.challenge", "s"),
        ("call.end", "s", "call"),
        ("call.end", "s"),
        ("room.join", "s", "talk", "digest", "offer"),
        ("room.leave", "s", "watch", "guest"),
        ("session.disconnect", "s"),
        ("session.disconnect", "s"),
    ]
