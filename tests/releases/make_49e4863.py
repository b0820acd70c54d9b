"""Remakes the folder 49e4863 with that release's own code: `python tests/releases/make_49e4863.py`.

It holds a database, a backup, a signed report, and what the release answered about them. All media
is synthetic. The clock is set to 2020, so that everything has long expired: a test that depends on
today's date then fails at once, and not in some years.
"""

import asyncio
import gzip
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

COMMIT = "49e4863"
FOLDER = Path(__file__).resolve().with_name(COMMIT)
SECRET = "the secret of an installation that holds only synthetic people"
BEGINNING = datetime(2020, 1, 6, 9, tzinfo=UTC)


def run_in_the_release():
    with tempfile.TemporaryDirectory() as code:
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=FOLDER.parents[2])
        subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
        variables = {
            name: value
            for name, value in os.environ.items()
            if name == "MIEN_MODELS" or not name.startswith("MIEN_")
        }
        variables |= {"PYTHONPATH": code, "LOGNAME": "operator", "NO_PROXY": "127.0.0.1"}
        variables["OMP_NUM_THREADS"] = "1"
        command = [sys.executable, Path(__file__).resolve(), "inside"]
        subprocess.run(command, cwd=code, env=variables, check=True)


def set_clock():
    """Gives the clock, whose `shift` moves it on."""
    import profiles.database

    class Clock(datetime):
        shift = BEGINNING - datetime.now(UTC)

        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + cls.shift

    profiles.database.datetime = Clock
    return Clock


def make_clip(persona, seconds, seed, **options):
    from streaming.synthetic import write_clip

    path = Path(f"video-{seed}.mp4")
    return write_clip(path, persona, seconds, seed=seed, size=(320, 240), **options)


def record_call(workspace, session, video, challenge=None):
    """Stores a connection as a call's worker does. `challenge` is how its digits were answered."""
    from streaming.events import Challenge
    from streaming.feature_stream import seconds_of
    from streaming.file_source import MediaFile
    from streaming.verifier import Verifier

    lifecycle = workspace.lifecycle
    seconds = list(seconds_of(MediaFile(video), workspace.runner))
    before = lifecycle.go_live(session["id"])
    examiner = workspace.examiner_for(session["id"])
    verifier = Verifier(examiner, before.tally, before.seconds, before.fingerprints)
    for second in seconds:
        step = verifier.step(second)
        lifecycle.record(session["id"], before.connection, step, verifier.fingerprint, second)
    for status in ("pending", challenge) if challenge else ():
        digits = Challenge(id="chal_1", status=status, digits="48217", seconds=20, attempt=1)
        lifecycle.record_challenge(session["id"], digits)
    lifecycle.note_hang_up(session["id"])


def fill(workspace, server, clock):
    """Uses the installation for two days. Gives its sessions and its links, by name."""
    from streaming.synthetic import OWNER, STRANGER
    from tests.support import wait_for

    sessions = {}

    def send(method, path, **body):
        return server.http.request(method, path, json=body or None).raise_for_status()

    def begin(name, person, **options):
        labels = {"reference": f"case {name}", "metadata": {"branch": "Zürich", "=1+1": "<b>"}}
        sessions[name] = server.new_session(person, **labels, **options)
        return f"/v1/sessions/{sessions[name]['id']}"

    def hold(name, person, video, outcome, challenge=None, **options):
        path = begin(name, person, **options)
        record_call(workspace, sessions[name], video, challenge)
        send("POST", f"{path}/complete")
        send("PUT", f"{path}/decision", outcome=outcome, note=f"A note on {name},\n“in quotes”")
        return path

    # One profile has to be all kinds, as each second of its footage takes 90 kB in both files.
    path = hold("first contact", None, make_clip(OWNER, 11, 8), "approve", consent_attested=True)
    owner = send("POST", f"{path}/profile", name="owner", consent=True).json()["id"]
    assert server.settled(owner)["status"] == "ready"
    server.upload("", make_clip(OWNER, 3, 9), to=f"/v1/profiles/{owner}/clips")
    assert len(server.settled(owner)["enrolments"]) == 2
    unused = begin("expired", "owner")
    clock.shift += timedelta(hours=25)  # after which the first contact's features are dropped
    wait_for(lambda: send("GET", unused).json()["state"] == "expired")

    erased = server.upload("erased", make_clip(STRANGER, 12, 5)).json()["id"]
    assert server.settled(erased)["status"] == "ready"
    hold("of an erased person", "erased", make_clip(STRANGER, 7, 6), "escalate")
    send("DELETE", f"/v1/profiles/{erased}")

    links = {x: send("POST", "/v1/enrolments", name=x).json() for x in ("invited", "refused")}
    upload = f"/v1/enrolments/{links['refused']['id']}/upload"
    faceless = make_clip(OWNER, 3, 7, faces=0)
    failed = server.upload("", faceless, to=upload, token=links["refused"]["token"])
    assert server.settled(failed.json()["profile_id"])["status"] == "failed"

    hold("genuine", "owner", make_clip(OWNER, 7, 21), "approve", challenge="passed")
    hold("suspect", "owner", make_clip(STRANGER, 7, 22), "reject", challenge="misheard")
    send("POST", f"{begin('cancelled', 'owner')}/cancel")
    begin("created", "owner", show_score_to_caller=True, min_speech_seconds=6)
    begin("live", "owner")
    record_call(workspace, sessions["live"], make_clip(OWNER, 7, 23))
    clock.shift += timedelta(seconds=5)  # its rolling verdict has lapsed
    return sessions, links


def describe(workspace, server, clock):
    """Fills the installation, writes the report, and gives what the release says of it all."""
    sessions, links = fill(workspace, server, clock)
    keys = {"admin": server.key}
    for role in ("agent", "monitor"):
        keys[role] = workspace.credentials.issue(role, f"{role} 1", None)[1]
    paths = ["/v1/signing-key", "/v1/profiles", "/v1/sessions"]
    paths += [f"/v1/enrolments/{link['id']}" for link in links.values()]
    paths += [f"/v1/sessions/{sessions[name]['id']}/report" for name in ("genuine", "suspect")]
    answers = {path: server.http.get(path).raise_for_status() for path in paths}
    (FOLDER / "report.json").write_bytes(answers[paths[-2]].content)
    return {
        "secret": SECRET,
        "keys": keys,
        "sessions": {
            name: only(x, "id", "caller_token", "viewer_token") for name, x in sessions.items()
        },
        "links": {name: only(link, "id", "token") for name, link in links.items()},
        "answers": {path: answer.json() for path, answer in answers.items()},
        "events": {x["id"]: workspace.sessions.events(x["id"], 0) for x in sessions.values()},
        "audit": server.http.get("/v1/audit", params={"limit": 200}).json()["data"],
    }


def only(found, *names):
    return {name: found[name] for name in names}


async def serve_and_describe(workspace, clock):
    import httpx

    from server.listener import Listener
    from tests.support import Server, bearer

    workspace.warm_up()
    key = workspace.credentials.issue_first_key("operator")
    listener = Listener(workspace)
    async with listener.running():
        with httpx.Client(base_url=listener.url, headers=bearer(key), timeout=120) as http:
            server = Server(None, None, None, listener.url, key, http)
            return await asyncio.to_thread(describe, workspace, server, clock)


def write_everything():
    from sqlalchemy import select

    from profiles import outbox
    from server import enrolment_runner
    from server.backup.snapshot import back_up
    from server.settings import load_settings
    from server.workspace import Workspace
    from tests import support

    assert Path(outbox.__file__).is_relative_to(Path.cwd()), "this is not the release's code"
    # Otherwise it would not finish on a busy machine.
    enrolment_runner.NICENESS = 0
    support.PATIENCE_SECONDS = 900
    clock = set_clock()
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    with socket.socket() as receiver:  # which never listens, so that every webhook keeps waiting
        receiver.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{receiver.getsockname()[1]}/"
        workspace = Workspace(
            load_settings(home="home", secret_key=SECRET, port=0, webhook_url=url)
        )
        known = asyncio.run(serve_and_describe(workspace, clock))
    with workspace.database() as db:
        known["webhooks"] = {x.id: json.loads(x.body) for x in db.scalars(select(outbox.Message))}
    known["at"] = clock.now(UTC).isoformat()
    back_up(workspace, FOLDER / "backup")
    workspace.database.kw["bind"].dispose()  # which moves SQLite's log into the file
    (FOLDER / "mien.db.gz").write_bytes(gzip.compress(Path("home/mien.db").read_bytes(), mtime=0))
    (FOLDER / "known.json").write_text(json.dumps(known) + "\n")


if __name__ == "__main__":
    write_everything() if sys.argv[1:] == ["inside"] else run_in_the_release()
