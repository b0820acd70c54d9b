"""Removes what should not be among the profiles: a wrong addition, or a failed enrolment."""

from sqlalchemy import select

from common.errors import MienError
from profiles.additions import take_out
from profiles.store import lock_profile
from profiles.tables import Profile
from server.fleet.leases import holder_of_call
from server.tables import ENDED, CallSession
from server.workspace import Workspace
from storage.audit import entry
from storage.database import empty_log, locked


def take_out_addition(
    workspace: Workspace, profile_id: str, addition_id: str, keep_clips: int | None, actor: str
) -> list[str]:
    """Leaves the profile to be refitted. Gives the ids of the sessions that this ended.

    A call that has begun is compared with the clips that go, so it is cancelled.
    """
    theirs = select(CallSession).filter_by(profile_id=profile_id)
    with workspace.database.begin() as db:
        take_out(db, lock_profile(db, profile_id), addition_id, keep_clips)
        db.add(entry(actor, "profile.remove_clips", profile_id))
        begun = [
            session.id
            for session in db.scalars(theirs.where(CallSession.state.not_in(ENDED))).all()
            if session.state == "live" or holder_of_call(db, session.id)
        ]
    for session_id in begun:
        workspace.lifecycle.end(session_id, "cancelled")
    workspace.refits.ask(profile_id)
    empty_log(workspace.database)
    return begun


def remove_failed(workspace: Workspace, profile_id: str, actor: str) -> None:
    """What an agent may do. A failed profile holds no features, and no session is touched."""
    with workspace.database.begin() as db:
        profile = locked(db, Profile, profile_id)
        if profile is None or profile.status != "failed":
            raise MienError(
                "forbidden",
                "An agent can remove only a profile whose enrolment failed. To erase a person, "
                "this request needs an admin's key.",
            )
        db.delete(profile)
        db.add(entry(actor, "profile.remove_failed", profile_id))
