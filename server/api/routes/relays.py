"""OPTIONS on WHIP and WHEP, for a client that needs its TURN servers before it makes an offer."""

from fastapi import APIRouter, Response

from server.api.access import allow
from server.api.openapi import ICE_SERVERS_HEADER
from server.auth.credentials import DECIDERS, WATCHERS
from server.runtime import Injected
from server.sessions.journal import require_open
from server.sources.webrtc import ice

router = APIRouter(
    prefix="/v1/sessions/{session_id}",
    tags=["media"],
    default_response_class=Response,
    responses={200: {"headers": ICE_SERVERS_HEADER}},
)


@router.options("/whip", name="list_relays_to_publish", dependencies=[allow("caller")])
@router.options("/whep", name="list_relays_to_watch", dependencies=[allow(*WATCHERS)])
@router.options("/talkback/whip", name="list_relays_to_talk", dependencies=[allow(*DECIDERS)])
@router.options("/talkback/whep", name="list_relays_to_listen", dependencies=[allow("caller")])
def list_relays(session_id: str, services: Injected) -> Response:
    """Get the TURN servers before making an offer."""
    require_open(services.sessions.get(session_id))
    links = ice.link_header(services.settings, session_id)
    return Response(headers={"Accept-Post": "application/sdp", **links})
