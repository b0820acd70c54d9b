"""Lists of sessions over HTTP, and the search for a face, in a large database."""

import time
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

import httpx
import numpy as np
from sqlalchemy import insert, inspect

from cli.bench.figures import Figure, milliseconds
from cli.bench.scratch_mien import ScratchMien
from common.ids import new_id
from common.times import now, timestamp
from detector.measures.face_print import FacePrint
from detector.units import FACE_VALUES
from profiles.duplicates import StoredPrint
from server.services import Services
from server.sessions.store import SessionRequest
from server.tables import CallSession, Credential

SESSIONS = 100_000
APART = timedelta(minutes=1)


def measure(mien: ScratchMien) -> Iterator[Figure]:
    _fill(services := Services(mien.settings))
    yield from _search_faces(services)
    middle = timestamp(now() - APART * SESSIONS / 2)
    with mien.serve(max_calls=1) as (_, url), mien.client(url) as http:
        cursor = _page(http, {"created_before": middle}).json()["next_cursor"]
        queries = {
            "the newest": {},
            "a page from the middle": {"cursor": cursor},
            "one reference": {"reference": "case 99999"},
            "a search that finds one": {"search": "SE 99999"},
            "a search that finds none": {"search": "nobody"},
            "a rare verdict": {"verdict": "suspect"},
            "the review queue": {"next_step": "review", "decision": "open"},
            "two filters that nothing meets": {"state": "completed", "verdict": "genuine"},
        }
        for name, query in queries.items():
            note = f"{len(_page(http, query).json()['data'])} of {SESSIONS:,} sessions"
            yield Figure(f"Listing {name}", milliseconds(partial(_page, http, query)), "ms", note)
        for name, path in {"A year's overview": "overview?days=365", "CSV": "sessions.csv"}.items():
            began = time.monotonic()
            http.get(f"/v1/{path}").raise_for_status()
            yield Figure(name, time.monotonic() - began, "s", f"{SESSIONS:,} sessions")


def _search_faces(services: Services) -> Iterator[Figure]:
    """Random prints, which cost what real ones do."""
    metric = services.models.own_calibration().shape_metric
    random = np.random.default_rng(0)
    faces = [
        FacePrint(
            random.normal(size=len(metric.centre) if metric else 1), random.normal(size=FACE_VALUES)
        )
        for _ in range(SESSIONS)
    ]
    same = {"owner": "profile", "basis": services.models.weights.basis_id}
    with services.database.begin() as db:
        rows = (
            {**same, "id": new_id("prof"), "stamp": n, "values": x.to_bytes()}
            for n, x in enumerate(faces, 1)
        )
        db.execute(insert(StoredPrint), list(rows))
    search = partial(services.profiles.duplicates.same_faces, faces[0])
    began = time.monotonic()
    note = f"{len(search())} found among {SESSIONS:,} profiles"
    yield Figure("The first search for a face", 1000 * (time.monotonic() - began), "ms", note)
    yield Figure("A later search for a face", milliseconds(search), "ms", note)


def _page(http: httpx.Client, query: dict[str, str]) -> httpx.Response:
    return http.get("/v1/sessions", params=query).raise_for_status()


def _fill(services: Services) -> None:
    """Fills the database with copies of one completed session."""
    first = services.sessions.create(SessionRequest(), Credential(name="bench")).session_id
    services.lifecycle.end(first, "completed")
    with services.database.begin() as db:
        model = db.get(CallSession, first)
        copied = {column.key: getattr(model, column.key) for column in inspect(CallSession).columns}
        rows = (
            {
                **copied,
                "id": new_id("sess"),
                "created_at": now() - number * APART,
                "reference": f"case {number}",
                "folded_reference": f"case {number}",
                "verdict": "inconclusive" if number % 1000 else "suspect",
                "next_step": "retry" if number % 1000 else "review",
            }
            for number in range(1, SESSIONS)
        )
        db.execute(insert(CallSession), list(rows))
