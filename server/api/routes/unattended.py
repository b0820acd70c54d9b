"""What a caller does by themselves in an unattended session."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request

from common.errors import MienError
from server.api.access import Caller
from server.api.quotas import quotas_of
from server.api.routes.sessions import PICTURE_BODY, take_portrait
from server.runtime import Injected
from server.sessions.events import CallersChallengeEvent, callers_copy
from server.sessions.unattended import require_unattended

router = APIRouter(prefix="/v1/sessions/{session_id}/unattended", tags=["sessions"])


@router.put("/portrait", status_code=204, openapi_extra=PICTURE_BODY)
async def send_own_portrait(
    who: Caller, session_id: str, request: Request, services: Injected
) -> None:
    """Send a photo of the caller's ID, after the consent and before the call.

    It is for a session with `ask_for_id`, and never replaces a portrait that the session has.
    """
    session = await asyncio.to_thread(services.sessions.get, session_id)
    if not session.asks_for_id or session.has_portrait:
        raise MienError("not_unattended", "This session asks for no photo, or has one already.")
    if not session.consent:
        raise MienError("consent_required", "Post the caller's consent before their photo.")
    quotas_of(request).count_setup_check(who.digest)  # it is as much work
    await take_portrait(who, session_id, request, services)


@router.post("/other-challenge", status_code=201, response_model=CallersChallengeEvent)
async def ask_for_other_challenge(
    _: Caller, session_id: str, services: Injected
) -> dict[str, Any] | None:
    """Replace the open challenge with one of the other kind. Both count towards the limit."""
    require_unattended(await asyncio.to_thread(services.sessions.get, session_id))
    return callers_copy(await services.call_router.other_challenge(session_id))


@router.post("/give-up", status_code=204)
async def give_up(who: Caller, session_id: str, services: Injected) -> None:
    """Complete the session as it stands."""
    require_unattended(await asyncio.to_thread(services.sessions.get, session_id))
    await services.end_session(session_id, "completed", who.name)
