"""Signing in to the console, and the keys of staff and programs."""

import asyncio
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from common.errors import MienError
from common.times import timestamp
from server.api.access import Admin, Reader, allow
from server.api.bodies import json_body, json_schema
from server.api.quotas import quotas_of
from server.auth.credentials import MAX_KEY_DAYS
from server.runtime import Injected, Runtime
from server.sessions.events import Timestamp
from server.sessions.views import Listing
from server.tables import Credential, KeyRole, Role

if TYPE_CHECKING:
    from server.auth.oidc import Provider

router = APIRouter(prefix="/v1", tags=["administration"])


class Me(BaseModel):
    role: Role
    name: str


class SignedIn(BaseModel):
    key: str
    expires_at: Timestamp


class SignInMethods(BaseModel):
    oidc: bool = Field(description="Staff can sign in through an OpenID Connect provider.")


class ProviderRequest(BaseModel):
    url: str = Field(description="Of the provider's page.")
    verifier: str = Field(description="Keep it in the browser's tab until the provider leads back.")


class ProviderAnswer(BaseModel, extra="forbid"):
    code: str = Field(max_length=4000)
    state: str = Field(max_length=200)
    verifier: str = Field(max_length=200)


class KeyRequest(BaseModel, extra="forbid"):
    name: str = Field(description="Whose it is. Reports and the audit log show this.")
    role: KeyRole = "agent"
    days: int | None = Field(default=None, ge=1, le=MAX_KEY_DAYS, description="Until it expires.")


class KeyView(BaseModel):
    """A key that works. Its secret is not stored."""

    id: str
    name: str
    role: Role
    created_at: Timestamp
    expires_at: Timestamp | None
    is_own: bool = Field(description="It is the key that asked.")

    @classmethod
    def of(cls, key: Credential, asker: Credential) -> "KeyView":
        return KeyView(
            id=key.id,
            name=key.name,
            role=key.role,
            created_at=timestamp(key.created_at),
            expires_at=timestamp(key.expires_at) if key.expires_at else None,
            is_own=key.id == asker.id,
        )


class NewKey(KeyView):
    key: str = Field(description="The secret, which cannot be read again.")


@router.get("/sign-in")
def get_sign_in_methods(services: Injected) -> SignInMethods:
    """Tell how staff can sign in, besides with a key."""
    return SignInMethods(oidc=services.provider is not None)


@router.post("/sign-in")
def sign_in(code: Annotated[Credential, allow("sign_in")], services: Injected) -> SignedIn:
    """Exchange the code of a one-time sign-in link for an admin's key that lasts 12 hours."""
    key, expires_at = services.credentials.sign_in(code)
    return SignedIn(key=key, expires_at=timestamp(expires_at))


@router.post("/sign-in/oidc/begin")
async def begin_provider_sign_in(request: Request, services: Injected) -> ProviderRequest:
    """Begin a sign-in through the provider, which then leads back to the console."""
    url, verifier = await _provider(request, services).begin(str(request.base_url))
    return ProviderRequest(url=url, verifier=verifier)


@router.post("/sign-in/oidc/finish", openapi_extra=json_schema(ProviderAnswer))
async def finish_provider_sign_in(
    answer: Annotated[ProviderAnswer, json_body(ProviderAnswer)],
    request: Request,
    services: Injected,
) -> SignedIn:
    """Exchange the provider's code for a key that lasts 12 hours, with the person's role."""
    role, name = await _provider(request, services).finish(str(request.base_url), **dict(answer))
    key, expires_at = await asyncio.to_thread(services.credentials.sign_in_as, role, name)
    return SignedIn(key=key, expires_at=timestamp(expires_at))


@router.post("/sign-out", status_code=204)
def sign_out(who: Reader, services: Injected) -> None:
    """End the key that asks, if a sign-in through the provider made it.

    The links that it made keep working. Any other key is left as it is.
    """
    services.credentials.sign_out(who)


@router.get("/me")
def get_own_key(who: Reader) -> Me:
    """Get the role and the name of the key that asks."""
    return Me(role=who.role, name=who.name)


@router.get("/keys")
def list_keys(who: Admin, services: Injected) -> Listing[KeyView]:
    """List the keys that work, oldest first, in one page. `MIEN_API_KEY` is not among them."""
    keys = services.credentials.valid_keys()
    return Listing(data=[KeyView.of(key, who) for key in keys], next_cursor=None)


@router.post("/keys", status_code=201, openapi_extra=json_schema(KeyRequest))
def create_key(
    who: Admin, wanted: Annotated[KeyRequest, json_body(KeyRequest)], services: Injected
) -> NewKey:
    """Make a key, with a name that no other has."""
    lifetime = timedelta(wanted.days) if wanted.days else None
    key, secret = services.credentials.create_key(wanted.role, wanted.name, lifetime, who.name)
    return NewKey(**dict(KeyView.of(key, who)), key=secret)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(who: Admin, key_id: str, services: Injected) -> None:
    """Stop a key, and the agent tokens, viewer tokens and unused enrolment links that it made."""
    if not (found := [key for key in services.credentials.valid_keys() if key.id == key_id]):
        raise MienError("key_not_found", "There is no such key, or it has stopped already.")
    services.invitations.revoke_with_links(found[0], who.name)


def _provider(request: Request, services: Runtime) -> "Provider":
    if not services.provider:
        raise MienError("not_found", "This server has no sign-in provider. Sign in with a key.")
    quotas_of(request).count_sign_in(request)
    return services.provider
