import signal
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import server.workspace  # noqa: F401  (adds the server's tables to the metadata)
from detector.errors import MienError
from profiles.consent import Origin, begin_profile
from profiles.database import Table, connect
from profiles.names import matching
from profiles.store import ProfileStore

KILLED_IN_A_MIGRATION = """
import os, sys
from sqlalchemy import Engine, event
from profiles.database import connect

@event.listens_for(Engine, "after_cursor_execute")
def die(_connection, _cursor, statement, *_):
    if "ADD COLUMN" in statement:
        os.kill(os.getpid(), 9)

connect(sys.argv[1], bytes(64))
"""


def test_the_migrations_make_the_tables_that_the_code_expects_even_after_a_kill(database_url):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_A_MIGRATION, database_url])
    assert killed.returncode == -signal.SIGKILL
    with connect(database_url, bytes(64))() as db:
        assert compare_metadata(MigrationContext.configure(db.connection()), Table.metadata) == []
    db.get_bind().dispose()


def test_an_accent_is_found_however_it_was_typed(submit, database):
    profile = submit(" Zoe\u0308 ")
    assert [found.id for found in matching("Zo\u00eb", ProfileStore(database).all())] == [
        profile.id
    ]


@pytest.mark.parametrize("name", ["", "  ", "\u200b", "a\x1b[2J", "two\nlines", "x" * 201])
def test_a_name_must_be_printable(name):
    with pytest.raises(MienError, match="printable"):
        begin_profile(name, True, Origin(method="upload", vouched_by="a key"))
