"""/v1/sessions: creating, finding and ending them, and what people add to them."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request
from pydantic import BaseModel, Field

from common.errors import MienError
from common.times import timestamp
from profiles.enrolment.portrait import read_portrait
from server.api.access import Admin, Caller, Decider, Reader, Staff, Watcher, allow, may_see_scores
from server.api.bodies import (
    ListQuery,
    ShownLanguage,
    body_schema,
    footage_of,
    footage_schema,
    json_body,
    json_schema,
    limited,
    require_media_type,
    upload_slot,
)
from server.auth.credentials import DECIDERS, PARTIES
from server.people.views import ProfileView
from server.reports.report import SignedReport
from server.reports.signing import Signed
from server.runtime import Injected, Runtime
from server.services import Services
from server.sessions.decisions import DecisionRequest
from server.sessions.enrolling.first_contact import require_room_for_a_portrait
from server.sessions.events import ChallengeEvent
from server.sessions.service import TokenSet
from server.sessions.store import CaseReference, SessionFilter, SessionRequest
from server.sessions.unattended import challenge_kinds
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
from streaming.events import ChallengeKind, Point

PICTURES = ("image/jpeg", "image/png")
PICTURE_BODY = body_schema({"type": "string", "format": "binary"}, *PICTURES)
MAX_PORTRAIT_BYTES = 25 * 10**6

router = APIRouter(prefix="/v1/sessions", tags=["sessions"])


class ProfileRequest(BaseModel, extra="forbid"):
    name: str
    reference: CaseReference = None
    consent: bool = Field(default=False, description="Must be true: the caller agrees to enrol.")


class AdditionRequest(BaseModel, extra="forbid"):
    consent: bool = Field(
        default=False, description="Must be true: the caller agrees that the call is added."
    )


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
    view = _full_view(services, tokens.session_id)
    return NewSession(**(dict(view) | dict(_with_links(request, tokens))))


@router.get("")
def list_sessions(
    _: Reader, query: Annotated[SessionQuery, Query()], services: Injected
) -> Listing[SessionView]:
    """List sessions.

    `verdict` finds completed sessions, and live ones that are `suspect`. `profile_id` also finds
    the first contact that made the profile. `reference` is a whole one. The review queue is
    `next_step=review&decision=open`.
    """
    page = services.sessions.page(query.paging(), query)
    views = [SessionView.of(session, services.sessions.result(session)) for session in page.rows]
    return Listing(data=views, next_cursor=page.next_cursor)


@router.get("/{session_id}")
def get_session(
    who: Annotated[Credential, allow(*PARTIES)],
    session_id: str,
    services: Injected,
    language: ShownLanguage = None,
) -> SessionDetail | ScoredView | CallersView:
    """Get a session.

    A caller gets no score and no verdict, unless the session has `show_score_to_caller`.
    """
    return _view_for(who.role, services, session_id, language)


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

    Repeating the request changes nothing. A session with a recording completes by itself.
    """
    await services.end_session(session_id, "completed", who.name)
    return await asyncio.to_thread(_full_view, services, session_id)


@router.post("/{session_id}/cancel")
async def cancel_session(who: Decider, session_id: str, services: Injected) -> SessionView:
    """End a session with no verdict.

    A session that is `suspect` is completed instead. A recording that is not scored yet is deleted.
    """
    await services.end_session(session_id, "cancelled", who.name)
    return await asyncio.to_thread(_full_view, services, session_id)


@router.delete("/{session_id}", status_code=204)
async def erase_session(who: Admin, session_id: str, services: Injected) -> None:
    """Erase a session, with its events, report and links."""
    await asyncio.to_thread(services.sessions.erase, session_id, who)
    await services.disconnect(session_id)


@router.post("/{session_id}/consent")
def give_consent(
    who: Caller, session_id: str, services: Injected, language: ShownLanguage = None
) -> ScoredView | CallersView:
    """Record that the caller agrees to the session's `consent_statement`.

    Give `language` only if your client can show movements: outside English, they replace digits.
    """
    services.sessions.note_consent(session_id, language)
    return _view_for(who.role, services, session_id, language)


@router.put("/{session_id}/portrait", openapi_extra=PICTURE_BODY)
async def set_portrait(
    who: Staff, session_id: str, request: Request, services: Injected
) -> SessionView:
    """Give a first contact an ID portrait, before the call.

    The body is the picture. It needs the check `face_match`. Only the face's embedding is kept,
    until the session ends, unless the session has `evidence`.
    """
    await take_portrait(who, session_id, request, services)
    return await asyncio.to_thread(_full_view, services, session_id)


@router.put("/{session_id}/recording", status_code=202, openapi_extra=footage_schema())
async def score_recording(
    who: Staff, session_id: str, request: Request, services: Injected
) -> SessionView:
    """Score an uploaded file in place of a call.

    Send one video in `files`, to a session that has had no call. With `consent=true` you state that
    the person agrees to be measured. Read the session until its `recording` is no longer
    `processing`. Once that is `scored`, the session is completed and the file is deleted.

    A recording proves no liveness, so it can end `genuine` only in a session whose `liveness` is
    `attested`. It is not checked for replays, and never becomes or joins a profile.
    """
    recordings = services.recordings
    await asyncio.to_thread(recordings.require_room, session_id)  # before a long upload
    async with footage_of(request, services, recordings.uploads, max_files=1) as footage:
        await services.recording_runner.submit(
            recordings.submit, session_id, footage.files, footage.consent, who.name
        )
    return await asyncio.to_thread(_full_view, services, session_id)


@router.post("/{session_id}/challenges", status_code=201, response_model=ChallengeEvent)
async def create_challenge(
    who: Decider, session_id: str, services: Injected, kind: ChallengeKind | None = None
) -> dict[str, Any]:
    """Ask the caller to say random digits, or to make random head movements.

    Without `kind`, it is the first of the session's `challenge_kinds`.

    It needs a connected caller. A client of your own must show them the `digits`. The outcome comes
    as a second event with the same `id`. After a miss fresh digits follow, up to `attempt` 3. After
    `interrupted` they follow when the caller rejoins. A session has at most nine sets of digits,
    and movements count as two.
    """
    if "challenge" in services.settings.checks_off:
        raise MienError("check_unavailable", "The operator has turned challenges off.")
    await asyncio.to_thread(services.sessions.get, session_id)
    event = await services.call_router.challenge(session_id, kind)
    await asyncio.to_thread(services.sessions.note_live_act, session_id, "challenge", who)
    return event


@router.put("/{session_id}/face", status_code=204, openapi_extra=json_schema(Point))
async def choose_face(
    who: Decider, point: Annotated[Point, json_body(Point)], session_id: str, services: Injected
) -> None:
    """Choose the person to check in a meeting.

    mien follows the face at this point, if there is one within 10 s. The `faces` of the next
    events show the outcome. Choose before a call or an upload begins, or while a call is connected.
    If you choose another person after speech was scored, the session cannot end `genuine`.
    """
    sessions = services.sessions
    if not await asyncio.to_thread(sessions.choose_face, session_id, point, who):
        await services.call_router.choose_face(session_id, point)
        await asyncio.to_thread(sessions.note_live_act, session_id, "choose_face", who)


@router.put("/{session_id}/decision", openapi_extra=json_schema(DecisionRequest))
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

    Rejecting a call that was added to its profile takes it out for good, which cancels that
    profile's calls in progress.
    """
    for open_id in await asyncio.to_thread(services.sessions.decide, session_id, decision, who):
        with suppress(MienError):  # it has just been erased
            await services.end_session(open_id, "cancelled", who.name)
    services.enrolments.wake()  # for a refit
    return await asyncio.to_thread(_full_view, services, session_id)


@router.post("/{session_id}/profile", status_code=202, openapi_extra=json_schema(ProfileRequest))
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
    Without a `reference`, the profile gets the session's.
    """
    profile = await asyncio.to_thread(
        services.sessions.enrol_caller,
        session_id,
        wanted.name,
        wanted.consent,
        who,
        wanted.reference,
    )
    services.enrolments.wake()
    return ProfileView.of(profile)


@router.post("/{session_id}/addition", status_code=202, openapi_extra=json_schema(AdditionRequest))
async def add_call_to_profile(
    who: Staff,
    wanted: Annotated[AdditionRequest, json_body(AdditionRequest)],
    session_id: str,
    services: Injected,
) -> SessionView:
    """Add a genuine call to its profile.

    The call must be less than a day old, its digits must have passed, and its latest decision must
    be an approval. The session's `cannot_add` says what is in the way. Its first two minutes of
    scored speech are then tried against the profile, as an added video is. Read the session until
    its `addition` is `added` or `refused`. Repeating the request adds nothing more.
    """
    await asyncio.to_thread(services.sessions.add_to_profile, session_id, wanted.consent, who)
    services.enrolments.wake()
    return await asyncio.to_thread(_full_view, services, session_id)


@router.get("/{session_id}/report", response_model=SignedReport)
def get_report(who: Watcher, session_id: str, services: Injected) -> Signed:
    """Get the signed report of a completed session."""
    return services.reports.issue(session_id, who.name)


async def take_portrait(
    who: Credential, session_id: str, request: Request, services: Runtime
) -> None:
    require_media_type(request, *PICTURES)
    session = await asyncio.to_thread(services.sessions.get, session_id)
    require_room_for_a_portrait(session)
    services.sessions.require_portraits()
    with upload_slot(request):
        picture = await limited(request, MAX_PORTRAIT_BYTES, "Send a smaller picture.").body()
        async with services.portrait_turn:
            embedding = await read_portrait(picture, services.scheduler.background())
    await asyncio.to_thread(services.sessions.set_portrait, session_id, embedding, who, picture)


def _full_view(services: Services, session_id: str) -> SessionView:
    session = services.sessions.get(session_id)
    return SessionView.of(session, services.sessions.result(session))


def _view_for(role: Role, services: Services, session_id: str, language: str | None) -> CallersView:
    session = services.sessions.get(session_id)
    if role != "caller":
        result, outlook = services.sessions.result_and_outlook(session)
        view = SessionView.of(session, result)
        return SessionDetail(**dict(view), if_ended_now=outlook, can_act=role in DECIDERS)
    own = CallersView.for_caller(session)
    if may_see_scores(role, session):
        own = ScoredView.with_scores(session, services.sessions.result(session))
    own.consent_statement = services.sessions.words_for_caller(session, language)
    if language and (session.consent or {}).get("via") != "caller":  # as it will be once they agree
        own.challenge_kinds = [*challenge_kinds(session, services.languages.choose(language))]
    return own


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
