"""Reads requests' bodies, under a cap and after `allow`. FastAPI would read them before it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError, field_validator
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartParser
from starlette.types import Message

from common.errors import MienError
from profiles.uploads import UploadFolder, Uploads
from server.api.quotas import MAX_UPLOADS, OUTSIDERS, quotas_of
from server.languages.catalogues import TAG
from server.runtime import Runtime
from storage.paging import CURSOR_PATTERN, Paging

MULTIPART = "multipart/form-data"
MAX_JSON_BYTES = 65_536
MAX_UPLOAD_BYTES = 2 * 10**9
MAX_FILES = 50
MAX_FIELD_BYTES = 4096
UPLOADS_BY_ONE_LINK = 2  # the first may have stalled
STALL_SECONDS = 60
SLOWEST_BYTES_A_SECOND = 4000

MultiPartParser.spool_max_size = 2**16  # of each file, in memory

Model = TypeVar("Model", bound=BaseModel)


def require_media_type(request: Request, *wanted: str) -> None:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() not in wanted:
        raise MienError("unsupported_media_type", f"Send this request as {' or '.join(wanted)}.")


def limited(
    request: Request, max_bytes: int, remedy: str, check: Callable[[], None] = lambda: None
) -> Request:
    """The request with a cap on its body, which holds whether or not a length is declared.

    A body can be held back for long, so the credential is checked again at its end.
    `check` runs after each piece.
    """
    too_large = MienError("too_large", f"The request is over {max_bytes:,} bytes. {remedy}")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0
    patience = float(STALL_SECONDS)

    async def receive() -> Message:
        nonlocal received, patience
        began = time.monotonic()
        try:
            message = await asyncio.wait_for(request.receive(), max(patience, 0))
        except TimeoutError as error:
            raise MienError(
                "request_timeout", "The request stalled. Send it again, on a better connection."
            ) from error
        size = len(message.get("body", b""))
        # Waiting uses patience up and data earns it back, so a trickle cannot last for ever.
        earned = size / SLOWEST_BYTES_A_SECOND - (time.monotonic() - began)
        received += size
        patience = min(patience + earned, STALL_SECONDS)
        if received > max_bytes:
            raise too_large
        check()
        if not message.get("more_body") and hasattr(request.state, "who"):  # a sign-in has none
            await asyncio.to_thread(request.state.authorise)
        return message

    return Request(request.scope, receive)


def json_body(model: type[Model]) -> Any:
    """A dependency. List it after the credential, which is then checked first."""

    async def read(request: Request) -> Model:
        body = await limited(request, MAX_JSON_BYTES, "Send only the documented fields.").body()
        try:
            return model.model_validate_json(body)
        except ValidationError as error:
            faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
            raise RequestValidationError(faults) from error

    return Depends(read)


@dataclass(frozen=True)
class Footage:
    name: str
    reference: str
    consent: bool
    files: Uploads


def upload_slot(request: Request) -> AbstractContextManager[None]:
    """Counts against the limit on uploads, while a large body is read and dealt with."""
    who = request.state.who
    share = UPLOADS_BY_ONE_LINK if who.role in OUTSIDERS else MAX_UPLOADS // 2
    return quotas_of(request).uploads.take(who.digest, share)


@asynccontextmanager
async def footage_of(
    request: Request,
    services: Runtime,
    folder: UploadFolder | None = None,
    max_files: int = MAX_FILES,
) -> AsyncIterator[Footage]:
    """Reads a form with videos, if there is room for them in `folder`, or among the enrolments."""
    require_media_type(request, MULTIPART)
    if services.calls.is_draining:
        raise MienError("server_full", "The server is stopping. Try again in a few seconds.")
    folder = folder or services.jobs.uploads
    capped = limited(
        request, MAX_UPLOAD_BYTES, "Send fewer or shorter videos.", lambda: folder.require_disk(0)
    )
    with upload_slot(request):
        await asyncio.to_thread(folder.require_room, int(request.headers.get("content-length", 0)))
        async with capped.form(
            max_files=max_files, max_fields=8, max_part_size=MAX_FIELD_BYTES
        ) as form:
            texts = {name: value for name, value in form.items() if isinstance(value, str)}
            consent = str(form.get("consent")).lower() == "true"
            uploads = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
            if not uploads:
                raise MienError("no_files", "Attach at least one video, in the form field `files`.")
            folder.require_disk(sum(upload.size or 0 for upload in uploads))  # for their copies
            files = [(upload.filename or "The upload", upload.file) for upload in uploads]
            yield Footage(texts.get("name", ""), texts.get("reference", ""), consent, files)


ShownLanguage = Annotated[
    str | None, Query(pattern=TAG, description="The language in which the consent is shown.")
]


class StrictQuery(BaseModel, extra="forbid"):
    """A filter that is misspelt or empty must not list everything."""

    @field_validator("*", mode="before")
    @classmethod
    def _not_empty(cls, value: object) -> object:
        if isinstance(value, str) and not value.strip():
            raise ValueError("is empty. Give it a value, or leave it out")
        return value


class ListQuery(StrictQuery):
    limit: int = Field(default=50, ge=1, le=200)
    cursor: str | None = Field(default=None, pattern=CURSOR_PATTERN)

    def paging(self) -> Paging:
        return Paging(self.limit, self.cursor)


def body_schema(schema: dict[str, Any], *media_types: str) -> dict[str, Any]:
    """Describes, for OpenAPI, a body that a route reads itself."""
    content = {media_type: {"schema": schema} for media_type in media_types}
    return {"requestBody": {"required": True, "content": content}}


def json_schema(model: type[BaseModel]) -> dict[str, Any]:
    return body_schema(model.model_json_schema(), "application/json")


def footage_schema(*texts: str, optional: tuple[str, ...] = ()) -> dict[str, Any]:
    fields = {
        **{name: {"type": "string"} for name in (*texts, *optional)},
        "consent": {"type": "boolean"},
        "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
    }
    required = [name for name in fields if name not in optional]
    return body_schema({"type": "object", "required": required, "properties": fields}, MULTIPART)
