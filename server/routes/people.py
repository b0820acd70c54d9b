"""/v1/profiles"""

import asyncio

from fastapi import APIRouter, Request
from starlette.datastructures import UploadFile

from detector.errors import MienError
from profiles.consent import begin_profile
from server.routes.access import allow, body_schema, limited, require_media_type
from server.services import Injected
from server.views import ProfileList, ProfileView

MULTIPART = "multipart/form-data"
MAX_UPLOAD_BYTES = 2 * 10**9
MAX_FILES = 50

router = APIRouter(prefix="/v1/profiles", tags=["profiles"], dependencies=[allow("key")])

_FORM = {
    "type": "object",
    "required": ["name", "consent", "files"],
    "properties": {
        "name": {"type": "string"},
        "consent": {"type": "boolean"},
        "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
    },
}


@router.post("", status_code=202, openapi_extra=body_schema(MULTIPART, _FORM))
async def create_profile(request: Request, services: Injected) -> ProfileView:
    """Starts an enrolment. Poll the profile until it is `ready` or `failed`."""
    require_media_type(request, MULTIPART)
    request = limited(request, MAX_UPLOAD_BYTES, "Send fewer or shorter videos.")
    async with request.form(max_files=MAX_FILES) as form:
        name, consent = form.get("name"), str(form.get("consent")).lower() == "true"
        profile = begin_profile(name if isinstance(name, str) else "", consent, "api")
        files = [
            (upload.filename or "The upload", upload.file)
            for upload in form.getlist("files")
            if isinstance(upload, UploadFile)
        ]
        if not files:
            raise MienError("no_files", "Attach at least one video, in the form field `files`.")
        await asyncio.to_thread(services.jobs.submit, profile, files)
    services.enrolments.wake()
    return ProfileView.of(profile)


@router.get("")
def list_profiles(services: Injected) -> ProfileList:
    return ProfileList(data=[ProfileView.of(profile) for profile in services.profiles.all()])


@router.get("/{profile_id}")
def get_profile(profile_id: str, services: Injected) -> ProfileView:
    return ProfileView.of(services.profiles.get(profile_id))


@router.delete("/{profile_id}", status_code=204)
def delete_profile(profile_id: str, services: Injected) -> None:
    """Removes the person's features and adapter. Their sessions keep their verdicts."""
    services.delete_profile(profile_id)
