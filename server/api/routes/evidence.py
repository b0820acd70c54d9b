"""What people add to a session, and what comes of it."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from common.errors import MienError
from profiles.enrolment.portrait import read_portrait
from server.api.access import Caller, Decider, Staff, Watcher
from server.api.bodies import (
    body_schema,
    json_body,
    json_schema,
    limited,
    require_media_type,
    upload_slot,
)
from server.api.routes.sessions import full_view, view_for
from server.people.views import ProfileView
from server.reports.report import SignedReport
from server.reports.signing import Signed
from server.runtime import Injected
from server.sessions.decisions import DecisionRequest
from server.sessions.events import ChallengeEvent
from server.sessions.first_contact import require_room_for_a_portrait
from server.sessions.views import CallersView, ScoredView, SessionView

PICTURES = ("image/jpeg", "image/png")
MAX_PORTRAIT_BYTES = 25 * 10**6

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["sessions"])


class ProfileRequest(BaseModel, extra="forbid"):
    name: str
    consent: bool = Field(default=False, description="Must be true: the caller agrees to enrol.")


@router.post("/consent")
def give_consent(who: Caller, session_id: str, services: Injected) -> ScoredView | CallersView:
    """Record that the caller agrees to the session's `consent_statement`."""
    services.sessions.note_consent(session_id)
    return view_for(who.role, services, session_id)


@router.put(
    "/portrait", openapi_extra=body_schema({"type": "string", "format": "binary"}, *PICTURES)
)
async def set_portrait(
    who: Staff, session_id: str, request: Request, services: Injected
) -> SessionView:
    """Give a first contact an ID portrait, before the call.

    The body is the picture. It needs the check `face_match`. Only the face's embedding is kept,
    until the session ends.
    """
    require_media_type(request, *PICTURES)
    if "face_match" in services.settings.checks_off:
        raise MienError(
            "check_unavailable", "The operator has turned off the check that uses a portrait."
        )
    session = await asyncio.to_thread(services.sessions.get, session_id)
    require_room_for_a_portrait(session)
    with upload_slot(request):
        picture = await limited(request, MAX_PORTRAIT_BYTES, "Send a smaller picture.").body()
        async with services.portrait_turn:
            embedding = await read_portrait(picture, services.scheduler.background())
    await asyncio.to_thread(services.sessions.set_portrait, session_id, embedding, who)
    return await asyncio.to_thread(full_view, services, session_id)


@router.post("/challenges", status_code=201, response_model=ChallengeEvent)
async def create_challenge(who: Decider, session_id: str, services: Injected) -> dict[str, Any]:
    """Ask the caller to say random digits.

    It needs a connected caller. A client of your own must show them the `digits`. The outcome comes
    as a second event with the same `id`. After a miss fresh digits follow, up to `attempt` 3. After
    `interrupted` they follow when the caller rejoins. A session has at most nine sets of digits.
    """
    if "challenge" in services.settings.checks_off:
        raise MienError("check_unavailable", "The operator has turned challenges off.")
    await asyncio.to_thread(services.sessions.get, session_id)
    event = await services.call_router.challenge(session_id)
    await asyncio.to_thread(services.sessions.note_live_act, session_id, "challenge", who)
    return event


@router.put("/decision", openapi_extra=json_schema(DecisionRequest))
async def add_decision(
    who: Decider,
    decision: Annotated[DecisionRequest, json_body(DecisionRequest)],
    session_id: str,
    services: Injected,
) -> SessionView:
    """Add a person's decision to a completed session.

    It never changes the verdict, and repeating the request adds it again. Send `decisions_seen` so
    as not to overrule a decision that you have not seen. Once a session has 100 decisions, only
    staff can add more.

    Rejecting a first contact suspends the profile that was made from it, which cancels that
    profile's open sessions. A later approval by staff makes the profile `ready` again.
    """
    for open_id in await asyncio.to_thread(services.sessions.decide, session_id, decision, who):
        with suppress(MienError):  # it has just been erased
            await services.end_session(open_id, "cancelled", who.name)
    return await asyncio.to_thread(full_view, services, session_id)


@router.post("/profile", status_code=202, openapi_extra=json_schema(ProfileRequest))
async def enrol_first_contact(
    who: Staff,
    wanted: Annotated[ProfileRequest, json_body(ProfileRequest)],
    session_id: str,
    services: Injected,
) -> ProfileView:
    """Make a profile from a completed first contact.

    The call must be less than a day old, with 10 s of scored speech. It must not be `suspect`, have
    failed a check or be rejected. Its digits must have passed, unless it was `attested`, and so
    must `face_match` if it had a portrait. The session's `cannot_enrol` says what is in the way.
    """
    profile = await asyncio.to_thread(
        services.sessions.enrol_caller, session_id, wanted.name, wanted.consent, who
    )
    services.enrolments.wake()
    return ProfileView.of(profile)


@router.get("/report", response_model=SignedReport)
def get_report(who: Watcher, session_id: str, services: Injected) -> Signed:
    """Get the signed report of a completed session."""
    return services.reports.issue(session_id, who.name)
