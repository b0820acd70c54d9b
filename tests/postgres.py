"""A real PostgreSQL for the length of a test run. It listens on a Unix socket only."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from tests.support import wait_for

on_both_databases = pytest.mark.parametrize("workspace", ["sqlite", "postgresql"], indirect=True)

# It refuses to run as root.
_AS_ANOTHER = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}


def programs():
    """The folder of the server's programs, which Debian keeps off PATH."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debians and debians[-1])
    return Path(initdb).resolve().parent if initdb else None


class Postgres:
    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log"
        self._numbers = count()

    @classmethod
    @contextmanager
    def running(cls):
        # Another user cannot enter pytest's own folders.
        with tempfile.TemporaryDirectory(prefix="mien-pg-") as folder:
            if _AS_ANOTHER:
                shutil.chown(folder, _AS_ANOTHER["user"])
            server = cls(Path(folder))
            made = server._spawn("initdb", "-Umien", "-Atrust", "-EUTF8", "--no-locale", "-N")
            assert made.wait() == 0, server.log.read_text()
            server.start()
            try:
                yield server
            finally:
                server.stop()

    def start(self):
        self.process = self._spawn("postgres", "-k", self.folder, "-h", "", "-c", "fsync=off")

        def is_ready():
            assert self.process.poll() is None, self.log.read_text()
            probe = [programs() / "pg_isready", "-q", "-d", self.url("postgres")]
            return subprocess.run(probe).returncode == 0

        wait_for(is_ready)

    def stop(self):
        """At once, as in a crash: the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, name):
        return f"postgresql://mien@/{name}?host={self.folder}&port=5432"

    def new_url(self, options=""):
        """Of an empty database."""
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def sql(self, statement, url=None):
        import psycopg  # an extra

        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _spawn(self, program, *arguments):
        with self.log.open("a") as log:
            return subprocess.Popen(
                [programs() / program, "-D", self.folder / "data", *arguments],
                cwd=self.folder,
                env={"LC_ALL": "C"},
                stdout=log,
                stderr=log,
                **_AS_ANOTHER,
            )
