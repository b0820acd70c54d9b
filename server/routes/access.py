"""Who may make a request, and how much they may send."""

from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.types import Message

from detector.errors import MienError
from server.services import Injected
from server.tables import CallSession, Role

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def allow(*roles: Role) -> Any:
    """A dependency that admits these roles, and gives the one that came."""

    def authorise(request: Request, bearer: Bearer, services: Injected) -> Role:
        secret = bearer.credentials if bearer else None
        session_id = request.path_params.get("session_id")
        return services.credentials.authorise(secret, set(roles), session_id)

    return Depends(authorise)


def may_see_scores(role: Role, session: CallSession) -> bool:
    """Scores would help a forger to tune a forgery."""
    return role != "caller" or session.show_score_to_caller


def require_media_type(request: Request, wanted: str) -> None:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != wanted:
        raise MienError("unsupported_media_type", f"Send this request as {wanted}.")


def limited(request: Request, max_bytes: int, remedy: str) -> Request:
    """The request with a cap on its body, which holds whether or not a length is declared.

    Routes read their bodies through this, after `allow`. FastAPI would read them before it.
    """
    too_large = MienError("too_large", f"The request is over {max_bytes:,} bytes. {remedy}")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)


def body_schema(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Describes, for OpenAPI, a body that a route reads itself."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}
