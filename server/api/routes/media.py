"""WHIP (RFC 9725) and WHEP: the caller's media in and out again, and the agent's voice back."""

import asyncio
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from server.api.access import Caller, Decider, Watcher
from server.api.bodies import body_schema, limited, require_media_type
from server.services import Injected, Services
from server.sessions import consent
from server.sessions.journal import require_open
from server.sources.webrtc import turn
from server.tables import CallSession

SDP = "application/sdp"
MAX_OFFER_BYTES = 65_536

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["media"])


class SdpResponse(Response):
    media_type = SDP


_TAKES_AN_OFFER: dict[str, Any] = {
    "status_code": 201,
    "response_class": SdpResponse,
    "openapi_extra": body_schema({"type": "string"}, SDP),
}


@router.post("/whip", **_TAKES_AN_OFFER)
async def publish(_: Caller, session_id: str, request: Request, services: Injected) -> Response:
    """The media to be scored."""
    session, offer = await _open_session_and_offer(session_id, request, services)
    stored = services.workspace
    origin = request.headers.get("origin")
    is_foreign = origin in stored.settings.allowed_origins and f"{origin}/" != str(request.base_url)
    consent.require(session, is_foreign)
    load_examiner = partial(stored.examiner_for, session_id)
    await asyncio.to_thread(load_examiner)  # refuses a profile that cannot be used
    return _answer(request, *await services.calls.start(session_id, load_examiner, offer))


@router.delete("/whip/{peer_id}", response_class=Response)
async def hang_up(_: Caller, session_id: str, peer_id: str, services: Injected) -> None:
    """Ends the connection. The session stays open for a while, and the caller may reconnect."""
    await services.switchboard.hang_up(session_id, peer_id)


@router.post("/whep", **_TAKES_AN_OFFER)
async def watch(who: Watcher, session_id: str, request: Request, services: Injected) -> Response:
    """The very stream that is scored."""
    offer = (await _open_session_and_offer(session_id, request, services))[1]
    answer = _answer(request, *await services.switchboard.watch(session_id, who.digest, offer))
    await asyncio.to_thread(services.workspace.audit.note, who.name, "session.watch", session_id)
    return answer


@router.delete("/whep/{peer_id}", response_class=Response)
async def stop_watching(_: Watcher, session_id: str, peer_id: str, services: Injected) -> None:
    await services.switchboard.leave(session_id, "watch", peer_id)


@router.post("/talkback/whip", **_TAKES_AN_OFFER)
async def talk(who: Decider, session_id: str, request: Request, services: Injected) -> Response:
    offer = (await _open_session_and_offer(session_id, request, services))[1]
    joined = await services.switchboard.join_talkback(session_id, "talk", who.digest, offer)
    return _answer(request, *joined)


@router.delete("/talkback/whip/{peer_id}", response_class=Response)
async def stop_talking(_: Decider, session_id: str, peer_id: str, services: Injected) -> None:
    await services.switchboard.leave(session_id, "talk", peer_id)


@router.post("/talkback/whep", **_TAKES_AN_OFFER)
async def listen(who: Caller, session_id: str, request: Request, services: Injected) -> Response:
    offer = (await _open_session_and_offer(session_id, request, services))[1]
    joined = await services.switchboard.join_talkback(session_id, "listen", who.digest, offer)
    return _answer(request, *joined)


@router.delete("/talkback/whep/{peer_id}", response_class=Response)
async def stop_listening(_: Caller, session_id: str, peer_id: str, services: Injected) -> None:
    await services.switchboard.leave(session_id, "listen", peer_id)


async def _open_session_and_offer(
    session_id: str, request: Request, services: Services
) -> tuple[CallSession, str]:
    require_media_type(request, SDP)
    offer = await limited(request, MAX_OFFER_BYTES, "Offer fewer tracks and codecs.").body()
    session = await asyncio.to_thread(services.workspace.sessions.get, session_id)
    require_open(session)
    return session, offer.decode(errors="replace")


def _answer(request: Request, peer_id: str, sdp: str) -> Response:
    settings = request.state.services.workspace.settings
    relays = turn.link_header(settings, request.path_params["session_id"])
    return SdpResponse(sdp, 201, {"Location": f"{request.url.path}/{peer_id}", **relays})
