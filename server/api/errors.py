"""The table of the API's error codes, and the one shape that every failure gets."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from common.errors import MienError
from server.api.quotas import RateLimited
from server.telemetry.faults import MACHINE_FAULTS, explained, log_fault


class ErrorCode(NamedTuple):
    status: int | None  # None if it appears only in the `error` of a profile, link or recording
    meaning: str


_BY_STATUS: dict[int | None, dict[str, str]] = {
    400: {
        "bad_offer": "The body is not a WebRTC offer with the tracks that this route needs.",
        "bad_media": "A message on the media socket is not in the format that was stated.",
        "bad_timestamp": "Time on the media socket ran ahead of real time, or jumped back.",
        "sign_in_failed": "The sign-in provider refused a code, or its answer was not valid.",
        "bad_request": "The form is damaged, or has too many or too large parts.",
    },
    401: {"unauthorized": "The key or token is missing, wrong, expired or revoked."},
    403: {"forbidden": "The key or token is valid, but may not make this request."},
    404: {
        "profile_not_found": "No profile has this id.",
        "session_not_found": "No session has this id.",
        "enrolment_not_found": "No enrolment link has this id, or the link was withdrawn.",
        "addition_not_found": "The profile has no addition with this id.",
        "evidence_not_found": "The session has no stored evidence with this id.",
        "key_not_found": "No key that works has this id or name.",
        "not_found": "The API has no such path.",
    },
    405: {"method_not_allowed": "This path does not take this HTTP method."},
    408: {"request_timeout": "A request's body or a socket's media stopped, or came too slowly."},
    409: {
        "profile_not_ready": "The profile is still being measured, has failed or is suspended.",
        "profile_outdated": "This version of mien cannot use the profile's measurements.",
        "profile_busy": "Clips are being added to the profile.",
        "name_taken": "A key with this name exists already.",
        "link_used": "The enrolment link was used, has expired, or has had all its tries.",
        "session_ended": "The session has completed, expired or been cancelled.",
        "session_started": "The call has begun, so it is too late for a portrait or a recording.",
        "recording_pending": "A recording is being scored, after which the session completes.",
        "session_not_completed": "The request is only for a completed session.",
        "not_first_contact": "The request is only for a session without a profile.",
        "not_unattended": "The session is not `unattended`, or asks for no photo of an ID.",
        "not_a_meeting": "The request is only for a session that was made with `meeting`.",
        "cannot_enrol": "This session cannot become a profile, for the reason in the message.",
        "cannot_add": "This call cannot be added to its profile, for the reason in the message.",
        "idempotency_conflict": "The `Idempotency-Key` was used before, with another body.",
        "already_publishing": "A caller is already connected to the session.",
        "not_publishing": "No caller is connected to the session.",
        "challenge_pending": "The caller is still answering the last challenge.",
        "no_other_challenge": "No challenge is open, or the session has only one kind.",
        "portrait_required": "The caller must send a photo of their ID before the call.",
        "too_many_challenges": "The session has had all the challenges that it may have.",
        "too_many_viewers": "As many viewers are watching the call as it allows.",
        "evidence_unavailable": "Evidence cannot be kept of an upload, or has no shared place.",
        "check_unavailable": "The request needs a check that is turned off or not installed.",
        "decision_conflict": "The session's number of decisions is not `decisions_seen`.",
        "too_many_decisions": "The session has so many decisions that only staff can add one.",
        "person_erased": "The person was erased, so the session takes no new links or notes.",
        "addition_not_separable": "The addition's videos were not recorded, so send `keep_clips`.",
    },
    413: {"too_large": "The request's body is over the limit that the message gives."},
    415: {"unsupported_media_type": "The `Content-Type` is not one that this route takes."},
    422: {
        "invalid_request": "A field, parameter or header is wrong, and the message names it.",
        "invalid_name": "The name is empty, too long, or has a control or invisible character.",
        "consent_required": "The person's consent has not been given or attested.",
        "no_files": "The form has no video in its field `files`.",
        "bad_portrait": "The picture cannot be read, or has no face that can be used.",
        "bad_recording": "A set-up check's recording cannot be read, or is too short or too long.",
        "too_little_speech": "The videos hold too little speech with the face in view.",
    },
    429: {
        "rate_limited": "The key, token or address has made too many requests in a minute.",
        "too_many_uploads": "The key or token has too many uploads in progress.",
        "too_many_subscribers": "Too many WebSockets are following the session.",
    },
    500: {
        "internal_error": "The server failed, and its log says why.",
        "evidence_lost": "A file is missing or damaged in the folder or bucket for evidence.",
        "wrong_secret": "The database was encrypted with another secret than the server's.",
    },
    503: {
        "server_full": "The server has no room for another call or connection, or is stopping.",
        "enrolments_full": "Too many enrolments, or too many recordings, are waiting.",
        "profile_refitting": "The profile is being fitted again, to new weights or fewer clips.",
        "replica_unreachable": "The server that holds this call does not answer.",
        "provider_unreachable": "The sign-in provider does not answer, or is set up wrongly.",
        "evidence_unreachable": "The folder or bucket for evidence cannot be used.",
        "database_unavailable": "The database does not answer.",
        "not_ready": "A readiness probe found the server stopping, full or without its database.",
    },
    507: {"disk_full": "The server's disk has no room."},
    None: {
        "unreadable_file": "A file is damaged, or is not a video.",
        "no_video_track": "A file is a photo, or has only sound.",
        "no_audio_track": "A video has no sound.",
        "timestamps_restart": "Time runs backwards in a video, as when files are glued together.",
        "too_long": "The videos run for too long.",
        "beyond_limits": "A video's picture or sound is beyond what mien decodes.",
        "duplicate_file": "A video repeats another.",
        "different_people": "The videos seem to show more than one person.",
        "suspect_footage": "A face does not move or look as it does in the rest of the footage.",
        "generated_footage": "A face changes in the way that generated video does.",
        "not_their_voice": "A video's sound does not follow the lips.",
        "first_contact_rejected": "The first contact was rejected before it was measured.",
        "call_rejected": "An added call was rejected while this footage was being measured.",
        "upload_lost": "The videos were lost before they were measured, so send them again.",
        "enrolment_failed": "The measuring of an enrolment or a recording failed or took too long.",
    },
}
CODES = {
    code: ErrorCode(status, meaning)
    for status, meanings in _BY_STATUS.items()
    for code, meaning in meanings.items()
}

_RETRY_AFTER_SECONDS = {
    "replica_unreachable": 1,
    "database_unavailable": 1,
    "enrolments_full": 60,
    "disk_full": 60,
}
_USUAL_RETRY_AFTER_SECONDS = 5

_FAULTS_SHOWN = 5
_NAME_SHOWN = 80  # characters
_PLACES = {"body": "field", "query": "parameter", "header": "header", "path": "parameter"}
# By pydantic's type of error. Each follows the name of the field.
_COMPLAINTS = {
    "missing": "is missing",
    "extra_forbidden": "is not one that this request takes. Check its spelling",
    "literal_error": "must be {expected}",
    "string_type": "must be text",
    "string_unicode": "must be valid Unicode text",
    "string_too_short": "is too short: the least is {min_length} characters",
    "string_too_long": "is too long: the most is {max_length} characters",
    "string_pattern_mismatch": "is malformed. If mien gave it to you, send it unchanged",
    "too_long": "has too many entries: the most is {max_length}",
    "greater_than_equal": "must be at least {ge:.15g}",
    "less_than_equal": "must be at most {le:.15g}",
    "value_error": "{error}",
    "json_invalid": "is not valid JSON",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "must be a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("dict_type", "model_type"), "must be a JSON object"),
    **dict.fromkeys(
        ("datetime_parsing", "datetime_from_date_parsing"), "is not a real date or time"
    ),
}

log = logging.getLogger(__name__)


class ErrorDetail(BaseModel):
    code: str = Field(description="One of the error codes. It is stable, so match on it.")
    message: str = Field(description="The cause and the remedy, for a person. It may change.")


class ErrorBody(BaseModel):
    """The answer to every request that fails. 429, 503 and 507 come with `Retry-After`."""

    error: ErrorDetail


def status_of(error: MienError) -> int:
    known = CODES.get(error.code)
    return known.status if known and known.status else 422


def explain(fault: Exception) -> MienError:
    """What a client is told. Raises a fault that is none of the known ones."""
    if isinstance(fault, MienError):
        return fault
    if (known := explained(fault)) is None:
        raise fault
    log_fault(log, "A request failed", fault)
    return known


def invalid_fields(faults: Sequence[Mapping[str, Any]]) -> MienError:
    """The refusal for pydantic's faults. The `loc` of each begins with its place, as in FastAPI."""
    return MienError("invalid_request", " ".join(map(_sentence, faults[:_FAULTS_SHOWN])))


def _sentence(fault: Mapping[str, Any]) -> str:
    """One fault of a request, as a sentence that names the field."""
    place, *path = fault["loc"]
    complaint = _COMPLAINTS.get(fault["type"], "is not valid").format(**fault.get("ctx", {}))
    if not path:
        return f"The request's {place} {complaint}."
    if path[-1] == "[key]":
        return f"A key of the field `{path[0]}` {complaint}."
    name = ".".join(map(str, path))[:_NAME_SHOWN]
    return f"The {_PLACES[place]} `{name}` {complaint}."


def _headers(error: MienError) -> dict[str, str]:
    if isinstance(error, RateLimited):
        return {"Retry-After": str(error.seconds)}
    match status_of(error):
        case 401:
            return {"WWW-Authenticate": "Bearer"}
        case 408:
            return {"Connection": "close"}
        case 429 | 503 | 507:
            seconds = _RETRY_AFTER_SECONDS.get(error.code, _USUAL_RETRY_AFTER_SECONDS)
            return {"Retry-After": str(seconds)}
    return {}


def install(app: FastAPI) -> None:
    async def refused(_request: Request, fault: Exception) -> JSONResponse:
        error = explain(fault)
        return JSONResponse(error.body(), status_of(error), _headers(error))

    for kind in (MienError, *MACHINE_FAULTS):
        app.add_exception_handler(kind, refused)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return await refused(request, invalid_fields(error.errors()))

    @app.exception_handler(ClientDisconnect)
    async def cut_off(request: Request, _error: ClientDisconnect) -> JSONResponse:
        return await refused(request, MienError("invalid_request", "The request was cut off."))

    @app.exception_handler(HTTPException)
    async def from_framework(_request: Request, error: HTTPException) -> JSONResponse:
        body = MienError(HTTPStatus(error.status_code).name.lower(), error.detail).body()
        return JSONResponse(body, error.status_code, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, _error: Exception) -> JSONResponse:
        error = MienError("internal_error", "The server failed. Its log says why.")
        return await refused(request, error)
