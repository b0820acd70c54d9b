"""The composition root: builds the services that the commands and the routes share."""

from functools import partial

from alembic.util import CommandError
from sqlalchemy.exc import SQLAlchemyError

from common.errors import MienError
from detector.models import Models
from profiles.duplicates import Duplicates
from profiles.jobs import EnrolmentJobs
from profiles.service import ProfileService
from profiles.uploads import UploadFolder
from server.auth import rotation
from server.auth.credentials import Credentials
from server.auth.keyring import Keyring
from server.evidence.service import EvidenceService
from server.languages.catalogues import Languages
from server.people.enrolment_links import Invitations
from server.people.service import PeopleService
from server.reports.report import Reports
from server.sessions.duplicates import EarlierRecords
from server.sessions.journal import Announce, Journal
from server.sessions.lifecycle import Lifecycle
from server.sessions.recordings.jobs import RecordingJobs
from server.sessions.service import SessionService
from server.settings import Settings, load_settings, open_models
from storage.audit import AuditLog
from storage.backup import Backups
from storage.database import Database, cause_of, connect, is_shared
from storage.evidence import Parts


class Services:
    """The services of one installation. Building them opens the database, but no model."""

    def __init__(
        self,
        settings: Settings | None = None,
        models: Models | None = None,
        announce: Announce = lambda _session_id, _events: None,
    ) -> None:
        self.settings = settings = settings or load_settings()
        self.models = models = models or open_models(settings)
        self.keyring = Keyring(settings)
        self.database = database = open_database(settings, self.keyring)
        self.audit = AuditLog(database)
        self.credentials = Credentials(database, settings.api_key)

        self.languages = Languages(settings.languages, settings.consent_addition)
        duplicates = Duplicates(database, models, settings.find_duplicates)
        self.jobs = EnrolmentJobs(database, UploadFolder(settings.uploads), duplicates)
        self.profiles = ProfileService(database, models, self.jobs)
        self.invitations = Invitations(database, self.jobs, self.credentials)

        is_common = settings.evidence_url is not None or not is_shared(database)
        self.evidence = EvidenceService(database, Parts(settings.evidence_address), is_common)
        self.journal = Journal(database, announce)
        recordings = UploadFolder(settings.uploaded_recordings)
        self.lifecycle = Lifecycle(self.journal, models, recordings)
        self.sessions = SessionService(
            self.journal,
            self.profiles,
            self.jobs,
            models,
            recordings,
            self.evidence,
            self.languages,
        )
        self.recordings = RecordingJobs(self.journal, self.lifecycle, self.profiles, recordings)
        self.earlier_records = EarlierRecords(self.journal, models, duplicates)
        self.reports = Reports(database, self.keyring.signing_key)
        self.people = PeopleService(
            database, self.profiles, self.jobs, self.lifecycle, self.evidence
        )

    def close(self) -> None:
        """Closes the database's idle connections."""
        self.database.kw["bind"].dispose()


def open_backups(settings: Settings) -> Backups:
    """Apart from `Services`, because a restore must check its file before it makes a database."""
    keyring = Keyring(settings)
    return Backups(
        partial(open_database, settings, keyring),
        keyring.database_key,
        Parts(settings.evidence_address),
    )


def rotate_secret(settings: Settings, actor: str) -> rotation.Rotation:
    """Here, because it reaches only the tables that are imported, and this module has them all."""
    return rotation.rotate(settings, actor)


def open_database(settings: Settings, keyring: Keyring) -> Database:
    settings.prepare_home()
    if not settings.database_url:
        settings.database_file.touch(mode=0o600)
    try:
        return connect(settings.database_address, keyring.database_key)
    except (SQLAlchemyError, CommandError, ImportError, ValueError) as error:
        raise MienError(
            "no_database",
            f"The database cannot be opened ({cause_of(error)}). "
            "Check MIEN_HOME and MIEN_DATABASE_URL, and that this version of mien made it.",
        ) from error
