"""Who may make a request."""

from collections import Counter
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from common.errors import MienError
from server.api.quotas import quotas_of
from server.auth.credentials import DECIDERS, READERS, STAFF, WATCHERS
from server.runtime import Injected
from server.tables import CallSession, Credential, Role

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def allow(*roles: Role) -> Any:
    """A dependency that admits these roles, and gives the credential that came."""

    def authorise(request: Request, bearer: Bearer, services: Injected) -> Credential:
        secret = bearer.credentials if bearer else None
        subject = request.path_params.get("session_id") or request.path_params.get("enrolment_id")
        request.state.authorise = partial(services.credentials.authorise, secret, roles, subject)
        who = request.state.who = quotas_of(request).admit(request, secret, request.state.authorise)
        _refuse_repeats(request)
        return who

    return Security(authorise, scopes=roles)  # /openapi.json names the roles


def _refuse_repeats(request: Request) -> None:
    """FastAPI would take the last value of a parameter, and drop the others without a word."""
    counts = Counter(name for name, _ in request.query_params.multi_items())
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise MienError(
            "invalid_request", f"The parameter `{repeated[0]}` must be given only once."
        )


Admin = Annotated[Credential, allow("admin")]
Staff = Annotated[Credential, allow(*STAFF)]
Reader = Annotated[Credential, allow(*READERS)]
Decider = Annotated[Credential, allow(*DECIDERS)]
Watcher = Annotated[Credential, allow(*WATCHERS)]
Caller = Annotated[Credential, allow("caller")]


def may_see_scores(role: Role, session: CallSession) -> bool:
    """Scores would help a forger to tune a forgery."""
    return role != "caller" or session.show_score_to_caller
