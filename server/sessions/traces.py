"""The biometric part of a call: fingerprints against replays, and features to enrol from."""

import io
from collections.abc import Collection
from datetime import timedelta
from itertools import groupby

import numpy as np
from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from common.times import now
from detector.features import Features
from detector.units import Array
from server.tables import CallSession, Trace
from streaming.hints import HintCode
from streaming.pipeline import Second

EARLIER_SECONDS = 2 * 3600  # of a person's speech on calls, the newest first
FEATURES_LIFETIME = timedelta(days=1)
MAX_FEATURE_SECONDS = 600
MAX_ADDED_SECONDS = 120  # so that no one call outweighs the rest of a profile


def array_to_bytes(array: Array) -> bytes:
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def array_from_bytes(content: bytes) -> Array:
    array: Array = np.load(io.BytesIO(content))
    return array


def keep(db: Session, session: CallSession, connection: int, second: Second) -> None:
    trace = Trace(session_id=session.id, seq=session.last_seq, connection=connection)
    # A long silence must not push all speech out of reach.
    if second.event.type == "score" or _may_be_spoken(session, second):
        trace.fingerprint = array_to_bytes(second.fingerprint)
    if _is_wanted(session, second):
        session.kept_seconds += 1
        trace.features = second.features.to_bytes()
        trace.features_until = now() + FEATURES_LIFETIME
    if trace.fingerprint or trace.features:
        db.add(trace)


def _may_be_spoken(session: CallSession, second: Second) -> bool:
    """In a meeting, a voice alone says little, and a face that was never scored may be anyone's."""
    return bool(second.features.voice.any()) and not session.is_meeting


def _is_wanted(session: CallSession, second: Second) -> bool:
    """Whether a second's features are kept. Of a profile's call, only speech that is judged is."""
    if not session.keeps_features:
        return False
    if session.is_first_contact:
        return session.last_seq <= MAX_FEATURE_SECONDS
    is_judged = second.event.type == "score" or second.event.code == HintCode.LISTENING
    has_room = session.kept_seconds < MAX_ADDED_SECONDS
    return is_judged and has_room and bool(second.features.voice.any())


def are_features_kept(session: CallSession) -> bool:
    if not (session.keeps_features and session.first_media_at):
        return False
    return now() < session.first_media_at + FEATURES_LIFETIME


def kept_seqs(db: Session, session: CallSession) -> set[int]:
    """The events whose second's features are kept."""
    kept = select(Trace.seq).filter_by(session_id=session.id)
    return set(db.scalars(kept.where(Trace.features_until.is_not(None))))


def forget_features(db: Session, session: CallSession, but: Collection[int] = ()) -> None:
    """`but` are those of the `kept_seqs` that stay. So do all fingerprints."""
    kept = update(Trace).filter_by(session_id=session.id).where(Trace.features_until.is_not(None))
    db.execute(kept.where(Trace.seq.not_in(but)).values(features=None, features_until=None))
    session.kept_seconds = len(but)


def earlier_fingerprints(db: Session, session: CallSession) -> list[Array]:
    """One for each earlier connection of this person, or of this session if nobody is enrolled."""
    theirs = (
        CallSession.of(session.profile_id) if session.profile_id else CallSession.id == session.id
    )
    return [x for own in fingerprints_by_session(db, theirs).values() for x in own]


def fingerprints_by_session(db: Session, which: ColumnElement[bool]) -> dict[str, list[Array]]:
    """One for each connection, the newest last."""
    query = (
        select(Trace.session_id, Trace.connection, Trace.fingerprint)
        .join(CallSession)
        .where(which, Trace.fingerprint.is_not(None))
        .order_by(CallSession.created_at.desc(), Trace.session_id, Trace.seq.desc())
    )
    rows = db.execute(query.limit(EARLIER_SECONDS)).all()
    found: dict[str, list[Array]] = {}
    for (session_id, _), seconds in groupby(reversed(rows), lambda row: row[:2]):
        joined = np.concatenate([array_from_bytes(row.fingerprint) for row in seconds])
        found.setdefault(session_id, []).append(joined)
    return found


def clips(db: Session, session_id: str) -> list[Features]:
    """The features that are kept, in one clip for each connection."""
    query = select(Trace).filter_by(session_id=session_id).where(Trace.features_until > now())
    traces = db.scalars(query.order_by(Trace.seq))
    return [
        Features.join([Features.from_bytes(trace.features or b"") for trace in seconds])
        for _, seconds in groupby(traces, lambda trace: trace.connection)
    ]
