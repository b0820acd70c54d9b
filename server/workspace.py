"""One installation's data and models, each opened when it is first needed."""

from collections.abc import Sequence
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from alembic.util import CommandError
from sqlalchemy.exc import SQLAlchemyError

from common.errors import MienError
from common.files import digest_of
from detector.checks.fusion import Calibration
from detector.examiner import Examiner
from detector.runners.choice import Chosen
from detector.runtime import Runner, blank_inputs
from detector.units import Array, Progress
from detector.weights.calibration_file import CalibrationFile
from detector.weights.checkpoint import Checkpoint
from detector.weights.error_rates import error_rates_of
from detector.weights.model_store import ModelStore
from profiles.consent import Origin, begin_profile
from profiles.enrolment.fit import enrol, fit_profile
from profiles.jobs import EnrolmentJobs
from profiles.names import matching, only_match
from profiles.refits import Refits
from profiles.store import ProfileStore
from profiles.tables import Profile
from server.auth.credentials import Credentials
from server.auth.keyring import Keyring
from server.people.enrolment_links import Invitations
from server.people.erasure import Eraser
from server.sessions.journal import Journal
from server.sessions.lifecycle import Lifecycle
from server.sessions.store import SessionStore
from server.sessions.traces import array_from_bytes
from server.settings import Settings, load_settings
from storage.audit import AuditLog, command_line_user, entry
from storage.database import Database, cause_of, connect
from streaming.media.file_source import MediaFile
from streaming.verdict.tally import THRESHOLDS


class Workspace:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or load_settings()
        self.calls_at_once = 1  # a server raises it before the device is opened

    @cached_property
    def weights(self) -> Checkpoint:
        """For what fits no expression, and so works whatever MIEN_FLAME is."""
        return Checkpoint.load(self.settings.checkpoint)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return self.weights.with_basis(self.settings.flame)

    @cached_property
    def calibration_file(self) -> CalibrationFile:
        return CalibrationFile.load(self.settings.calibration)

    def own_calibration(self) -> Calibration:
        """The calibration to score with. Refuses one that was made for another checkpoint."""
        file = self.calibration_file
        if file.checkpoint != self.weights.id:
            raise MienError(
                "wrong_calibration",
                f"{self.settings.calibration} is the calibration of checkpoint {file.checkpoint}, "
                f"but {self.settings.checkpoint} is checkpoint {self.weights.id}, so its verdicts "
                "would be wrong. Make a calibration with `mien evaluate --refit FILE`, and set "
                "MIEN_CALIBRATION to that file. Or unset MIEN_CHECKPOINT and MIEN_CALIBRATION to "
                "use the shipped pair.",
            )
        return file.calibration

    @cached_property
    def models(self) -> ModelStore:
        return ModelStore(self.settings.models, self.weights)

    @cached_property
    def device(self) -> Chosen:
        return self.models.open(self.settings.device, self.calls_at_once)

    @property
    def runner(self) -> Runner:
        return self.device.runner

    @cached_property
    def keyring(self) -> Keyring:
        return Keyring(self.settings)

    def proven_keyring(self) -> Keyring:
        """For what must never come from a secret that was made up just now."""
        if not self.settings.has_secret:
            raise MienError(
                "no_secret",
                f"There is no {self.settings.secret_file}. Use the server's MIEN_HOME and "
                "MIEN_SECRET_KEY, or start it once. To verify a report elsewhere, give --key.",
            )
        _ = self.database  # which refuses a wrong one
        return self.keyring

    @cached_property
    def database(self) -> Database:
        try:
            return connect(self.settings.prepare_database_url(), self.keyring.database_key)
        except (SQLAlchemyError, CommandError, ImportError, ValueError) as error:
            raise MienError(
                "no_database",
                f"The database cannot be opened ({cause_of(error)}). "
                "Check MIEN_HOME and MIEN_DATABASE_URL, and that this version of mien made it.",
            ) from error

    @cached_property
    def profiles(self) -> ProfileStore:
        return ProfileStore(self.database)

    @cached_property
    def jobs(self) -> EnrolmentJobs:
        return EnrolmentJobs(self.database, self.settings.uploads, entry)

    @cached_property
    def refits(self) -> Refits:
        return Refits(self.database, self.weights.id)

    @cached_property
    def credentials(self) -> Credentials:
        return Credentials(self.database, self.settings.api_key)

    @cached_property
    def invitations(self) -> Invitations:
        return Invitations(self.database, self.jobs, self.credentials)

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.database)

    @cached_property
    def sessions(self) -> SessionStore:
        return SessionStore(self.journal)

    @cached_property
    def lifecycle(self) -> Lifecycle:
        return Lifecycle(self.journal, lambda: self.model_facts)

    @cached_property
    def audit(self) -> AuditLog:
        return AuditLog(self.database)

    @cached_property
    def eraser(self) -> Eraser:
        return Eraser(self.database, self.lifecycle, self.jobs)

    @cached_property
    def model_facts(self) -> dict[str, Any]:
        """What a report says of whatever judged the call."""
        rates = error_rates_of(self.settings.calibration)
        # They were measured with the checkpoint that the calibration was fitted to.
        do_hold = rates and self.calibration_file.checkpoint == self.weights.id
        return {
            "version": metadata.version("mien"),
            "checkpoint": self.weights.id,
            "calibration": digest_of(self.settings.calibration)[:16],
            "thresholds": THRESHOLDS,
            "checks_off": sorted(self.settings.checks_off),
            "error_rates": rates.model_dump() if rates and do_hold else None,
        }

    def warm_up(self) -> None:
        """Fetches what is missing and runs each network once, so that no call waits for it."""
        # A bad one of these must stop the start, and not each call.
        _ = self.checkpoint, self.own_calibration(), self.model_facts, self.database
        for network, inputs in blank_inputs(self.checkpoint.sizes, batch=1).items():
            self.runner.run(network, **inputs)

    def examiner(self, profile_id: str) -> Examiner:
        reference = self.profiles.reference(profile_id, self.checkpoint)
        calibration = self.own_calibration()
        if reference is None:
            raise self.refits.ask(profile_id)
        off = self.settings.checks_off
        return Examiner(self.runner, self.checkpoint, calibration, reference, off)

    def examiner_for(self, session_id: str) -> Examiner:
        session = self.sessions.get(session_id)
        if not session.is_first_contact:
            return self.examiner(session.profile_id or "")
        portrait = array_from_bytes(session.portrait) if session.portrait else None
        return self.first_contact(portrait)

    def first_contact(self, portrait: Array | None = None) -> Examiner:
        off = self.settings.checks_off
        return Examiner(self.runner, self.checkpoint, self.own_calibration(), None, off, portrait)

    def find_profile(self, name_or_id: str) -> Profile:
        return only_match(name_or_id, self.profiles.all())

    def refit(self, profile: Profile, progress: Progress) -> bool:
        """Fits it to our checkpoint in this process. False if there was no need."""
        if not self.refits.is_needed(profile.id):
            return False
        clips, device = self.profiles.clips(profile.id), self.settings.device
        fitted = fit_profile(clips, self.runner, self.checkpoint, device, progress)
        self.refits.finish(profile, fitted)
        return True

    def enrol(self, name: str, paths: Sequence[Path], consent: bool, progress: Progress) -> Profile:
        """Enrols in this process. Nothing is stored unless all of it works."""
        profile = begin_profile(name, consent, Origin(method="cli", vouched_by=command_line_user()))
        if matching(profile.name, self.profiles.all()):
            raise MienError(
                "name_taken",
                f"There is a profile {profile.name!r} already. Choose another name, or remove it "
                "with `mien profiles delete`.",
            )
        files = [MediaFile(path) for path in paths]
        _ = self.checkpoint  # a wrong basis is the first thing to put right
        enrolment = enrol(files, self.first_contact(), self.settings.device, progress)
        made = entry(command_line_user(), "profile.create", profile.id)
        self.profiles.add(profile, enrolment, made)
        return profile
