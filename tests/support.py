"""Drives mien as its users do: the installed command, and a server on a real socket."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest
from websockets.sync.client import connect

from common.errors import MienError
from server.capacity import MAX_RECEIVED_CALLS
from server.tables import Credential
from tests import forking

CALL_CHECKS = ("face_match", "challenge", "replay")  # none runs on a file by default
CHECKS = ("talking_identity", "face_shape", "mouth_texture", "lip_sync", "generated_face")
DESK = Credential(role="agent", name="desk 1")  # who acts, where a test calls a service itself
SMALL = (320, 240)
PATIENCE_SECONDS = 300  # only a test that fails waits so long

# These show that the installed program starts and ends cleanly. The rest need not wait for that.
NEVER_FORKED = ("serve", "demo", "bench", "doctor", "call")

_SERVERS = itertools.count()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


def stop_clock(monkeypatch, at):
    """Stops mien's clock in this process. Gives a function that moves it on, as by `hours=1`."""

    class Clock(datetime):
        time = at

        @classmethod
        def now(cls, zone):
            return cls.time

    def travel(**span):
        Clock.time += timedelta(**span)

    monkeypatch.setattr("common.times.datetime", Clock)
    return travel


def is_running(process):
    """Of a psutil process, which nobody may have reaped."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def code_of(response):
    return response.json()["error"]["code"]


def refused_with(code):
    """Expects an error with this code. Its words are free to change."""
    return pytest.raises(MienError, check=lambda error: error.code == code)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


class Mien:
    def __init__(self, home, **variables):
        self.home = home
        self.program = Path(sys.executable).with_name("mien")
        self.environment = {**os.environ, "MIEN_HOME": str(home), **variables}

    def run(self, *arguments, expect, **variables):
        command = [str(self.program), *map(str, arguments)]
        environment = {**self.environment, **variables}
        # A library may have read any other variable on import.
        changed = {name for name, _ in environment.items() - os.environ.items()}
        can_fork = sys.platform == "linux" and all(
            name.startswith(("MIEN_", "PYTEST_")) for name in changed
        )
        if can_fork and arguments[0] not in NEVER_FORKED:
            done = forking.run(command, environment, self.home)
        else:
            done = subprocess.run(
                command, env=environment, cwd=self.home, capture_output=True, text=True
            )
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, expect=0, **variables):
        return json.loads(self.run(*arguments, "--json", expect=expect, **variables).stdout)

    @contextmanager
    def serve(self, prefix=(), host="127.0.0.1", port=0, log=None, **variables):
        """`prefix` must exec the command, as `ip netns exec` does. A test may kill the server."""
        log = log or self.home.with_name(f"server-{next(_SERVERS)}.log")
        command = [*prefix, self.program, "serve", "--host", host, "--port", str(port)]
        # The default follows the machine's cores, and an unanswered offer holds its place a while.
        environment = {"MIEN_MAX_CALLS": str(MAX_RECEIVED_CALLS), **self.environment, **variables}
        with log.open("w") as file:
            process = subprocess.Popen(
                command, env=environment, cwd=self.home, stdout=file, stderr=file
            )

        def link():
            assert process.poll() is None, log.read_text()
            return re.search(r"(http://\S+)/#key=(\S+)\n", log.read_text())

        try:
            url, code = wait_for(link).groups()
            asking = {"headers": bearer(code), "timeout": PATIENCE_SECONDS}
            key = httpx.post(f"{url}/v1/sign-in", **asking).json()["key"]
            with httpx.Client(base_url=url, headers=bearer(key), timeout=PATIENCE_SECONDS) as http:
                yield Server(self, process, log, url, key, http)
        finally:
            process.send_signal(signal.SIGINT)  # which waits for no call
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()
        assert "Traceback" not in log.read_text(), log.read_text()


class Server:
    def __init__(self, mien, process, log, url, key, http):
        self.mien = mien
        self.process = process
        self.log = log
        self.url = url
        self.key = key
        self.http = http

    def kill(self):
        self.process.kill()
        self.process.wait()

    def upload(self, name, *paths, consent="true", to="/v1/profiles", token=None):
        with ExitStack() as stack:
            files = [("files", (path.name, stack.enter_context(path.open("rb")))) for path in paths]
            form = {"name": name, "consent": consent}
            return self.http.post(to, data=form, files=files, headers=bearer(token or self.key))

    def hurry_enrolments(self):
        """An enrolment gives way to all else, and so hardly runs on a machine that is kept busy.

        This gives it the tests' own priority, where the user may do so.
        """
        own = os.getpriority(os.PRIO_PROCESS, 0)
        with suppress(psutil.Error, OSError):
            for child in psutil.Process(self.process and self.process.pid).children():
                for thread in child.threads() if sys.platform == "linux" else ():
                    os.setpriority(os.PRIO_PROCESS, thread.id, own)

    def settled(self, profile_id):
        def profile():
            self.hurry_enrolments()
            found = self.http.get(f"/v1/profiles/{profile_id}").json()
            return found if found["status"] != "processing" and not found["adding_clips"] else None

        return wait_for(profile)

    def profile(self, name):
        return self.http.get("/v1/profiles", params={"name": name}).json()["data"][0]

    def new_session(self, name="owner", **options):
        """With a name of None, a first contact. It asks for no digits, unless `liveness` says."""
        profile_id = name and self.profile(name)["id"]
        wanted = {"profile_id": profile_id, "liveness": "attested", **options}
        response = self.http.post("/v1/sessions", json=wanted)
        assert response.status_code == 201, response.text
        return response.json()

    def forget_calls(self, name="owner"):
        """Erases the person's sessions, so that footage of their earlier calls is no replay."""
        theirs = {"profile_id": self.profile(name)["id"]}
        while sessions := self.http.get("/v1/sessions", params=theirs).json()["data"]:
            for session in sessions:
                self.http.delete(f"/v1/sessions/{session['id']}").raise_for_status()

    @contextmanager
    def subscribe(self, session_id, token, after=0):
        url = f"{self.url.replace('http', 'ws')}/v1/sessions/{session_id}/events?after={after}"
        with connect(url, max_queue=None, open_timeout=PATIENCE_SECONDS) as socket:
            socket.send(json.dumps({"token": token}))
            yield socket

    def events(self, session_id, token, after=0):
        """All of a session's events. Returns once the session is completed."""
        with self.subscribe(session_id, token, after) as socket:
            return [json.loads(message) for message in socket]

    def newest_session_in_brief(self):
        """A line for each of its events so far."""
        session = self.http.get("/v1/sessions").json()["data"][0]
        lines = []
        with self.subscribe(session["id"], self.key) as socket, suppress(Exception):
            while len(lines) < 200:
                event = json.loads(socket.recv(0.5))
                shown = ("at", "window", "state", "status", "code", "score", "verdict")
                failed = [name for name, x in event.get("checks", {}).items() if x == "fail"]
                lines.append(" ".join(map(str, [*filter(None, map(event.get, shown)), *failed])))
        return "\n".join(lines)
