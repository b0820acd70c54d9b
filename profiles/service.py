"""What the commands and the routes do with profiles.

Erasing and exporting a person also reach their sessions, so those are in `server.people`.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from sqlalchemy import exists, or_, select
from sqlalchemy.orm import undefer

from common.errors import MienError
from detector.examiner import Examiner
from detector.features import FEATURES_VERSION, OLDEST_READABLE_FEATURES, Features
from detector.models import Models
from detector.reference import Reference
from detector.units import Progress
from profiles import store
from profiles.consent import Origin, begin_profile, require_consent
from profiles.enrolment.worker import make_enrolment
from profiles.jobs import EnrolmentJobs
from profiles.names import matching, only_match, tidy
from profiles.refits import Refits
from profiles.strength import Survey
from profiles.tables import Clip, Fit, Profile, Status
from profiles.uploads import Uploads
from storage import audit
from storage.database import Database, locked
from storage.paging import DateFilter, Page, Paging, is_named

_LACKS_SURVEY = (
    Profile.survey.is_(None)
    & Profile.reference.is_not(None)
    & ~exists().where(
        Clip.profile_id == Profile.id,
        ~Clip.features_version.between(OLDEST_READABLE_FEATURES, FEATURES_VERSION),
    )
)


class ProfileFilter(DateFilter):
    name: str | None = None
    reference: str | None = None
    search: str | None = None
    status: Status | None = None
    has_duplicates: bool | None = None


class ProfileService:
    """Finds, enrols and refits profiles. It opens the models only for what needs them.

    Every enrolment takes the same steps: `begin_profile`, `store.add`, `make_enrolment` and
    `store.finish`. A job is stored first and measured by a child process. `enrol` measures first.
    """

    def __init__(self, database: Database, models: Models, jobs: EnrolmentJobs) -> None:
        self._database = database
        self._models = models
        self._jobs = jobs
        self.duplicates = jobs.duplicates

    @cached_property
    def refits(self) -> Refits:
        return Refits(self._database, self._models.weights.id)

    def get(self, profile_id: str) -> Profile:
        with self._database() as db:
            return store.found(db.get(Profile, profile_id), profile_id)

    def surveyed(self, profile_id: str) -> Profile:
        """The profile with its survey, which an upgrade or a refit may have left to be made."""
        query = select(Profile.reference).where(Profile.id == profile_id, _LACKS_SURVEY)
        with self._database() as db:
            reference = db.scalar(query)
        if not reference:
            return self.get(profile_id)
        clips = self.clips(profile_id)
        with self._database.begin() as db:
            profile = store.lock_profile(db, profile_id)
            if profile.reference == reference:  # or else it has changed meanwhile
                profile.survey = Survey.of(clips, Reference.from_bytes(reference)).model_dump()
        return profile

    def survey_next(self) -> bool:
        """Surveys one profile that lacks it. False if none does."""
        with self._database() as db:
            profile_id = db.scalar(select(Profile.id).where(_LACKS_SURVEY).limit(1))
        return bool(profile_id and self.surveyed(profile_id))

    def find(self, name_or_id: str) -> Profile:
        return only_match(name_or_id, self.all())

    def all(self) -> list[Profile]:
        with self._database() as db:
            return list(db.scalars(select(Profile).order_by(Profile.created_at.desc())))

    def page(self, paging: Paging, only: ProfileFilter) -> Page[Profile]:
        conditions = only.conditions(Profile)
        if only.name is not None:
            conditions.append(or_(Profile.name == tidy(only.name), Profile.id == only.name))
        if only.has_duplicates is not None:
            conditions.append(Profile.duplicates.is_not(None) == only.has_duplicates)
        if only.search is not None:
            with self._database() as db:
                conditions.append(is_named(db, Profile, only.search))
        equal = {"status": only.status, "case_reference": only.reference}
        return paging.of(self._database, Profile, *conditions, **equal)

    def packed_clips(self, profile_id: str) -> Sequence[bytes]:
        """The stored features of each clip. Refuses those of a version that cannot be read."""
        query = select(Clip.features).filter_by(profile_id=profile_id).order_by(Clip.position)
        with self._database() as db:
            store.require_readable(db, profile_id)
            return db.scalars(query).all()

    def clips(self, profile_id: str) -> list[Features]:
        return [Features.from_bytes(content) for content in self.packed_clips(profile_id)]

    def reference(self, profile_id: str, checkpoint_id: str) -> Reference | None:
        """What a call is compared with. None while the profile waits for a refit."""
        query = select(Profile).filter_by(id=profile_id).options(undefer(Profile.reference))
        with self._database() as db:
            profile = store.found(db.scalar(query), profile_id)
            store.require_ready(profile)
            store.require_readable(db, profile_id)
            is_last = profile.checkpoint == checkpoint_id
            fit = profile if is_last else db.get(Fit, (profile_id, checkpoint_id))
            return Reference.from_bytes(fit.reference) if fit and fit.reference else None

    def usable_reference(self, profile_id: str) -> Reference:
        """The reference for our checkpoint. If there is none yet, asks for a refit and refuses."""
        if reference := self.reference(profile_id, self._models.checkpoint.id):
            return reference
        raise self.refits.ask(profile_id)

    def examiner(self, profile_id: str) -> Examiner:
        """The checks for this person's calls."""
        return self._models.examiner(self.usable_reference(profile_id))

    def submit(
        self, name: str, files: Uploads, consent: bool, actor: str, reference: str | None = None
    ) -> Profile:
        """Queues an enrolment."""
        profile = begin_profile(name, consent, Origin(method="upload", vouched_by=actor), reference)
        self._jobs.submit(profile, files)
        return profile

    def submit_clips(self, profile_id: str, files: Uploads, consent: bool, actor: str) -> Profile:
        """Queues more videos for a profile."""
        origin = Origin(method="upload", vouched_by=actor)
        require_consent(consent, origin)
        return self._jobs.submit_more(profile_id, files, origin)

    def enrol(
        self,
        name: str,
        paths: Sequence[Path],
        consent: bool,
        actor: str,
        progress: Progress,
        reference: str | None = None,
    ) -> Profile:
        """Enrols at once, in this process. Nothing is stored unless all of it works."""
        profile = begin_profile(name, consent, Origin(method="cli", vouched_by=actor), reference)
        if matching(profile.name, self.all()):
            raise MienError(
                "name_taken",
                f"There is a profile {profile.name!r} already. Choose another name, or remove it "
                "with `mien profiles delete`.",
            )
        enrolment = make_enrolment(self._models, [(x, None) for x in paths], [], progress)
        with self._database.begin() as db:
            store.add(db, profile)
            store.finish(db, profile, enrolment, self.duplicates)
        return profile

    def refit(self, profile: Profile, progress: Progress) -> bool:
        """Fits a profile to our checkpoint at once, in this process. False if there was no need."""
        if not self.refits.is_needed(profile.id):
            return False
        clips = self.clips(profile.id)
        self.refits.finish(profile, make_enrolment(self._models, None, clips, progress))
        return True

    def clear_duplicates(self, profile_id: str, actor: str) -> None:
        with self._database.begin() as db:
            store.lock_profile(db, profile_id).duplicates = None
            audit.record(db, actor, "profile.clear_duplicates", profile_id)

    def remove_failed(self, profile_id: str, actor: str) -> None:
        """Deletes a profile whose enrolment failed, as an agent may. No session is touched."""
        with self._database.begin() as db:
            profile = locked(db, Profile, profile_id)
            if profile is None or profile.status != "failed":
                raise MienError(
                    "forbidden",
                    "An agent can remove only a profile whose enrolment failed. To erase a person, "
                    "this request needs an admin's key.",
                )
            db.delete(profile)
            audit.record(db, actor, "profile.remove_failed", profile_id)
