import signal
import subprocess
import sys

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

import server.services  # noqa: F401  (adds the server's tables to the metadata)
from profiles.service import ProfileFilter
from profiles.tables import Profile
from storage.database import Table, connect
from storage.paging import Paging, is_among

KILLED_IN_A_MIGRATION = """
import os, sys
from sqlalchemy import Engine, event
from storage.database import connect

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


def test_an_accent_is_found_however_it_was_typed(submit, profiles):
    profile = submit(" Zoe\u0308 ")
    assert profiles.find("Zo\u00eb").id == profile.id


def test_a_search_finds_a_part_of_a_name_in_any_case(submit, profiles, database):
    ids = {name: submit(name, videos=0).id for name in ("Zoë Straße", "IŞIK Ana", "100% b_c")}

    def found(**only):
        rows = profiles.page(Paging(10), ProfileFilter(**only)).rows
        return [profile.name for profile in rows]

    assert found(search="zoe  STRASS") == found(search=ids["Zoë Straße"]) == ["Zoë Straße"]
    assert found(search="\u0131ş\u0131k") == found(name="IŞIK Ana") == ["IŞIK Ana"]
    assert found(search="%") == found(search="_") == ["100% b_c"]
    assert found(search="\u200b") == found(name="") == found(created_before="2020-01-01") == []
    with database() as db:  # more than either database takes as parameters
        many = [*ids.values(), *(f"prof_'{number}" for number in range(70_000))]
        assert len(db.scalars(select(Profile.id).where(is_among(Profile.id, many))).all()) == 3
