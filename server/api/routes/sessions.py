"""/v1/sessions: creating, finding and ending them."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request

from common.times import timestamp
from server.api.access import Admin, Decider, Staff, allow, may_see_scores
from server.api.bodies import ListQuery, json_body, json_schema
from server.auth.credentials import DECIDERS, PARTIES
from server.runtime import Injected
from server.services import Services
from server.sessions.service import TokenSet
from server.sessions.store import SessionFilter, SessionRequest
from server.sessions.views import (
    CallersView,
    Listing,
    NewSession,
    ScoredView,
    SessionDetail,
    SessionView,
    Tokens,
    ViewerLink,
)
from server.tables import Credential, Role

router = APIRouter(prefix="/v1/sessions", tags=["sessions"])


class SessionQuery(ListQuery, SessionFilter):
    pass


@router.post("", status_code=201, openapi_extra=json_schema(SessionRequest))
def create_session(
    who: Staff,
    wanted: Annotated[SessionRequest, json_body(SessionRequest)],
    request: Request,
    services: Injected,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> NewSession:
    """Create a session.

    Send its `caller_url` to the caller. A repeat with the same `Idempotency-Key` and body gives the
    same session, with further working tokens. Tokens last until a day after `expires_at`.

    An enrolment's consent covers later calls. A first contact, and a call from a page on another
    origin, need the caller's own consent or `consent_attested`.
    """
    tokens = services.sessions.create(wanted, who, idempotency_key)
    view = full_view(services, tokens.session_id)
    return NewSession(**(dict(view) | dict(_with_links(request, tokens))))


@router.get("")
def list_sessions(
    _: Staff, query: Annotated[SessionQuery, Query()], services: Injected
) -> Listing[SessionView]:
    """List sessions.

    `verdict` finds completed sessions, and live ones that are `suspect`. `profile_id` also finds
    the first contact that made the profile. `reference` is a whole one.
    """
    page = services.sessions.page(query.paging(), query)
    views = [SessionView.of(session, services.sessions.result(session)) for session in page.rows]
    return Listing(data=views, next_cursor=page.next_cursor)


@router.get("/{session_id}")
def get_session(
    who: Annotated[Credential, allow(*PARTIES)], session_id: str, services: Injected
) -> SessionDetail | ScoredView | CallersView:
    """Get a session.

    A caller gets no score and no verdict, unless the session has `show_score_to_caller`.
    """
    return view_for(who.role, services, session_id)


@router.post("/{session_id}/tokens")
async def renew_tokens(who: Staff, session_id: str, request: Request, services: Injected) -> Tokens:
    """Replace a session's tokens and links.

    All earlier ones stop working, shared ones too, and a call in progress ends.
    """
    tokens = await asyncio.to_thread(services.sessions.renew_tokens, session_id, who)
    await services.disconnect(session_id)
    return _with_links(request, tokens)


@router.post("/{session_id}/viewer-links", status_code=201)
def create_viewer_link(
    who: Staff, session_id: str, request: Request, services: Injected
) -> ViewerLink:
    """Make one more link that only watches and reads.

    It lasts a day, works after the call too, and ends no other link.
    """
    token, until = services.sessions.share(session_id, who)
    url = _link(request, "watch", session_id, token)
    return ViewerLink(viewer_token=token, viewer_url=url, expires_at=timestamp(until))


@router.post("/{session_id}/complete")
async def complete_session(who: Decider, session_id: str, services: Injected) -> SessionView:
    """End a session and make its verdict final.

    Repeating the request changes nothing.
    """
    await services.end_session(session_id, "completed", who.name)
    return await asyncio.to_thread(full_view, services, session_id)


@router.post("/{session_id}/cancel")
async def cancel_session(who: Decider, session_id: str, services: Injected) -> SessionView:
    """End a session with no verdict.

    A session that is `suspect` is completed instead.
    """
    await services.end_session(session_id, "cancelled", who.name)
    return await asyncio.to_thread(full_view, services, session_id)


@router.delete("/{session_id}", status_code=204)
async def erase_session(who: Admin, session_id: str, services: Injected) -> None:
    """Erase a session, with its events, report and links."""
    await asyncio.to_thread(services.sessions.erase, session_id, who)
    await services.disconnect(session_id)


def full_view(services: Services, session_id: str) -> SessionView:
    session = services.sessions.get(session_id)
    return SessionView.of(session, services.sessions.result(session))


def view_for(role: Role, services: Services, session_id: str) -> CallersView:
    session = services.sessions.get(session_id)
    if role != "caller":
        result, outlook = services.sessions.result_and_outlook(session)
        view = SessionView.of(session, result)
        return SessionDetail(**dict(view), if_ended_now=outlook, can_act=role in DECIDERS)
    if may_see_scores(role, session):
        return ScoredView.with_scores(session, services.sessions.result(session))
    return CallersView.for_caller(session)


def _with_links(request: Request, tokens: TokenSet) -> Tokens:
    session_id = tokens.session_id
    return Tokens(
        caller_token=tokens.caller,
        agent_token=tokens.agent,
        viewer_token=tokens.viewer,
        caller_url=_link(request, "call", session_id, tokens.caller),
        agent_url=_link(request, "watch", session_id, tokens.agent),
        viewer_url=_link(request, "watch", session_id, tokens.viewer),
        tokens_issued_at=timestamp(tokens.issued_at),
    )


def _link(request: Request, page: str, session_id: str, token: str) -> str:
    """A fragment is never sent to a server, so the token reaches no log."""
    return f"{request.base_url}{page}#session={session_id}&token={token}"
