"""Signs staff in through the operator's OpenID Connect provider, by a code with PKCE.

The browser's tab keeps one secret, the verifier. The state and the nonce are hashes of it, so a
server remembers nothing, and any replica can finish a sign-in.
"""

import hashlib
import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError

from common.errors import MienError
from common.text import without_hidden
from profiles.names import MAX_LENGTH
from server.settings import Settings
from server.tables import Role

TIMEOUT_SECONDS = 10

log = logging.getLogger(__name__)


class Provider:
    """It is first contacted when somebody signs in, so keys work while it is down."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        secret = settings.oidc_client_secret
        issuer = (settings.oidc_issuer or "").removesuffix("/")
        self._client: Any = OAuth().register(
            "staff",
            client_id=settings.oidc_client_id,
            client_secret=secret.get_secret_value() if secret else None,
            server_metadata_url=f"{issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(("openid", *settings.oidc_scopes))),
                "code_challenge_method": "S256",
                "timeout": TIMEOUT_SECONDS,
            },
        )

    async def begin(self, redirect_uri: str) -> tuple[str, str]:
        """Gives the address to send the browser to, and the verifier."""
        verifier = secrets.token_urlsafe(48)
        with _explained():
            request = await self._client.create_authorization_url(
                redirect_uri,
                code_verifier=verifier,
                state=_hash("state", verifier),
                nonce=_hash("nonce", verifier),
            )
        return request["url"], verifier

    async def finish(
        self, redirect_uri: str, code: str, state: str, verifier: str
    ) -> tuple[Role, str]:
        """Gives the role and the name of the person who signed in."""
        if state != _hash("state", verifier):
            raise _failed("it was begun in another tab")
        settings = self._settings
        with _explained():
            token = await self._client.fetch_access_token(
                redirect_uri, code=code, code_verifier=verifier
            )
            claims = await self._client.parse_id_token(token, _hash("nonce", verifier))
            if not claims:
                raise _failed("the provider sent no ID token")
            wanted = settings.oidc_role_claim, settings.oidc_name_claim
            can_ask = "userinfo_endpoint" in self._client.server_metadata
            if can_ask and not all(texts_of(claims, name) for name in wanted):
                more = await self._client.userinfo(token={**token, "userinfo": claims})
                claims = {**more, **claims}
        [name, *_] = texts_of(claims, settings.oidc_name_claim) or [str(claims["sub"])]
        return self._role(claims), without_hidden(name)[:MAX_LENGTH]

    def _role(self, claims: Mapping[str, Any]) -> Role:
        """The highest that the claim gives."""
        settings = self._settings
        has = set(texts_of(claims, settings.oidc_role_claim))
        givers: dict[Role, tuple[str, ...]] = {
            "admin": settings.oidc_admins,
            "agent": settings.oidc_agents,
            "reviewer": settings.oidc_reviewers,
        }
        for role, values in givers.items():
            if has.intersection(values):
                return role
        raise MienError(
            "forbidden",
            f"You are signed in, but your account has no role in mien: its claim "
            f"`{settings.oidc_role_claim}` names none. Ask whoever runs this server.",
        )


def texts_of(claims: Mapping[str, Any], name: str) -> list[str]:
    """A claim's text or texts. Dots lead into nested claims, unless one has that whole name."""
    value: Any = claims
    for part in [name] if name in claims else name.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return [x for x in (value if isinstance(value, list) else [value]) if isinstance(x, str) and x]


def _hash(purpose: str, verifier: str) -> str:
    return hashlib.sha256(f"{purpose} {verifier}".encode()).hexdigest()


def _failed(cause: str) -> MienError:
    return MienError("sign_in_failed", f"The sign-in failed, because {cause}. Try again.")


@contextmanager
def _explained() -> Iterator[None]:
    """Anyone can begin a sign-in, so the details go to the log alone."""
    try:
        yield
    except (AuthlibBaseError, JoseError) as error:
        log.warning("A sign-in through the provider failed: %r", str(error)[:300])
        raise _failed("the provider refused it, or its answer was not valid") from error
    except (httpx2.HTTPError, ValueError, RuntimeError) as error:
        log.warning("The provider of MIEN_OIDC_ISSUER cannot be used: %r", str(error)[:300])
        raise MienError(
            "provider_unreachable", "The sign-in provider does not answer as it should. Try later."
        ) from error
