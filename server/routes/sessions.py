"""/v1/sessions"""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, ValidationError

from profiles.database import now
from server.routes.access import allow, body_schema, limited, may_see_scores
from server.services import Injected, Services
from server.sessions import timestamp
from server.tables import Role
from server.views import NewSession, SessionView, Tokens

MAX_JSON_BYTES = 65_536

router = APIRouter(prefix="/v1/sessions", tags=["sessions"])


class SessionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    profile_id: str
    show_score_to_caller: bool = False


async def _session_request(request: Request) -> SessionRequest:
    body = await limited(request, MAX_JSON_BYTES, "Send only the documented fields.").body()
    try:
        return SessionRequest.model_validate_json(body)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from error


@router.post(
    "",
    status_code=201,
    dependencies=[allow("key")],
    openapi_extra=body_schema("application/json", SessionRequest.model_json_schema()),
)
def create_session(
    wanted: Annotated[SessionRequest, Depends(_session_request)],
    request: Request,
    services: Injected,
) -> NewSession:
    services.examiner(wanted.profile_id)  # refuses a profile that cannot be used
    session = services.sessions.create(wanted.profile_id, wanted.show_score_to_caller)
    tokens = _fresh_tokens(session.id, request, services)
    return NewSession(**_view(services, session.id, "key").model_dump(), **tokens.model_dump())


@router.get("/{session_id}", response_model_exclude_unset=True)
def get_session(
    session_id: str, role: Annotated[Role, allow("key", "viewer", "caller")], services: Injected
) -> SessionView:
    return _view(services, session_id, role)


@router.post("/{session_id}/tokens", dependencies=[allow("key")])
async def renew_tokens(session_id: str, request: Request, services: Injected) -> Tokens:
    """Fresh tokens and links. The earlier ones stop working, and a call made with them ends."""
    tokens = await asyncio.to_thread(_fresh_tokens, session_id, request, services)
    await services.calls.end(session_id)
    return tokens


@router.post("/{session_id}/complete")
async def complete_session(
    session_id: str, role: Annotated[Role, allow("key", "viewer")], services: Injected
) -> SessionView:
    """Ends the call and fixes its verdict. Repeating it changes nothing."""
    await services.calls.end(session_id)
    await asyncio.to_thread(services.sessions.complete, session_id)
    return await asyncio.to_thread(_view, services, session_id, role)


def _fresh_tokens(session_id: str, request: Request, services: Services) -> Tokens:
    caller, viewer = services.credentials.renew_tokens(services.sessions.get(session_id).id)
    return Tokens(
        caller_token=caller,
        viewer_token=viewer,
        # A fragment is never sent to a server, so it reaches no log.
        caller_url=f"{request.base_url}call#session={session_id}&token={caller}",
        viewer_url=f"{request.base_url}watch#session={session_id}&token={viewer}",
    )


def _view(services: Services, session_id: str, role: Role) -> SessionView:
    session = services.sessions.get(session_id)
    view = SessionView(
        id=session.id,
        state=session.state,
        created_at=timestamp(session.created_at),
        server_time=timestamp(now()),
    )
    if not may_see_scores(role, session):
        return view
    name = session.profile.name if session.profile else None
    result = dict(services.sessions.result(session))
    return view.model_copy(
        update={"profile_id": session.profile_id, "profile_name": name, **result}
    )
