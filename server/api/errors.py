"""Gives every failure the one shape that the API promises."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from common.errors import MienError
from server.api.quotas import RateLimited
from server.telemetry.faults import MACHINE_FAULTS, explained, log_fault

_CODES = {
    400: "bad_offer",
    401: "unauthorized",
    403: "forbidden",
    404: "profile_not_found session_not_found enrolment_not_found addition_not_found",
    408: "request_timeout",
    409: """profile_not_ready profile_outdated profile_busy link_used session_ended session_started
        session_not_completed not_first_contact cannot_enrol idempotency_conflict already_publishing
        not_publishing challenge_pending too_many_challenges too_many_viewers check_unavailable
        decision_conflict too_many_decisions person_erased addition_not_separable""",
    413: "too_large",
    415: "unsupported_media_type",
    429: "rate_limited too_many_uploads too_many_subscribers",
    500: "internal_error wrong_secret",
    503: "server_full enrolments_full profile_refitting replica_unreachable database_unavailable",
    507: "disk_full",
}
_STATUS = {code: status for status, codes in _CODES.items() for code in codes.split()}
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
    "string_pattern_mismatch": "is not in the form that mien gave it. Send it unchanged",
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
    code: str
    message: str


class ErrorBody(BaseModel):
    error: ErrorDetail


def status_of(error: MienError) -> int:
    return _STATUS.get(error.code, 422)


def explain(fault: Exception) -> MienError:
    """What a client is told. Raises a fault that is none of the known ones."""
    if isinstance(fault, MienError):
        return fault
    if (known := explained(fault)) is None:
        raise fault
    log_fault(log, "A request failed", fault)
    return known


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
        sentences = " ".join(map(_sentence, error.errors()[:_FAULTS_SHOWN]))
        return await refused(request, MienError("invalid_request", sentences))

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
