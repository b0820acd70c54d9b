"""WHIP (RFC 9725): how a caller's media gets in."""

import asyncio

from fastapi import APIRouter, Request, Response

from detector.errors import MienError
from server.routes.access import allow, body_schema, limited, require_media_type
from server.services import Injected

SDP = "application/sdp"
MAX_OFFER_BYTES = 65_536

router = APIRouter(
    prefix="/v1/sessions/{session_id}/whip", tags=["media"], dependencies=[allow("caller")]
)


class SdpResponse(Response):
    media_type = SDP


@router.post(
    "",
    status_code=201,
    response_class=SdpResponse,
    openapi_extra=body_schema(SDP, {"type": "string"}),
)
async def publish(session_id: str, request: Request, services: Injected) -> Response:
    """Takes an offer. Gives the answer, and a `Location` to `DELETE` when hanging up."""
    require_media_type(request, SDP)
    offer = await limited(request, MAX_OFFER_BYTES, "Offer fewer tracks and codecs.").body()

    session = await asyncio.to_thread(services.sessions.get, session_id)
    if session.state == "completed":
        raise MienError("session_completed", "This session has ended. Ask for a new link.")
    if session.profile_id is None:
        raise MienError("profile_not_found", "This session's profile was deleted. Enrol again.")
    examiner = await asyncio.to_thread(services.examiner, session.profile_id)
    call_id, answer = await services.calls.start(
        session_id, examiner, offer.decode(errors="replace")
    )
    return SdpResponse(answer, 201, {"Location": f"/v1/sessions/{session_id}/whip/{call_id}"})


@router.delete("/{call_id}", response_class=Response)
async def hang_up(session_id: str, call_id: str, services: Injected) -> None:
    """Ends the connection. The session stays open for a while, and the caller may reconnect."""
    await services.calls.end(session_id, call_id)
