"""What people add to a session, and what comes of it."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel

from common.errors import MienError
from profiles.enrolment.process import read_portrait
from server.api.access import Caller, Decider, Staff, Watcher
from server.api.bodies import (
    body_schema,
    json_body,
    json_schema,
    limited,
    require_media_type,
    upload_seat,
)
from server.api.routes.sessions import end_session, full_view, view_for
from server.auth.credentials import STAFF
from server.people.views import ProfileView
from server.reports.report import build_report
from server.reports.signing import Signed, sign
from server.services import Injected, Stored
from server.sessions.decisions import DecisionRequest
from server.sessions.first_contact import enrol_caller
from server.sessions.store import require_room_for_a_portrait
from server.sessions.views import CallersView, ScoredView, SessionView

PICTURES = ("image/jpeg", "image/png")
MAX_PORTRAIT_BYTES = 25 * 10**6

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["sessions"])


class ProfileRequest(BaseModel, extra="forbid"):
    name: str
    consent: bool = False


@router.post("/consent")
def give_consent(who: Caller, session_id: str, stored: Stored) -> ScoredView | CallersView:
    stored.sessions.note_consent(session_id)
    return view_for(who.role, stored, session_id)


@router.put(
    "/portrait", openapi_extra=body_schema({"type": "string", "format": "binary"}, *PICTURES)
)
async def set_portrait(
    who: Staff, session_id: str, request: Request, services: Injected
) -> SessionView:
    """Only the face's embedding is kept, until the session ends."""
    stored = services.workspace
    require_media_type(request, *PICTURES)
    if "face_match" in stored.settings.checks_off:
        raise MienError(
            "check_unavailable", "The operator has turned off the check that uses a portrait."
        )
    session = await asyncio.to_thread(stored.sessions.get, session_id)
    require_room_for_a_portrait(session)
    with upload_seat(request):
        picture = await limited(request, MAX_PORTRAIT_BYTES, "Send a smaller picture.").body()
        async with services.portrait_turn:
            embedding = await read_portrait(picture, services.scheduler.background())
    await asyncio.to_thread(stored.sessions.set_portrait, session_id, embedding)
    await asyncio.to_thread(stored.audit.note, who.name, "session.set_portrait", session_id)
    return await asyncio.to_thread(full_view, stored, session_id)


@router.post("/challenges", status_code=201)
async def challenge(who: Decider, session_id: str, services: Injected) -> dict[str, Any]:
    """Digits for the caller to say. Their outcome comes as an event."""
    stored = services.workspace
    if "challenge" in stored.settings.checks_off:
        raise MienError("check_unavailable", "The operator has turned challenges off.")
    await asyncio.to_thread(stored.sessions.get, session_id)
    event = await services.switchboard.challenge(session_id)
    await asyncio.to_thread(stored.audit.note, who.name, "session.challenge", session_id)
    return event


@router.put("/decision", openapi_extra=json_schema(DecisionRequest))
async def decide(
    who: Decider,
    decision: Annotated[DecisionRequest, json_body(DecisionRequest)],
    session_id: str,
    services: Injected,
) -> SessionView:
    """Adds a decision. Rejecting a first contact suspends the profile that was made from it."""
    stored = services.workspace
    decide = partial(stored.sessions.decide, is_staff=who.role in STAFF)
    for open_id in await asyncio.to_thread(decide, session_id, decision, who.name):
        with suppress(MienError):  # it has just been erased
            await end_session(who, open_id, "cancelled", services)
    return await asyncio.to_thread(full_view, stored, session_id)


@router.post("/profile", status_code=202, openapi_extra=json_schema(ProfileRequest))
async def enrol_first_contact(
    who: Staff,
    wanted: Annotated[ProfileRequest, json_body(ProfileRequest)],
    session_id: str,
    services: Injected,
) -> ProfileView:
    stored = services.workspace
    profile = await asyncio.to_thread(
        enrol_caller, stored.jobs, session_id, wanted.name, wanted.consent, who.name
    )
    services.enrolments.wake()
    return ProfileView.of(profile)


@router.get("/report")
def get_report(who: Watcher, session_id: str, stored: Stored) -> Signed:
    signed = sign(build_report(stored.database, session_id), stored.keyring.signing_key)
    stored.audit.note(who.name, "session.read_report", session_id)
    return signed
