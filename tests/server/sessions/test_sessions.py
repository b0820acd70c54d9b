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
from sqlalchemy.exc import IntegrityError

from common.times import now, timestamp
from server.auth.credentials import digest_of_secret
from server.calls.challenger import Challenger
from server.sessions.decisions import DecisionRequest
from server.sessions.journal import fold
from server.sessions.store import SessionFilter, SessionRequest, ends_at
from server.tables import Credential
from storage.audit import AuditFilter
from storage.outbox import Message
from storage.paging import Paging
from streaming.verdict.tally import Tally
from tests.fixtures.postgres import on_both_databases
from tests.support import DESK, refused_with

pytestmark = on_both_databases

one_database = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20
)


def result_of(services, session_id):
    return services.sessions.result(services.sessions.get(session_id))


def webhooks_of(services, session_id):
    with services.database() as db:
        return [
            json.loads(x) for x in db.scalars(select(Message.body).filter_by(subject=session_id))
        ]


def test_the_stored_events_fold_to_the_live_tally(services, new_session, record_call):
    judged = record_call(session_id := new_session())
    with services.database() as db:
        assert fold(db, session_id) == reduce(Tally.after, [x.event for x in judged], Tally())


@pytest.mark.parametrize(("hung_up", "final"), [(True, "genuine"), (False, "inconclusive")])
def test_a_stale_verdict_lapses_and_only_a_hang_up_keeps_it_for_the_end(
    services, new_session, record_call, travel, hung_up, final
):
    record_call(session_id := new_session())
    if hung_up:
        services.lifecycle.note_hang_up(session_id)

    def after(seconds):
        travel(seconds=seconds)
        services.lifecycle.end_the_overdue()
        return services.sessions.get(session_id).state, result_of(services, session_id).verdict

    assert after(1) == ("live", "genuine")
    assert after(3) == ("live", "inconclusive")
    assert after(57) == ("completed", final)


def test_a_new_connection_revives_no_verdict_and_hides_no_gap(
    services, new_session, record_call, travel
):
    session_id = new_session()
    assert record_call(session_id)[-1].event.verdict == "genuine"
    travel(seconds=30)
    services.lifecycle.go_live(session_id)
    assert services.sessions.result(services.sessions.get(session_id)).verdict == "inconclusive"
    services.lifecycle.end(session_id, "completed")
    assert services.sessions.get(session_id).verdict == "inconclusive"


def test_too_little_speech_says_how_much_is_missing(services, new_session, record_call, travel):
    record_call(session_id := new_session(min_speech_seconds=20))
    assert 10 < result_of(services, session_id).speech_needed < 17
    assert result_of(services, session_id).verdict == "genuine"
    assert (
        services.sessions.result_and_outlook(services.sessions.get(session_id))[1].code
        == "too_little_speech"
    )
    services.lifecycle.end(session_id, "completed")
    result = result_of(services, session_id)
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
    services, new_session, record_call, travel, who, ending, happenings
):
    record_call(session_id := new_session(), who)
    services.lifecycle.end(session_id, "cancelled")
    assert (
        services.sessions.get(session_id).state,
        result_of(services, session_id).verdict,
    ) == ending
    sent = [message["type"] for message in webhooks_of(services, session_id)]
    assert sorted(sent) == sorted(f"session.{happening}" for happening in happenings)


@one_database
@example(text="\0")
@example(text="\x010")
@given(text=st.text("\0\1%_01\\'é\U0001f600", max_size=8) | st.text(min_size=200, max_size=200))
def test_any_text_is_kept_and_found_as_it_came(services, text):
    store = services.sessions
    wanted = SessionRequest(reference=text, metadata={text[:40]: text})
    made = store.get(store.create(wanted, DESK, f"key {text}").session_id)
    assert (made.reference, made.labels) == (text, {text[:40]: text})
    assert [x.id for x in store.page(Paging(9), SessionFilter(reference=text)).rows] == [made.id]
    services.lifecycle.end(made.id, "completed")
    store.decide(made.id, DecisionRequest(outcome="reject", note=text), Credential(name=text))
    assert store.get(made.id).decision["note"] == text
    assert {x["data"]["reference"] for x in webhooks_of(services, made.id)} == {text}
    with refused_with("session_not_found"):
        store.get(text)


@one_database
@given(gaps=st.lists(st.integers(0, 1), max_size=9), limit=st.integers(1, 4), reference=st.uuids())
def test_pages_miss_and_repeat_nothing_while_sessions_are_added(
    services, new_session, travel, gaps, limit, reference
):
    only = SessionFilter(reference=str(reference))
    made = [x.id for x in services.sessions.page(Paging(999), only).rows]
    for gap in gaps:  # some share a time
        travel(seconds=gap)
        made.append(new_session(None, reference=only.reference))
    found = []
    cursor = None
    while True:
        page = services.sessions.page(Paging(limit, cursor), only)
        found += page.rows
        travel(seconds=1)
        new_session(None, reference=only.reference)
        if not (cursor := page.next_cursor):
            break
    assert sorted(x.id for x in found) == sorted(made)
    assert all(newer.created_at >= older.created_at for newer, older in pairwise(found))


def test_repeats_at_the_same_moment_make_one_session(services):
    store = services.sessions
    with ThreadPoolExecutor(4) as pool:
        ids = set(
            pool.map(lambda _: store.create(SessionRequest(), DESK, "once").session_id, range(4))
        )
    [entry] = services.audit.page(Paging(9), AuditFilter(subject=ids.pop())).rows
    assert (entry.action, ids) == ("session.create", set())
    with refused_with("idempotency_conflict"):
        store.create(SessionRequest(reference="other"), DESK, "once")


def test_no_change_is_stored_without_its_audit_entry(services, new_session):
    session_id = new_session()
    before = services.sessions.get(session_id).tokens_issued_at
    nameless = Credential(role="agent")  # the audit log refuses it
    for change in (
        partial(services.sessions.create, SessionRequest()),
        partial(services.sessions.renew_tokens, session_id),
        partial(services.sessions.erase, session_id),
    ):
        with pytest.raises(IntegrityError):
            change(nameless)
    [session] = services.sessions.page(Paging(9), SessionFilter()).rows
    assert (session.id, session.tokens_issued_at) == (session_id, before)


def test_digits_are_fresh_each_time_and_run_out(services, new_session):
    services.lifecycle.go_live(session_id := new_session())
    challenger = Challenger(lambda event: services.lifecycle.record_challenge(session_id, event))
    for _ in range(3):
        challenger.ask()
        with refused_with("challenge_pending"):
            challenger.ask()
        while asked := challenger.take_new(math.inf):
            challenger.settle(asked.model_copy(update={"status": "misheard"}))
    with refused_with("too_many_challenges"):
        challenger.ask()
    asked = [x for x in services.sessions.events(session_id, 0) if x.get("status") == "pending"]
    assert [event["attempt"] for event in asked] == [1, 2, 3] * 3
    assert len({event["digits"] for event in asked}) > 7
    services.lifecycle.end(session_id, "completed")
    assert result_of(services, session_id).verdict == "inconclusive"


def test_of_renewals_at_one_moment_only_the_last_holds(services, new_session):
    session_id = new_session()
    renew = partial(services.sessions.renew_tokens, who=DESK)
    for _ in range(5):
        with ThreadPoolExecutor(4) as pool:
            sets = list(pool.map(renew, [session_id] * 4))
        valid = {
            tokens.issued_at
            for tokens in sets
            for token in (tokens.caller, tokens.agent, tokens.viewer)
            if services.credentials.still_holds(digest_of_secret(token))
        }
        assert valid == {services.sessions.get(session_id).tokens_issued_at}
        assert len({timestamp(tokens.issued_at) for tokens in sets}) == 4


def test_a_session_completes_when_it_said_that_it_would(services, new_session, record_call, travel):
    def end_after(seconds):
        travel(seconds=seconds)
        services.lifecycle.end_the_overdue()
        return ends_at(services.sessions.get(session_id))

    session_id = new_session()
    assert end_after(0) is None
    record_call(session_id)
    assert end_after(1) is None
    services.lifecycle.note_hang_up(session_id)
    promised = end_after(0)
    assert end_after((promised - now()).total_seconds() - 0.1) == promised
    assert end_after(0.2) is None
    assert services.sessions.get(session_id).state == "completed"


def test_a_search_finds_part_of_a_reference_or_name_in_any_case(services, new_session):
    references = ("Straße ÉMILE 7", "100%_a\\b", "a\0b", "100 x ab")
    street, signs, nul, plain = (new_session(None, reference=text) for text in references)
    own = new_session()
    with services.journal.change(first := new_session(None)) as change:
        change.session.enrolled_as = profile_id = services.profiles.find("owner").id

    def found(**only):
        return {x.id for x in services.sessions.page(Paging(9), SessionFilter(**only)).rows}

    assert found(search="STRASSE émi") == found(search=street) == {street}
    assert found(search="%") == found(search="_A\\") == {signs}
    assert found(search="\0") == {nul}
    assert found(search="0") == {signs, plain}
    assert found(search="WNE") == found(profile_id=profile_id) == {own, first}
    assert found(search="\u200b") == found(search="WNE", state="live") == set()
