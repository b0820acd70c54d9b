"""Finds the records that show the same face as a new one. A find only ever flags a record."""

import math
import threading
import time
from collections.abc import Collection
from itertools import compress
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import BigInteger, Index, Select, String, delete, exists, func, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from detector.checks.face_match import FaceMatch
from detector.checks.face_shape import FaceShape
from detector.measures.face_print import FacePrint, rarities, rows_of
from detector.models import Models
from detector.reference import Reference
from detector.units import Array
from profiles.tables import Profile
from storage.database import Database, Table, locked
from storage.encryption import Sealed
from storage.paging import is_among

# The bar rises with the number of profiles, so that this share of new people is flagged wrongly.
FALSE_ALARMS = 0.02
FEWEST_PEOPLE = 50  # that the bar is set for
MAX_FOUND = 5
PRINTS_AT_ONCE = 100

_MODULUS = 2**31 - 1  # so that a sum of stamps fits in a database's integer

Owner = Literal["profile", "session"]


class Duplicate(BaseModel):
    """An earlier record that staff should compare this one with."""

    kind: Literal["same_face", "same_video"]
    id: str = Field(description="For `same_face` a profile's, and for `same_video` a session's.")


class StoredPrint(Table):
    __tablename__ = "face_prints"
    __table_args__ = (Index("ix_face_prints_owner", "owner", "basis", "stamp"),)

    id: Mapped[str] = mapped_column(primary_key=True)  # of its profile or first contact
    owner: Mapped[Owner] = mapped_column(String)
    basis: Mapped[str]
    stamp: Mapped[int] = mapped_column(BigInteger)  # the nanosecond at which it was stored
    values: Mapped[bytes] = mapped_column(Sealed)


def forget_prints(db: Session, ids: Collection[str] | Select[str]) -> None:
    db.execute(delete(StoredPrint).where(StoredPrint.id.in_(ids)))


class PrintIndex:
    """One owner's prints in memory, since the database cannot search what is encrypted."""

    def __init__(self, database: Database, models: Models, owner: Owner) -> None:
        self._database = database
        self._models = models
        self._owner = owner
        self._lock = threading.Lock()
        self._stamps: dict[str, int] = {}  # by id, in the order of the rows
        self._rows: Array = np.zeros((0, 0), np.float32)

    def store(self, db: Session, owner_id: str, face: FacePrint) -> None:
        forget_prints(db, [owner_id])
        db.add(
            StoredPrint(
                id=owner_id,
                owner=self._owner,
                basis=self._models.weights.basis_id,
                stamp=time.time_ns(),
                values=face.to_bytes(),
            )
        )
        db.flush()

    def nearest(self, face: FacePrint, but: str) -> tuple[dict[str, float], int]:
        """The rarity of each of the nearest few, by its id, and how many were searched."""
        with self._lock:
            self._refresh()
            ids = list(self._stamps)
            rows = self._rows
        if not ids:
            return {}, 0
        metric = self._models.calibration_file.calibration.shape_metric
        rarity = rarities(rows_of([face.to_bytes()])[0], rows, metric)
        best = [x for x in np.argsort(-rarity)[: MAX_FOUND + 1] if ids[x] != but][:MAX_FOUND]
        return {ids[x]: float(rarity[x]) for x in best}, len(ids)

    def _refresh(self) -> None:
        """Reads only the new prints, unless a checksum shows that older ones went or came."""
        basis = self._models.weights.basis_id
        ours = StoredPrint.owner == self._owner, StoredPrint.basis == basis
        is_old = StoredPrint.stamp <= max(self._stamps.values(), default=0)
        checksum = select(func.coalesce(func.sum(StoredPrint.stamp % _MODULUS), 0))
        stamps = select(StoredPrint.id, StoredPrint.stamp).where(*ours)
        wanted = ~is_old
        with self._database() as db:
            read = db.connection().execute
            held = sum(stamp % _MODULUS for stamp in self._stamps.values())
            if read(checksum.where(*ours, is_old)).scalar() != held:
                old = {row.id: row.stamp for row in read(stamps.where(is_old))}
                self._keep_only(old)
                wanted |= is_among(StoredPrint.id, old.keys() - self._stamps.keys())
            new = read(stamps.add_columns(StoredPrint.values).where(wanted)).all()
        if new:
            ids, new_stamps, values = zip(*new, strict=True)
            if replaced := self._stamps.keys() & ids:  # between the two queries
                self._keep_only(
                    {x: stamp for x, stamp in self._stamps.items() if x not in replaced}
                )
            rows = rows_of(values)
            self._rows = np.concatenate([self._rows, rows]) if self._stamps else rows
            self._stamps.update(zip(ids, new_stamps, strict=True))

    def _keep_only(self, stamps: dict[str, int]) -> None:
        stays = [stamps.get(owner_id) == stamp for owner_id, stamp in self._stamps.items()]
        self._rows = self._rows[np.flatnonzero(stays)]
        self._stamps = dict(compress(self._stamps.items(), stays))


class Duplicates:
    """The search among profiles. Unless `is_on`, it finds nothing and stores nothing."""

    def __init__(self, database: Database, models: Models, is_on: bool) -> None:
        self.is_on = is_on
        self.profiles = PrintIndex(database, models, "profile")
        self._database = database
        self._models = models

    def same_faces(self, face: FacePrint) -> list[Duplicate]:
        return same_faces_among(*self.profiles.nearest(face, but=""))

    def note(self, db: Session, profile: Profile, reference: Reference) -> None:
        """Flags a profile that is being made, and stores the print of any."""
        if self.is_on and (face := print_of(reference)):
            if profile.status == "processing":
                profile.duplicates = [x.model_dump() for x in self.same_faces(face)] or None
            self.profiles.store(db, profile.id, face)

    def print_the_next(self) -> bool:
        """Stores some prints that an upgrade or another basis left to be made. False if none is."""
        if not self.is_on:
            return False
        basis = self._models.weights.basis_id
        has_one = exists().where(StoredPrint.id == Profile.id, StoredPrint.basis == basis)
        lacking = select(Profile.id).filter_by(basis=basis).where(~has_one)
        with self._database() as db:
            ids = db.scalars(
                lacking.where(Profile.reference.is_not(None)).limit(PRINTS_AT_ONCE)
            ).all()
        stored = 0
        for profile_id in ids:
            with self._database.begin() as db:
                profile = locked(db, Profile, profile_id)
                if (
                    profile
                    and profile.reference
                    and (face := print_of(Reference.from_bytes(profile.reference)))
                ):
                    self.profiles.store(db, profile_id, face)
                    stored += 1
        return stored > 0


def same_faces_among(nearest: dict[str, float], count: int) -> list[Duplicate]:
    """Those of the nearest profiles that pass the bar for a search among `count`."""
    bar = math.log10(max(count, FEWEST_PEOPLE) / FALSE_ALARMS)
    return [Duplicate(kind="same_face", id=x) for x, rarity in nearest.items() if rarity >= bar]


def print_of(reference: Reference) -> FacePrint | None:
    shape = FaceShape().enrolled(reference)
    face = FaceMatch().enrolled(reference)
    return FacePrint(shape["shape"], face["face"] if face else None) if shape else None
