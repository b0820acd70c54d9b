"""The set-up check: before a call, before a link's enrolment, and before staff record one."""

import asyncio
import io
import wave
from functools import cache
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from detector.units import SAMPLE_RATE
from server.api.access import allow
from server.api.bodies import body_schema, limited, require_media_type, upload_slot
from server.api.quotas import SETUP_CHECKS_BY_ONE, quotas_of
from server.api.routes.media import require_open_to_caller
from server.auth.credentials import STAFF
from server.people import enrolment_links
from server.runtime import Injected, Runtime
from server.setup_check import MAX_SECONDS, busy
from streaming.setup_check import Setup
from streaming.synthetic import OWNER, voice_samples

VIDEOS = ("video/webm", "video/mp4")
MAX_BYTES = 4 * 10**6
SOUND_SECONDS = 5

_BODY = body_schema({"type": "string", "format": "binary"}, *VIDEOS)

router = APIRouter()


class SetupQuery(BaseModel, extra="forbid"):
    quiet_from: float | None = Field(
        default=None,
        ge=0,
        le=MAX_SECONDS,
        description="To check for echo: the second from which the person stayed quiet for 4 s, "
        "while your page played a voice such as `/setup-sound.wav`.",
    )


Asked = Annotated[SetupQuery, Query()]


@router.post(
    "/v1/setup-check", tags=["profiles"], dependencies=[allow(*STAFF)], openapi_extra=_BODY
)
async def check_setup(query: Asked, request: Request, services: Injected) -> Setup:
    """Check light, framing, frame rate and echo before you record an enrolment.

    The body is 3 to 12 s of the person talking, in up to 4 MB. It goes through a call's gates. It
    is not stored or compared with anyone, and gets no score. A key or token may ask ten times a
    minute. A busy server refuses, so let the person go on without an answer.
    """
    return await _check(query, request, services)


@router.post(
    "/v1/enrolments/{enrolment_id}/setup-check",
    tags=["enrolment links"],
    dependencies=[allow("invitee")],
    openapi_extra=_BODY,
)
async def check_setup_for_enrolment(
    enrolment_id: str, query: Asked, request: Request, services: Injected
) -> Setup:
    """Check light, framing, frame rate and echo before enrolling through a link.

    It works as `POST /v1/setup-check` does, and uses none of the link's tries.
    """
    enrolment_links.require_open(await asyncio.to_thread(services.invitations.get, enrolment_id))
    return await _check(query, request, services)


@router.post(
    "/v1/sessions/{session_id}/setup-check",
    tags=["sessions"],
    dependencies=[allow("caller")],
    openapi_extra=_BODY,
)
async def check_setup_for_call(
    session_id: str, query: Asked, request: Request, services: Injected
) -> Setup:
    """Check light, framing, frame rate and echo before joining a call.

    It works as `POST /v1/setup-check` does, and needs the consent that the call needs. It does not
    begin the call, and leaves no trace in the session.
    """
    await require_open_to_caller(request, services, session_id)
    return await _check(query, request, services)


@router.get("/setup-sound.wav", include_in_schema=False)
def get_setup_sound() -> Response:
    return Response(_babble(), media_type="audio/wav")


async def _check(query: SetupQuery, request: Request, services: Runtime) -> Setup:
    require_media_type(request, *VIDEOS)
    if not services.calls.has_room():
        raise busy()
    quotas = quotas_of(request)
    holder = request.state.who.digest
    quotas.count_setup_check(holder)
    with upload_slot(request):
        recording = await limited(request, MAX_BYTES, "Record at a lower bitrate.").body()
    with quotas.setup_checks.take(holder, SETUP_CHECKS_BY_ONE):
        return await services.setup.check(recording, query.quiet_from, request.is_disconnected)


@cache
def _babble() -> bytes:
    """A voice without words. The gates would ignore a tone, as they do any steady noise."""
    samples = voice_samples(OWNER, SOUND_SECONDS)
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return content.getvalue()
