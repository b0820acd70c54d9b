"""What /openapi.json says beyond the routes: its introduction, the roles, webhooks and errors.

A route describes itself. Its function's name is its `operationId`, the first line of its docstring
is its summary, and its `allow(…)` names the roles that may call it.
"""

from importlib import metadata
from typing import Annotated, Any, Literal

from fastapi import APIRouter, FastAPI, Header, Response
from pydantic import BaseModel, Field, create_model
from starlette.types import Lifespan

from profiles.duplicates import Duplicate
from profiles.tables import Status
from server.api.errors import CODES, ErrorBody
from server.api.origin import ORIGIN_CHECK, ORIGIN_CHECK_OPERATION
from server.sessions.events import Timestamp, absent_from_old_records
from server.sessions.views import DUPLICATES, EVIDENCE_LOST, SOURCE, Decision
from server.tables import Liveness, MediaSource, State
from streaming.events import Verdict
from streaming.verdict.result import NextStep

INTRODUCTION = """\
mien tells whether the person on a live video call is the one who enrolled. Enrol the person once,
which makes a profile. For each check, create a session and send its `caller_url` to the caller.
Follow its events or wait for a webhook, complete it, and read its signed report.

A list comes in pages, newest first unless it says otherwise. A list's parameter that is empty,
unknown or given twice is refused. `created_after` and `created_before` take a time with its zone,
or a date such as `2027-01-03`, which means the start of that day in UTC.
"""
ROLES = """\
Send a key or a token as `Authorization: Bearer`. Each operation names the roles that may call it.

`admin`, `agent`, `reviewer` and `monitor` are keys, from `mien keys create NAME --role ROLE`.
"Staff" means `admin` or `agent`.

`session_agent`, `viewer` and `caller` are a session's `agent_token`, `viewer_token` and
`caller_token`. They serve only that session.

`invitee` is an enrolment link's token, and `sign_in` is the code in a one-time sign-in link.
"""
TAGS = {
    "profiles": "A profile holds the measurements of one enrolled person.",
    "enrolment links": "With such a link, a person enrols themselves once.",
    "sessions": "A session is one identity check, from its link to its report.",
    "events": "What happens in a session, second by second.",
    "media": "The call itself, by WHIP (RFC 9725) and WHEP, without trickle ICE or restarts.",
    "review": "Counts by day, and whole lists as spreadsheets.",
    "administration": "Signing in, the audit log and the key that signs reports.",
    "health": "For a load balancer and for Prometheus.",
    "webhooks": "mien posts these to `MIEN_WEBHOOK_URL`, by Standard Webhooks, under the secret "
    "that `mien webhooks secret` prints. Each arrives at least once, in no promised order.",
}
# For a parameter of this name that has no description of its own.
PARAMETERS = {
    "limit": "The size of a page.",
    "cursor": "The `next_cursor` of the page before.",
    "search": "Part of a name, ignoring case and accents, or a whole id or reference.",
    "reference": "Your own id for it, whole.",
    "actor": "The whole name of the key or link that acted.",
    "name": "A whole name, or an id.",
    "subject": "The id of what was acted on.",
    "peer_id": "The end of the answer's `Location`.",
}
ICE_SERVERS_HEADER = {
    "Link": {
        "description": 'The operator\'s TURN servers, if any, each with `rel="ice-server"`. '
        "Their credentials open a relay for 5 minutes, and an open relay outlasts them.",
        "schema": {"type": "string"},
    }
}
SDP_ANSWER = {
    "description": "The SDP answer.",
    "headers": {
        "Location": {"description": "`DELETE` this path when done.", "schema": {"type": "string"}},
        **ICE_SERVERS_HEADER,
    },
}


class SessionWebhookData(BaseModel):
    """The session, as it was when the message was made."""

    model_config = absent_from_old_records(
        "liveness", "source", "evidence_lost", "duplicates", "error_code", "decisions"
    )

    id: str
    reference: str | None
    metadata: dict[str, str]
    state: State
    verdict: Verdict | None = Field(description="Null until the session is suspect or completed.")
    next_step: NextStep | None
    liveness: Liveness | None = Field(description="As in the session.")
    source: MediaSource = Field(description=SOURCE)
    evidence_lost: bool = Field(description=EVIDENCE_LOST)
    duplicates: list[Duplicate] = Field(description=DUPLICATES)
    error_code: str | None = Field(description="The code in the `error` of its recording.")
    decision: Decision | None = Field(description="The latest.")
    decisions: list[Decision] = Field(description="All of them, oldest first.")


class ProfileWebhookData(BaseModel):
    """The profile, as it was when the message was made."""

    model_config = absent_from_old_records("reference", "duplicates")

    id: str
    reference: str | None = Field(description="Your own id for the person.")
    status: Status
    duplicates: list[Duplicate] = Field(description=DUPLICATES)
    error_code: str | None = Field(description="The code in the profile's `error`.")


class WebhookHeaders(BaseModel):
    webhook_id: str = Field(description="The same in every repeat of one message.")
    webhook_timestamp: int = Field(description="When this try was sent, in seconds since 1970.")
    webhook_signature: str = Field(
        description="`v1,` and then, in base64, the HMAC-SHA256 of `id.timestamp.body`."
    )


WEBHOOKS = {
    "session.live": "The first media of a session has arrived.",
    "session.suspect": "A call or a recording has become suspect. A call may still be going on.",
    "session.completed": "A session has ended with its final verdict.",
    "session.expired": "Nobody called before a session expired.",
    "session.cancelled": "A session has ended without a verdict.",
    "session.recording_failed": "A recording could not be scored. The session stays open.",
    "session.decided": "A person has made a decision about a session.",
    "profile.ready": "An enrolment has succeeded.",
    "profile.failed": "An enrolment has failed.",
    "profile.clips_added": "Videos or a call were added to a profile.",
    "profile.clips_refused": "Videos or a call were refused, and the profile is unchanged.",
    "profile.clips_removed": "An addition was taken out of a profile.",
    "profile.suspended": "The first contact that made a profile was rejected.",
    "profile.reinstated": "Staff approved that first contact, so the profile is ready again.",
}


class DescribedApp(FastAPI):
    """A FastAPI application that publishes the whole description of mien's API."""

    def __init__(self, lifespan: Lifespan[Any]) -> None:
        refusal = {"model": ErrorBody, "description": "The request failed."}
        super().__init__(
            title="mien",
            version=metadata.version("mien"),
            description=INTRODUCTION,
            openapi_tags=[{"name": name, "description": text} for name, text in TAGS.items()],
            webhooks=_webhooks(),
            responses={"4XX": refusal, "5XX": refusal},
            generate_unique_id_function=lambda route: route.name,
            docs_url=None,  # FastAPI's own pages load from a CDN
            redoc_url=None,
            lifespan=lifespan,
        )

    def openapi(self) -> dict[str, Any]:
        cached = self.openapi_schema
        schema = super().openapi()
        if schema is not cached:
            _complete(schema)
        return schema


def _webhooks() -> APIRouter:
    """Routes that only describe what a receiver gets. Nothing serves them."""
    router = APIRouter(tags=["webhooks"], default_response_class=Response)
    for kind, summary in WEBHOOKS.items():
        name = kind.replace(".", "_")
        body = create_model(
            f"{name.title().replace('_', '')}Webhook",
            type=(Literal[kind], ...),  # type: ignore[arg-type]
            timestamp=(Timestamp, Field(description="When it happened.")),
            data=(SessionWebhookData if kind.startswith("session.") else ProfileWebhookData, ...),
        )

        def receive(message: body, headers: Annotated[WebhookHeaders, Header()]) -> None: ...  # type: ignore[valid-type]

        router.post(kind, name=name, operation_id=name, description=summary)(receive)
    return router


def _complete(schema: dict[str, Any]) -> None:
    """Adds to FastAPI's schema what FastAPI cannot derive."""
    for path in (*schema["paths"].values(), *schema["webhooks"].values()):
        for operation in path.values():
            _complete_operation(operation)
    for webhook in schema["webhooks"].values():
        webhook["post"]["responses"] = {
            "2XX": {"description": "Delivered, if this comes within 15 s."},
            "default": {"description": "mien tries nine more times, over three to four days."},
        }
    schema["paths"][ORIGIN_CHECK] = {"get": ORIGIN_CHECK_OPERATION}
    schema["components"]["securitySchemes"]["HTTPBearer"]["description"] = ROLES
    schemas = schema["components"]["schemas"]
    for name in ("HTTPValidationError", "ValidationError"):  # FastAPI assumes them of a receiver
        del schemas[name]
    for name, in_an_answer in (("ErrorDetail", True), ("EnrolmentError", False)):
        schemas[name]["properties"]["code"]["x-codes"] = [
            {"code": code, **entry._asdict()}
            for code, entry in CODES.items()
            if bool(entry.status) == in_an_answer
        ]


def _complete_operation(operation: dict[str, Any]) -> None:
    summary, _, description = operation.pop("description", "").partition("\n")
    operation["summary"] = summary.removesuffix(".")
    if description:
        operation["description"] = description.strip()
    for parameter in operation.get("parameters", ()):
        if parameter["name"] in PARAMETERS:
            parameter.setdefault("description", PARAMETERS[parameter["name"]])
    # One requirement for each role. In a single one, all of them would be needed at once.
    operation["security"] = [
        {scheme: [role]}
        for requirement in operation.get("security", ())
        for scheme, roles in requirement.items()
        for role in roles
    ]
