"""The routes of the media sources, of viewers and of the agent's media. WHIP is RFC 9725."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.requests import HTTPConnection

from server.api.access import Caller, Decider, Watcher, allow
from server.api.bodies import body_schema, limited, require_media_type
from server.api.openapi import ICE_SERVERS_HEADER, SDP_ANSWER
from server.auth.credentials import DECIDERS, WATCHERS
from server.calls.registry import Call
from server.runtime import Injected, Runtime
from server.sessions import consent
from server.sessions.journal import require_open
from server.sources.base import Source
from server.sources.webrtc import ice
from server.sources.webrtc.source import WebRtcSource

SDP = "application/sdp"
MAX_OFFER_BYTES = 65_536

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["media"])


class SdpResponse(Response):
    media_type = SDP


_TAKES_AN_OFFER: dict[str, Any] = {
    "status_code": 201,
    "response_class": SdpResponse,
    "responses": {201: SDP_ANSWER},
    "openapi_extra": body_schema({"type": "string", "description": "An SDP offer."}, SDP),
}
_relays_of = partial(
    router.options, response_class=Response, responses={200: {"headers": ICE_SERVERS_HEADER}}
)


async def require_open_to_caller(
    caller: HTTPConnection, services: Runtime, session_id: str
) -> None:
    """Refuses a caller's media if the session has ended, or lacks the consent for their page."""
    session = await asyncio.to_thread(services.sessions.get, session_id)
    require_open(session)
    origin = caller.headers.get("origin")
    is_own = f"{origin}/" == str(caller.base_url)
    consent.require(session, origin in services.settings.allowed_origins and not is_own)


@asynccontextmanager
async def start_call(
    caller: HTTPConnection, services: Runtime, session_id: str, source: Source[Any]
) -> AsyncIterator[Call]:
    """Scores a source as the session's call, if the session, its consent and the load allow it."""
    await require_open_to_caller(caller, services, session_id)
    load_examiner = partial(services.sessions.examiner, session_id)
    await asyncio.to_thread(load_examiner)  # refuses a profile that cannot be used
    async with services.calls.admit(session_id, source, load_examiner) as call:
        yield call


@router.post("/whip", **_TAKES_AN_OFFER)
async def publish(_: Caller, session_id: str, request: Request, services: Injected) -> Response:
    """Send the caller's picture and sound, to be scored.

    Offer one Opus track, and one VP8 or H.264 track. mien ignores the offer's candidates, so the
    client must be able to reach one of the answer's. One caller publishes at a time. A connection
    ends after 10 s without media. The caller may connect again, and the evidence carries over.

    A program without WebRTC can send H.264 or JPEG, and PCM, over a WebSocket to
    `/v1/sessions/{session_id}/media`. The manual's page `bots.md` describes the messages.
    """
    offer = await _read_offer(request)
    source = WebRtcSource(ice.MediaPorts.of(services.settings), session_id)
    async with start_call(request, services, session_id, source) as call:
        return _answer(request, call.id, await source.answer(offer))


@router.delete("/whip/{peer_id}", response_class=Response)
async def stop_publishing(_: Caller, session_id: str, peer_id: str, services: Injected) -> None:
    """End the caller's connection.

    The session stays open for 60 s, and the caller may connect again.
    """
    await services.call_router.hang_up(session_id, peer_id)


@router.post("/whep", **_TAKES_AN_OFFER)
async def watch(who: Watcher, session_id: str, request: Request, services: Injected) -> Response:
    """Receive the caller's picture and sound, as they were sent.

    It needs a connected caller, and ends with that connection.
    """
    offer = await _offer_of_guest(session_id, request, services)
    answer = _answer(request, *await services.call_router.watch(session_id, who.digest, offer))
    await asyncio.to_thread(services.sessions.note_live_act, session_id, "watch", who)
    return answer


@router.delete("/whep/{peer_id}", response_class=Response)
async def stop_watching(_: Watcher, session_id: str, peer_id: str, services: Injected) -> None:
    """Stop receiving the caller's picture and sound."""
    await services.call_router.leave(session_id, "watch", peer_id)


@router.post("/talkback/whip", **_TAKES_AN_OFFER)
async def talk(who: Decider, session_id: str, request: Request, services: Injected) -> Response:
    """Send the agent's voice and picture to the caller.

    Offer an Opus track, a VP8 track or both. Neither is ever scored. A new connection
    replaces the last.
    """
    offer = await _offer_of_guest(session_id, request, services)
    joined = await services.call_router.join_talkback(session_id, "talk", who.digest, offer)
    return _answer(request, *joined)


@router.delete("/talkback/whip/{peer_id}", response_class=Response)
async def stop_talking(_: Decider, session_id: str, peer_id: str, services: Injected) -> None:
    """Stop sending the agent's voice and picture."""
    await services.call_router.leave(session_id, "talk", peer_id)


@router.post("/talkback/whep", **_TAKES_AN_OFFER)
async def listen(who: Caller, session_id: str, request: Request, services: Injected) -> Response:
    """Receive the agent's voice and picture, whenever they are sent."""
    offer = await _offer_of_guest(session_id, request, services)
    joined = await services.call_router.join_talkback(session_id, "listen", who.digest, offer)
    return _answer(request, *joined)


@router.delete("/talkback/whep/{peer_id}", response_class=Response)
async def stop_listening(_: Caller, session_id: str, peer_id: str, services: Injected) -> None:
    """Stop receiving the agent's voice and picture."""
    await services.call_router.leave(session_id, "listen", peer_id)


@_relays_of("/whip", name="list_relays_to_publish", dependencies=[allow("caller")])
@_relays_of("/whep", name="list_relays_to_watch", dependencies=[allow(*WATCHERS)])
@_relays_of("/talkback/whip", name="list_relays_to_talk", dependencies=[allow(*DECIDERS)])
@_relays_of("/talkback/whep", name="list_relays_to_listen", dependencies=[allow("caller")])
def list_relays(session_id: str, request: Request, services: Injected) -> Response:
    """Get the TURN servers before making an offer."""
    require_open(services.sessions.get(session_id))
    return _with_relays(request, Response(headers={"Accept-Post": SDP}))


async def _read_offer(request: Request) -> str:
    require_media_type(request, SDP)
    offer = await limited(request, MAX_OFFER_BYTES, "Offer fewer tracks and codecs.").body()
    return offer.decode(errors="replace")


async def _offer_of_guest(session_id: str, request: Request, services: Runtime) -> str:
    offer = await _read_offer(request)
    require_open(await asyncio.to_thread(services.sessions.get, session_id))
    return offer


def _answer(request: Request, peer_id: str, sdp: str) -> Response:
    # MediaMTX refuses an answer without an ETag, though only a PATCH would use it.
    headers = {"Location": f"{request.url.path}/{peer_id}", "ETag": f'"{peer_id}"'}
    return _with_relays(request, SdpResponse(sdp, 201, headers))


def _with_relays(request: Request, response: Response) -> Response:
    for link in ice.links(request.state.services.settings, request.path_params["session_id"]):
        response.headers.append("Link", link)
    return response
