"""What the migration can work out about the additions, links and sessions that 0.1.0 stored."""

from datetime import timedelta

from sqlalchemy import MetaData, select

from common.times import now
from profiles.tables import Clip, Profile
from server.people.enrolment_links import Invitation
from server.tables import CallSession, Credential
from storage.database import connect, migrate
from storage.engines import engine_for

TODAY = now().replace(tzinfo=None)
HOUR = timedelta(hours=1)
# For the columns that the migration does not read.
FILLERS = {"bool": False, "str": "x", "bytes": b"x", "int": 0, "float": 0.0, "datetime": TODAY}


def store_as_released(url, rows):
    engine = engine_for(url)
    with engine.begin() as connection:
        migrate(connection, "leases")
        schema = MetaData()
        schema.reflect(connection)
        for name, values in rows:
            required = (x for x in schema.tables[name].columns if not x.nullable)
            filled = {x.name: FILLERS.get(x.type.python_type.__name__) for x in required}
            connection.execute(schema.tables[name].insert().values(filled | values))
    engine.dispose()


def profile(name, parts, clips):
    yield "profiles", {"id": name, "enrolments": [{}] * parts}
    for position in range(clips):
        yield "clips", {"profile_id": name, "position": position}


def link(maker):
    yield "invitations", {"id": maker, "vouched_by": maker, "expires_at": TODAY + HOUR}
    yield "credentials", {"id": maker, "digest": maker, "subject": maker}
    yield "audit", {"id": maker, "subject": maker, "created_at": TODAY - 2 * HOUR}


def test_it_sizes_only_the_certain_additions_and_ends_only_the_links_of_revoked_keys(database_url):
    rows = [
        *profile("certain", parts=3, clips=3),
        *profile("uncertain", parts=2, clips=3),
        *(row for maker in ("kept key", "revoked key", "the operator") for row in link(maker)),
        ("credentials", {"id": "key", "name": "kept key"}),
        ("audit", {"id": "log", "action": "key.revoke", "created_at": TODAY - HOUR}),
    ]
    store_as_released(database_url, rows)
    with connect(database_url, bytes(64))() as db:
        sizes = dict(db.execute(select(Profile.id, Profile.addition_sizes)).all())
        assert sizes == {"certain": [1, 1], "uncertain": []}
        assert set(db.scalars(select(Clip.features_version))) == {3}
        working = set(db.scalars(select(Invitation.id).where(Invitation.expires_at > now())))
        assert working == {"kept key", "the operator"}
        assert set(db.scalars(select(Credential.subject))) == {*working, None}
        made = {time.replace(tzinfo=None) for time in db.scalars(select(Invitation.created_at))}
        assert made == {TODAY - 2 * HOUR}
    db.get_bind().dispose()


def test_only_sessions_whose_caller_was_told_so_keep_measurements(database_url):
    rows = [
        ("sessions", {"id": str(x), "is_first_contact": x, "labels": {}}) for x in (True, False)
    ]
    store_as_released(database_url, rows)
    with connect(database_url, bytes(64))() as db:
        keeps = db.execute(select(CallSession.is_first_contact, CallSession.keeps_features))
        assert dict(keeps.all()) == {True: True, False: False}
    db.get_bind().dispose()
