"""`mien secret rotate`."""

import json
import os
import signal
from datetime import timedelta
from multiprocessing import get_context

import pytest
from sqlalchemy import LargeBinary, select, type_coerce

from server.auth import keyring, rotation
from server.services import Services
from server.settings import load_settings
from storage import rekeying
from storage.database import Table
from storage.encryption import Sealed
from tests.support import DESK, Mien, refused_with

NEW = "a new secret, long enough to be taken"


def contents(services, raw=False):
    """Every sealed value, by its column."""
    with services.database() as db:
        return {
            str(x): list(
                db.scalars(select(type_coerce(x, LargeBinary) if raw else x).order_by(*key))
            )
            for table in Table.metadata.sorted_tables
            if (key := table.primary_key)
            for x in table.columns
            if isinstance(x.type, Sealed)
        }


@pytest.fixture
def session_id(services, new_session, record_call):
    made = new_session(metadata={"note": "ü"})
    record_call(made)
    services.lifecycle.end(made, "completed")
    record_call(new_session(None))
    services.invitations.create("Ben", DESK, timedelta(1))
    return made


def test_all_opens_afterwards_and_an_old_report_verifies(mien, services, session_id, tmp_path):
    report = tmp_path / "report.json"
    report.write_text(services.reports.issue(session_id, "a test").model_dump_json())
    mien.run("backup", tmp_path / "backup", expect=0)
    before = contents(services)
    sealed = [x for values in contents(services, raw=True).values() for x in values if x]
    old_key = services.reports.public_keys().public_key

    assert "Stop every server" in mien.run("secret", "rotate", expect=2).stderr
    assert [x.name for x in mien.home.glob("*secret*.key*")] == ["secret.key"]
    services.close()
    assert "Encrypted" in mien.run("secret", "rotate", expect=0).stdout

    stored = b"".join(file.read_bytes() for file in mien.home.glob("mien.db*"))
    assert not [value for value in sealed if value[:16] in stored]
    after = Services(services.settings, services.models)
    assert contents(after) == before
    keys = after.reports.public_keys()
    assert [x.public_key for x in keys.retired] == [old_key] != [keys.public_key]
    assert "was retired at" in mien.run("report", "verify", report, expect=0).stdout
    mien.run("report", "verify", report, "--key", keys.public_key, expect=2)
    changed = json.loads(report.read_text())
    changed["report"]["verdict"] = "suspect"
    report.write_text(json.dumps(changed))
    mien.run("report", "verify", report, expect=2)

    [old_file] = mien.home.glob("old-secret-*.key")
    old = old_file.read_text()
    assert "another secret" in mien.run("profiles", expect=2, MIEN_SECRET_KEY=old).stderr
    (home := tmp_path / "restored").mkdir()
    Mien(home).run("restore", tmp_path / "backup", expect=0, MIEN_SECRET_KEY=old)


def rotate_and_die(settings, module, function, call):
    """In a child, which is killed when the function is called for the `call`th time."""
    real = getattr(module, function)
    calls = iter(range(1, 100))

    def maybe_die(*arguments):
        if next(calls) == call:
            if function == "_write":
                arguments[0].write_text("half")
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments)

    setattr(module, function, maybe_die)
    rotation.rotate(settings, "a test")


def test_a_kill_at_any_step_loses_nothing(services, session_id):
    before = contents(services)
    steps = [
        (keyring, "_write", 1, False),  # the copy
        (keyring, "_write", 2, False),  # the next secret
        (rekeying, "rows_in_a_part", 5, False),
        (rekeying, "forget_old_values", 1, True),
        (keyring, "_write", 3, True),  # the secret itself
    ]
    for *step, is_rotated in steps:
        key = services.keyring.database_key
        services.close()
        child = get_context("fork").Process(target=rotate_and_die, args=(services.settings, *step))
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        services = Services(services.settings, services.models)
        assert contents(services) == before
        assert (services.keyring.database_key != key) == is_rotated
        assert not list(services.settings.home.glob("*.next"))


@pytest.mark.parametrize("services", ["postgresql"], indirect=True)
def test_a_replica_that_missed_the_rotation_can_write_nothing(services, session_id, new_session):
    before = contents(services)
    shared = services.settings.model_dump(include={"home", "database_url", "secret_key"})
    with refused_with("no_secret"):
        rotation.rotate(services.settings, "a test")
    settings = load_settings(**shared, new_secret_key=NEW)
    with refused_with("database_in_use"):
        rotation.rotate(settings, "a test")
    services.close()  # as when its connections are lost
    assert rotation.rotate(settings, "a test").values > 10
    assert rotation.rotate(settings, "a test").values is None
    with refused_with("wrong_secret"):
        new_session(None)
    after = Services(load_settings(**{**shared, "secret_key": NEW}), services.models)
    assert contents(after) == before
    after.close()
