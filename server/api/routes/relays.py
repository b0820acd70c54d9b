"""OPTIONS on WHIP and WHEP, for a client that needs its TURN servers before it makes an offer."""

from fastapi import APIRouter, Response

from server.api.access import allow
from server.auth.credentials import DECIDERS, WATCHERS
from server.services import Stored
from server.sessions.journal import require_open
from server.sources.webrtc import turn

router = APIRouter(
    prefix="/v1/sessions/{session_id}", tags=["media"], default_response_class=Response
)

_CALLERS = [allow("caller")]
_AGENTS = [allow(*DECIDERS)]
_WATCHERS = [allow(*WATCHERS)]


@router.options("/whip", dependencies=_CALLERS)
@router.options("/whep", dependencies=_WATCHERS)
@router.options("/talkback/whip", dependencies=_AGENTS)
@router.options("/talkback/whep", dependencies=_CALLERS)
def list_relays(session_id: str, stored: Stored) -> Response:
    """The TURN servers, in a Link header, as an answer to an offer has them too."""
    require_open(stored.sessions.get(session_id))
    links = turn.link_header(stored.settings, session_id)
    return Response(headers={"Accept-Post": "application/sdp", **links})
