"""Compares a first contact with all who came before: is the face enrolled, is the video known?"""

from collections.abc import Sequence

from sqlalchemy import or_

from detector.measures.face_print import FacePrint
from detector.models import Models
from detector.units import Array
from profiles.duplicates import Duplicate, Duplicates, PrintIndex, same_faces_among
from server.sessions import traces
from server.sessions.journal import Journal
from server.tables import CallSession

# Only calls of faces that are about so like this one are searched for a replay.
MIN_RARITY = 1.5


class EarlierRecords:
    def __init__(self, changes: Journal, models: Models, duplicates: Duplicates) -> None:
        self.is_on = duplicates.is_on
        self._journal = changes
        self._duplicates = duplicates
        self._first_contacts = PrintIndex(changes.database, models, "session")

    def compare(self, session_id: str, face: FacePrint) -> dict[str, list[Array]]:
        """Flags an enrolled face. Gives the fingerprints of like faces' calls, by their session."""
        people, count = self._duplicates.profiles.nearest(face, but="")
        self.flag(session_id, same_faces_among(people, count))
        calls = self._first_contacts.nearest(face, but=session_id)[0]
        alike = or_(
            CallSession.id.in_([x for x, rarity in calls.items() if rarity >= MIN_RARITY]),
            *(CallSession.of(x) for x, rarity in people.items() if rarity >= MIN_RARITY),
        )
        with self._journal.change(session_id) as change:
            session = change.session
            if session.keeps_face_print and not session.is_person_erased:
                self._first_contacts.store(change.db, session_id, face)
        with self._journal.database() as db:
            return traces.fingerprints_by_session(db, alike)

    def flag(self, session_id: str, found: Sequence[Duplicate]) -> None:
        if found:
            with self._journal.change(session_id) as change:
                known = change.session.duplicates or []
                new = [one.model_dump() for one in found if one.model_dump() not in known]
                change.session.duplicates = known + new
