"""Which replica holds what. A lease lapses unless its holder keeps renewing it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from sqlalchemy import Delete, Update, delete, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from common.ids import new_id
from common.times import now
from server.tables import Lease
from storage.database import Database, is_shared

TERM = timedelta(seconds=4)  # less than a browser takes to find its connection dead
RENEW_EVERY_SECONDS = 1.0
# When it was the database that stalled, every holder gets time to renew.
ABANDONED_AFTER = timedelta(seconds=5)

MAINTENANCE = "maintenance"
CALL = "call/"  # and a session's id: its caller, with those who watch
TALKBACK = "talkback/"  # likewise. It may begin before the call, so it has a holder of its own


def holder_of_call(db: Session, session_id: str) -> str | None:
    """Lapsed or not: until another replica takes a lease, nobody else has written under it."""
    return db.scalar(select(Lease.replica).filter_by(name=CALL + session_id))


class Leases:
    """This replica's side of the leases: it takes, renews and releases its own."""

    def __init__(self, database: Database) -> None:
        self.replica = new_id("rep")  # new at each start: a restart holds nothing
        self._database = database
        self._kept: dict[str, Callable[[], object]] = {}
        self._renewer = ThreadPoolExecutor(1, "leases")  # the loop's own threads may all be busy

    async def take(self, name: str) -> str:
        """Gives its holder: this replica, unless another holds it still."""
        terms = {"replica": self.replica, "until": now() + TERM}
        is_free = (Lease.until < now()) | (Lease.replica == self.replica)
        insert = postgresql.insert if is_shared(self._database) else sqlite.insert
        statement = insert(Lease).values(name=name, **terms)

        def run() -> str:
            with self._database.begin() as db:
                db.execute(
                    statement.on_conflict_do_update(
                        index_elements=[Lease.name], set_=terms, where=is_free
                    )
                )
                return db.get_one(Lease, name).replica

        return await asyncio.to_thread(run)

    async def holder(self, name: str, even_lapsed: bool = False) -> str | None:
        if name in self._kept:
            return self.replica

        def run() -> str | None:
            with self._database() as db:
                lease = db.get(Lease, name)
            return lease.replica if lease and (even_lapsed or lease.until >= now()) else None

        return await asyncio.to_thread(run)

    def keep(self, name: str, on_loss: Callable[[], object] = lambda: None) -> None:
        """Renews from now on a lease that this replica took."""
        self._kept[name] = on_loss

    def let_lapse(self, name: str) -> None:
        self._kept.pop(name, None)

    async def release(self, name: str) -> None:
        self.let_lapse(name)
        own = delete(Lease).filter_by(name=name, replica=self.replica)
        await asyncio.to_thread(self._change, own)

    async def release_all(self) -> None:
        self._kept.clear()
        await asyncio.to_thread(self._change, delete(Lease).filter_by(replica=self.replica))

    async def revoke(self, name: str, replica: str) -> None:
        """That replica can store nothing more under it, and learns so when it next renews."""
        theirs = update(Lease).filter_by(name=name, replica=replica)
        abandoned = theirs.values(replica="", until=now() - ABANDONED_AFTER)
        await asyncio.to_thread(self._change, abandoned)

    def clear_abandoned(self) -> set[str]:
        """Gives their names."""
        is_old = Lease.until < now() - ABANDONED_AFTER
        return self._change(delete(Lease).where(is_old, Lease.name.not_in([*self._kept])))

    async def renew(self) -> None:
        """All in one statement, and then waits until it is time again."""
        if kept := dict(self._kept):
            own = update(Lease).where(Lease.name.in_(kept), Lease.replica == self.replica)
            renewed = await asyncio.get_running_loop().run_in_executor(
                self._renewer, self._change, own.values(until=now() + TERM)
            )
            for name in kept.keys() - renewed:
                if self._kept.get(name) is kept[name]:  # or it was taken anew meanwhile
                    self._kept.pop(name)()
        await asyncio.sleep(RENEW_EVERY_SECONDS)

    def _change(self, statement: Update | Delete) -> set[str]:
        with self._database.begin() as db:
            return set(db.scalars(statement.returning(Lease.name)))
