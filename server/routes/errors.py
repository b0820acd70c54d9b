"""Gives every failure the one shape that the API promises."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from detector.errors import MienError
from server.faults import MACHINE_FAULTS, explained, log_fault
from server.routes.quotas import RateLimited

_CODES = {
    400: "bad_offer",
    401: "unauthorized",
    403: "forbidden",
    404: "profile_not_found session_not_found enrolment_not_found",
    408: "request_timeout",
    409: """profile_not_ready profile_outdated profile_busy link_used session_ended session_started
        session_not_completed not_first_contact cannot_enrol idempotency_conflict already_publishing
        not_publishing challenge_pending too_many_challenges too_many_viewers check_unavailable""",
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
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        return await refused(request, MienError("invalid_request", "; ".join(faults)))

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
