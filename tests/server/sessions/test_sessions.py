"""Sessions on both databases, without the network."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from common.errors import MienError
from common.times import now, timestamp
from server.auth.credentials import digest_of_secret
from server.calls.challenger import Challenger
from server.sessions.journal import fold
from server.sessions.links import SessionLinks
from server.sessions.store import DecisionRequest, SessionFilter, SessionRequest, ends_at
from storage.outbox import Message
from storage.paging import Paging
from streaming.verdict.tally import Tally
from tests.fixtures.postgres import on_both_databases

pytestmark = on_both_databases

one_database = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20
)


def result_of(workspace, session_id):
    return workspace.sessions.result(workspace.sessions.get(session_id))


def webhooks_of(workspace, session_id):
    with workspace.database() as db:
        return [
            json.loads(x) for x in db.scalars(select(Message.body).filter_by(subject=session_id))
        ]


def test_the_stored_events_fold_to_the_live_tally(workspace, new_session, record_call):
    judged = record_call(session_id := new_session())
    with workspace.database() as db:
        assert fold(db, session_id) == reduce(Tally.after, [x.event for x in judged], Tally())


@pytest.mark.parametrize(("hung_up", "final"), [(True, "genuine"), (False, "inconclusive")])
def test_a_stale_verdict_lapses_and_only_a_hang_up_keeps_it_for_the_end(
    workspace, new_session, record_call, travel, hung_up, final
):
    record_call(session_id := new_session())
    if hung_up:
        workspace.lifecycle.note_hang_up(session_id)

    def after(seconds):
        travel(seconds=seconds)
        workspace.lifecycle.end_the_overdue()
        return workspace.sessions.get(session_id).state, result_of(workspace, session_id).verdict

    assert after(1) == ("live", "genuine")
    assert after(3) == ("live", "inconclusive")
    assert after(57) == ("completed", final)


def test_a_new_connection_revives_no_verdict_and_hides_no_gap(
    workspace, new_session, record_call, travel
):
    session_id = new_session()
    assert record_call(session_id)[-1].event.verdict == "genuine"
    travel(seconds=30)
    workspace.lifecycle.go_live(session_id)
    assert workspace.sessions.result(workspace.sessions.get(session_id)).verdict == "inconclusive"
    workspace.lifecycle.end(session_id, "completed")
    assert workspace.sessions.get(session_id).verdict == "inconclusive"


def test_too_little_speech_says_how_much_is_missing(workspace, new_session, record_call, travel):
    record_call(session_id := new_session(min_speech_seconds=20))
    assert 10 < result_of(workspace, session_id).speech_needed < 17
    assert result_of(workspace, session_id).verdict == "genuine"
    assert (
        workspace.sessions.result_and_outlook(workspace.sessions.get(session_id))[1].code
        == "too_little_speech"
    )
    workspace.lifecycle.end(session_id, "completed")
    result = result_of(workspace, session_id)
    assert (result.verdict, result.reason.code) == ("inconclusive", "too_little_speech")
    assert result.next_step == "retry"


@pytest.mark.parametrize(
    ("who", "ending", "happenings"),
    [
        ("owner", ("cancelled", "inconclusive"), {"live", "cancelled"}),
        ("stranger", ("completed", "suspect"), {"live", "suspect", "completed"}),
    ],
)
def test_cancelling_gives_no_pass_and_hides_no_suspicion(
    workspace, new_session, record_call, travel, who, ending, happenings
):
    record_call(session_id := new_session(), who)
    workspace.lifecycle.end(session_id, "cancelled")
    assert (
        workspace.sessions.get(session_id).state,
        result_of(workspace, session_id).verdict,
    ) == ending
    sent = [message["type"] for message in webhooks_of(workspace, session_id)]
    assert sorted(sent) == sorted(f"session.{happening}" for happening in happenings)


@one_database
@example(text="\0")
@example(text="\x010")
@given(text=st.text("\0\1%_01\\'é\U0001f600", max_size=8) | st.text(min_size=200, max_size=200))
def test_any_text_is_kept_and_found_as_it_came(workspace, text):
    store = workspace.sessions
    made = store.create(SessionRequest(reference=text, metadata={text[:40]: text}), f"key {text}")
    assert (made.reference, made.labels) == (text, {text[:40]: text})
    assert [x.id for x in store.page(Paging(9), SessionFilter(reference=text)).rows] == [made.id]
    workspace.lifecycle.end(made.id, "completed")
    store.decide(made.id, DecisionRequest(outcome="reject", note=text), text)
    assert store.get(made.id).decision["note"] == text
    assert {x["data"]["reference"] for x in webhooks_of(workspace, made.id)} == {text}
    with pytest.raises(MienError, match="no such session"):
        store.get(text)


@one_database
@given(gaps=st.lists(st.integers(0, 1), max_size=9), limit=st.integers(1, 4), reference=st.uuids())
def test_pages_miss_and_repeat_nothing_while_sessions_are_added(
    workspace, new_session, travel, gaps, limit, reference
):
    only = SessionFilter(reference=str(reference))
    made = [x.id for x in workspace.sessions.page(Paging(999), only).rows]
    for gap in gaps:  # some share a time
        travel(seconds=gap)
        made.append(new_session(None, reference=only.reference))
    found, cursor = [], None
    while True:
        page = workspace.sessions.page(Paging(limit, cursor), only)
        found += page.rows
        travel(seconds=1)
        new_session(None, reference=only.reference)
        if not (cursor := page.next_cursor):
            break
    assert sorted(x.id for x in found) == sorted(made)
    assert all(newer.created_at >= older.created_at for newer, older in pairwise(found))


def test_repeats_at_the_same_moment_make_one_session(workspace):
    store = workspace.sessions
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: store.create(SessionRequest(), "once").id, range(4)))
    assert len(ids) == 1
    with pytest.raises(MienError, match="Idempotency-Key"):
        store.create(SessionRequest(reference="other"), "once")


def test_digits_are_fresh_each_time_and_run_out(workspace, new_session):
    workspace.lifecycle.go_live(session_id := new_session())
    challenger = Challenger(lambda event: workspace.lifecycle.record_challenge(session_id, event))
    for _ in range(3):
        challenger.ask()
        with pytest.raises(MienError, match="still answering"):
            challenger.ask()
        while asked := challenger.take_new(math.inf):
            challenger.settle(asked.model_copy(update={"status": "misheard"}))
    with pytest.raises(MienError, match="all its challenges"):
        challenger.ask()
    asked = [x for x in workspace.sessions.events(session_id, 0) if x.get("status") == "pending"]
    assert [event["attempt"] for event in asked] == [1, 2, 3] * 3
    assert len({event["digits"] for event in asked}) > 7
    workspace.lifecycle.end(session_id, "completed")
    assert result_of(workspace, session_id).verdict == "inconclusive"


def test_of_renewals_at_one_moment_only_the_last_holds(workspace, new_session):
    session_id = new_session()
    renew = partial(SessionLinks(workspace.journal).issue, ends_the_earlier=True)
    for _ in range(5):
        with ThreadPoolExecutor(4) as pool:
            sets = list(pool.map(renew, [session_id] * 4))
        valid = {
            tokens.issued_at
            for tokens in sets
            for token in (tokens.caller, tokens.agent, tokens.viewer)
            if workspace.credentials.still_holds(digest_of_secret(token))
        }
        assert valid == {workspace.sessions.get(session_id).tokens_issued_at}
        assert len({timestamp(tokens.issued_at) for tokens in sets}) == 4


def test_a_session_completes_when_it_said_that_it_would(
    workspace, new_session, record_call, travel
):
    def end_after(seconds):
        travel(seconds=seconds)
        workspace.lifecycle.end_the_overdue()
        return ends_at(workspace.sessions.get(session_id))

    session_id = new_session()
    assert end_after(0) is None
    record_call(session_id)
    assert end_after(1) is None
    workspace.lifecycle.note_hang_up(session_id)
    promised = end_after(0)
    assert end_after((promised - now()).total_seconds() - 0.1) == promised
    assert end_after(0.2) is None
    assert workspace.sessions.get(session_id).state == "completed"


def test_a_search_finds_part_of_a_reference_or_name_in_any_case(workspace, new_session):
    references = ("Straße ÉMILE 7", "100%_a\\b", "a\0b", "100 x ab")
    street, signs, nul, plain = (new_session(None, reference=text) for text in references)
    own = new_session()
    with workspace.journal.change(first := new_session(None)) as change:
        change.session.enrolled_as = profile_id = workspace.find_profile("owner").id

    def found(**only):
        return {x.id for x in workspace.sessions.page(Paging(9), SessionFilter(**only)).rows}

    assert found(search="STRASSE émi") == found(search=street) == {street}
    assert found(search="%") == found(search="_A\\") == {signs}
    assert found(search="\0") == {nul}
    assert found(search="0") == {signs, plain}
    assert found(search="WNE") == found(profile_id=profile_id) == {own, first}
    assert found(search="\u200b") == found(search="WNE", state="live") == set()
