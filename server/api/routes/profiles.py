"""/v1/profiles: enrolling, finding, exporting and erasing people."""

import asyncio
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from common.errors import MienError
from profiles.service import ProfileFilter
from profiles.store import require_idle
from server.api.access import Admin, Reader, Staff
from server.api.bodies import ListQuery, footage_of, footage_schema
from server.people.views import ProfileView
from server.runtime import Injected
from server.sessions.views import Listing

router = APIRouter(prefix="/v1/profiles", tags=["profiles"])


class ProfileQuery(ListQuery, ProfileFilter):
    pass


class EraseQuery(BaseModel, extra="forbid"):
    sessions: Literal["keep", "erase"] = "keep"


class TakeOutQuery(BaseModel, extra="forbid"):
    keep_clips: int | None = Field(
        default=None,
        description="If the addition's `clips` is null: how many videos the first enrolment had.",
    )


class ZipResponse(StreamingResponse):
    media_type = "application/zip"


@router.post("", status_code=202, openapi_extra=footage_schema("name", optional=("reference",)))
async def create_profile(who: Staff, request: Request, services: Injected) -> ProfileView:
    """Enrol a person from videos in which they speak.

    Read the profile until its `status` is `ready` or `failed`. The videos must hold 10 s of speech,
    and show one person.
    """
    async with footage_of(request, services) as footage:
        profile = await services.enrolments.submit(
            services.profiles.submit,
            footage.name,
            footage.files,
            footage.consent,
            who.name,
            footage.reference,
        )
    return ProfileView.of(profile)


@router.get("")
def list_profiles(
    _: Reader, query: Annotated[ProfileQuery, Query()], services: Injected
) -> Listing[ProfileView]:
    """List profiles."""
    page = services.profiles.page(query.paging(), query)
    return Listing(data=[*map(ProfileView.of, page.rows)], next_cursor=page.next_cursor)


@router.get("/{profile_id}")
def get_profile(_: Reader, profile_id: str, services: Injected) -> ProfileView:
    """Get a profile, with its strength and what would improve it."""
    return ProfileView.of(services.profiles.surveyed(profile_id))


@router.post("/{profile_id}/clips", status_code=202, openapi_extra=footage_schema())
async def add_clips(
    who: Staff, profile_id: str, request: Request, services: Injected
) -> ProfileView:
    """Add videos to a profile.

    Read the profile until `adding_clips` is false. Its `error` then says if they were refused. The
    profile stays usable meanwhile, and unchanged if they are refused.
    """
    require_idle(await asyncio.to_thread(services.profiles.get, profile_id))  # before a long upload
    async with footage_of(request, services) as footage:
        profile = await services.enrolments.submit(
            services.profiles.submit_clips, profile_id, footage.files, footage.consent, who.name
        )
    return ProfileView.of(profile)


@router.delete("/{profile_id}/additions/{addition_id}", status_code=202)
async def remove_addition(
    who: Admin,
    profile_id: str,
    addition_id: str,
    query: Annotated[TakeOutQuery, Query()],
    services: Injected,
) -> ProfileView:
    """Take added videos or an added call out of a profile.

    This deletes their measurements, and cancels the person's calls in progress. New sessions and
    calls get `profile_refitting` until `refitting` is false. Earlier verdicts and later additions
    stay, so review them. The first enrolment cannot be taken out.

    If the addition's `clips` is null, mien 0.1.0 did not record which videos came with it, and all
    such additions go together. Give `keep_clips`, or 1 if you are unsure. The videos that stay must
    hold 10 s of speech.
    """
    ended = await asyncio.to_thread(
        services.people.take_out_addition, profile_id, addition_id, query.keep_clips, who.name
    )
    view = ProfileView.of(await asyncio.to_thread(services.profiles.get, profile_id))
    services.enrolments.wake()
    await asyncio.gather(*map(services.disconnect, ended))
    return view


@router.delete("/{profile_id}/duplicates", status_code=204)
def clear_duplicates(who: Staff, profile_id: str, services: Injected) -> None:
    """Take the flag off a profile, once you have compared it with its `duplicates`."""
    services.profiles.clear_duplicates(profile_id, who.name)


@router.get("/{profile_id}/export", response_class=ZipResponse, status_code=200)
def export_profile(who: Admin, profile_id: str, services: Injected) -> ZipResponse:
    """Export all that is held on a person, as a ZIP file."""
    # It is written whole before the answer begins, so that a failure can still be an error.
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile(dir=services.settings.home))
        services.people.export(profile_id, file, who.name)
        on_failure.pop_all()
    headers = {
        "Content-Disposition": f'attachment; filename="{profile_id}.zip"',
        "Content-Length": str(file.seek(0, os.SEEK_END)),
    }
    return ZipResponse(_chunks(file), headers=headers)


@router.delete("/{profile_id}", status_code=204)
async def erase_profile(
    who: Staff, profile_id: str, query: Annotated[EraseQuery, Query()], services: Injected
) -> None:
    """Erase a person, and end their calls.

    With `sessions=erase`, their sessions go too. An agent's key may only remove a profile whose
    enrolment failed.
    """
    with_sessions = query.sessions == "erase"
    if who.role == "admin":
        ended = await asyncio.to_thread(services.people.erase, profile_id, who.name, with_sessions)
        await asyncio.gather(*map(services.disconnect, ended))
    elif with_sessions:
        raise MienError("forbidden", "This request needs an admin's key.")
    else:
        await asyncio.to_thread(services.profiles.remove_failed, profile_id, who.name)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 2**20), b"")
