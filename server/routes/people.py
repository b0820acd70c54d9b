"""/v1/profiles"""

import asyncio
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from profiles.consent import Origin, begin_profile, require_consent
from profiles.tables import Status
from server.export import write_export
from server.profile_views import ProfileView
from server.routes.access import Admin, Staff
from server.routes.bodies import ListQuery, footage_of, footage_schema
from server.services import Injected, Stored
from server.views import Listing

router = APIRouter(prefix="/v1/profiles", tags=["profiles"])


class ProfileQuery(ListQuery):
    name: str | None = None
    status: Status | None = None


class ZipResponse(StreamingResponse):
    media_type = "application/zip"


@router.post("", status_code=202, openapi_extra=footage_schema("name"))
async def create_profile(who: Staff, request: Request, services: Injected) -> ProfileView:
    """Starts an enrolment. Poll the profile until it is `ready` or `failed`."""
    stored, origin = services.workspace, Origin(method="upload", vouched_by=who.name)
    async with footage_of(request, services) as footage:
        profile = begin_profile(footage.name, footage.consent, origin)
        await services.enrolments.submit(stored.jobs.submit, profile, footage.files)
    await asyncio.to_thread(stored.audit.note, who.name, "profile.create", profile.id)
    return ProfileView.of(profile)


@router.get("")
def list_profiles(
    _: Staff, query: Annotated[ProfileQuery, Query()], stored: Stored
) -> Listing[ProfileView]:
    page = stored.profiles.page(query.paging(), query.name, query.status)
    return Listing(data=[*map(ProfileView.of, page.rows)], next_cursor=page.next_cursor)


@router.get("/{profile_id}")
def get_profile(_: Staff, profile_id: str, stored: Stored) -> ProfileView:
    return ProfileView.of(stored.profiles.get(profile_id))


@router.post("/{profile_id}/clips", status_code=202, openapi_extra=footage_schema())
async def add_clips(
    who: Staff, profile_id: str, request: Request, services: Injected
) -> ProfileView:
    """Poll the profile until `adding_clips` is false. `error` then says if they were refused."""
    stored, origin = services.workspace, Origin(method="upload", vouched_by=who.name)
    await asyncio.to_thread(stored.profiles.get, profile_id)  # before a long upload
    async with footage_of(request, services) as footage:
        require_consent(footage.consent, origin)
        profile = await services.enrolments.submit(
            stored.jobs.submit_more, profile_id, footage.files, origin
        )
    await asyncio.to_thread(stored.audit.note, who.name, "profile.add_clips", profile_id)
    return ProfileView.of(profile)


@router.get("/{profile_id}/export", response_class=ZipResponse, status_code=200)
def export_profile(who: Admin, profile_id: str, stored: Stored) -> ZipResponse:
    """All that is held on the person."""

    def chunks() -> Iterator[bytes]:
        with tempfile.TemporaryFile(dir=stored.settings.home) as file:  # it never has a name
            write_export(stored, profile_id, file)
            file.seek(0)
            yield from iter(partial(file.read, 2**20), b"")

    profile = stored.profiles.get(profile_id)
    stored.audit.note(who.name, "profile.export", profile.id)
    disposition = f'attachment; filename="{profile.id}.zip"'
    return ZipResponse(chunks(), headers={"Content-Disposition": disposition})


@router.delete("/{profile_id}", status_code=204)
async def erase_profile(who: Admin, profile_id: str, services: Injected) -> None:
    """Erases all that is biometric, and ends the person's calls. Sessions keep their verdicts."""
    ended = await asyncio.to_thread(services.workspace.eraser.erase_profile, profile_id, who.name)
    await asyncio.gather(*map(services.disconnect, ended))
