from functools import reduce
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from detector.calibration.fusion import outcomes, probability
from detector.checks.catalogue import CHECK_NAMES
from streaming.events import CallEvent, Challenge, Hint, MeetingFaces, Score, Span
from streaming.hints import SILENT, HintCode
from streaming.verdict.tally import Tally

OWNER = 4.0
UNSURE = 0.0
STRANGER = -5.0
any_call = st.lists(st.floats(-11, 5) | st.sampled_from(HintCode), max_size=60)


def steps(seconds, start=0, first_contact=False):
    """A number is a score with those log-odds, a dict one with that evidence, and a code a hint.

    A challenge takes no time.
    """
    end = start
    for second in seconds:
        if isinstance(second, Challenge):
            yield second
            continue
        end += 1
        window = Span(start=max(0, end - 8), end=end)
        if isinstance(second, HintCode):
            yield Hint(window=window, code=second, message="", owner_in_view=second in SILENT)
        else:
            evidence = second if isinstance(second, dict) else {"talking_identity": second}
            yield Score(
                window=window,
                score=probability(min(evidence.values())),
                checks=outcomes(evidence, min(evidence.values())),
                evidence=evidence,
                new_speech=1,
                first_contact=first_contact,
            )


def challenge(status):
    return Challenge(id="chal", status=status, digits="12345", seconds=20, attempt=1)


def answers(*statuses):
    return [challenge(x) for status in statuses for x in dict.fromkeys(["pending", status])]


def rolling(seconds):
    return [tally.verdict for tally in accumulate(steps(seconds), Tally.after, initial=Tally())][1:]


def final(seconds, min_speech=0):
    return reduce(Tally.after, steps(seconds), Tally()).result(min_speech)


@given(any_call)
def test_a_hint_is_never_genuine(call):
    for second, verdict in zip(call, rolling(call), strict=True):
        assert not (isinstance(second, HintCode) and verdict == "genuine")


@given(any_call)
def test_once_suspect_always_suspect(call):
    call = [*call, *[STRANGER] * 8]
    assert set(rolling([*call, *[OWNER] * 60])[len(call) - 1 :]) == {"suspect"}
    assert final([*call, *[OWNER] * 60]).score < 0.5


@given(st.lists(st.sampled_from(HintCode)))
def test_bad_conditions_alone_are_inconclusive_with_a_reason(hints):
    result = final(hints)
    assert (result.verdict, result.score) == ("inconclusive", None)
    assert result.reason.message
    assert set(result.checks.values()) == {"not_run"}


def test_a_takeover_flips_a_long_genuine_call_within_seconds():
    verdicts = rolling([OWNER] * 300 + [STRANGER] * 6)
    assert verdicts[299:301] == ["genuine", "inconclusive"]
    assert verdicts[-1] == "suspect"


def test_a_call_that_ends_or_begins_badly_is_not_genuine():
    assert final([OWNER] * 30 + [-1.0, -2.0]).verdict == "inconclusive"
    assert final([STRANGER] * 3 + [OWNER] * 30).verdict == "inconclusive"


DIP = [-1.2] * 14 + [OWNER] * 3


@pytest.mark.parametrize(("before", "after"), [(10, 200), (100, 100), (200, 5)])
def test_a_long_call_outweighs_one_dip_and_a_short_call_does_not(before, after):
    assert final([OWNER] * before + DIP + [OWNER] * after).verdict == "genuine"
    assert final([OWNER] * 10 + DIP + [OWNER] * 10).reason.code == "doubted"


@pytest.mark.parametrize("middle", [[-1.2] * 25, (DIP + [OWNER] * 10) * 25, [STRANGER] * 3])
def test_no_call_outweighs_a_doubt_that_is_long_or_frequent_or_deep(middle):
    assert final([OWNER] * 100 + middle + [OWNER] * 200).next_step == "review"


@pytest.mark.parametrize(("seconds", "verdict"), [(2, "genuine"), (3, "inconclusive")])
def test_a_long_call_forgives_a_laugh_but_not_another_face_that_speaks(seconds, verdict):
    other = [
        x.model_copy(update={"score": 0.23}) for x in steps([{"face_shape": -6}] * seconds, 60)
    ]
    own = [{"face_shape": 5}] * 60
    call = [*steps(own), *other, *steps(own, 60 + seconds)]
    assert reduce(Tally.after, call, Tally()).result().verdict == verdict


def test_past_trust_delays_no_accusation():
    forged = [-2.5] * 8
    assert rolling([8.0] * 15 + forged)[15:].index("suspect") == rolling(forged).index("suspect")


def test_a_long_call_needs_a_little_more_to_be_accused():
    low = [-2.2] * 6
    assert final([OWNER] * 15 + low).verdict == "suspect"
    assert final([OWNER] * 200 + low).reason.code == "doubted"


def test_a_good_start_does_not_carry_a_middling_end():
    assert final([OWNER] * 30 + [0.4] * 10).reason.code == "weak_evidence"


def test_a_window_that_holds_all_the_speech_replaces_the_earlier_ones():
    assert final([0.0, 1.0, 1.0, 2.0, 3.0]).score == pytest.approx(probability(3.0))
    assert final([3.0] * 8 + [1.0] * 8).score == pytest.approx(probability(2.0))


def test_one_good_window_does_not_outweigh_failed_ones():
    assert final([0.0, 0.0, 0.0, 1.5]).verdict == "genuine"
    assert final([-1.2, -1.2, -1.2, 1.5]).verdict == "inconclusive"


def test_a_strangers_shape_is_not_forgotten_for_one_good_moment():
    call = [{"talking_identity": 4.0, "face_shape": x} for x in (-1.0, -1.0, -1.0, -1.0, 2.0)]
    assert (final(call).verdict, final(call).checks["face_shape"]) == ("inconclusive", "fail")


def test_one_bad_window_accuses_nobody():
    assert final([OWNER] * 6 + [STRANGER]).verdict == "inconclusive"
    assert final([OWNER] * 10 + [STRANGER] + [OWNER] * 3).verdict == "genuine"
    assert final([-11.0]).verdict == "inconclusive"


def test_a_short_call_is_accused_only_once_it_has_ended():
    assert final([-3.0] * 3).verdict == "inconclusive"  # a longer call would be accused for this
    assert rolling([STRANGER] * 3) == ["inconclusive"] * 3
    assert final([STRANGER] * 3).verdict == "suspect"
    assert final([STRANGER] * 3 + [OWNER] * 3).verdict == "inconclusive"


def test_trust_is_harder_to_win_than_to_keep():
    assert rolling([0.6] * 20)[-1] == "inconclusive"
    assert rolling([OWNER] * 5 + [0.6] * 20)[-1] == "genuine"
    assert final([OWNER] * 5 + [UNSURE] * 40).reason.code == "weak_evidence"


def test_middling_evidence_that_lasts_does_not_end_genuine():
    assert final([1.1] * 8).verdict == final([1.6] * 60).verdict == "genuine"
    assert final([1.1] * 20).reason.code == "weak_evidence"


def test_a_first_contact_is_accused_of_a_generated_face_and_of_no_mere_lean():
    def first_contact(*seconds):
        return reduce(Tally.after, steps(seconds, first_contact=True), Tally()).result()

    assert first_contact(*[{"generated_face": -4.0}] * 6).reason.code == "generated"
    leaning = first_contact(*[{"generated_face": 0.5, "lip_sync": -0.5}] * 6)
    assert (leaning.reason.code, leaning.checks["lip_sync"]) == ("first_contact", "pass")


def test_listening_in_view_keeps_the_verdict_and_leaving_loses_it():
    assert final([OWNER] * 10 + [HintCode.NO_SPEECH] * 60).verdict == "genuine"
    assert final([OWNER] * 10 + [HintCode.NO_FACE] * 2).verdict == "genuine"
    assert final([OWNER] * 30 + [HintCode.NO_FACE] * 6).verdict == "inconclusive"
    gone = final([OWNER] * 10 + [HintCode.NO_FACE] * 13 + [HintCode.NO_SPEECH] * 200)
    assert gone.verdict == "inconclusive"


@pytest.mark.parametrize("card", [HintCode.NO_FACE, HintCode.MULTIPLE_FACES])
def test_a_document_may_hide_the_face_briefly(card):
    turn = [OWNER] * 4 + [HintCode.NO_SPEECH] * 12
    assert final(turn * 2 + [card] * 10 + [HintCode.NO_SPEECH] * 3).verdict == "genuine"


@pytest.mark.parametrize(
    ("before", "lost", "verdict"),
    [(20, 15, "inconclusive"), (100, 15, "genuine"), (900, 61, "inconclusive")],
)
def test_a_long_loss_is_borne_only_by_a_call_that_dwarfs_it(before, lost, verdict):
    result = final([OWNER] * before + [HintCode.NO_MEDIA] * lost + [OWNER] * 15)
    assert result.verdict == verdict
    assert verdict == "genuine" or (result.reason.code, result.next_step) == ("no_media", "retry")


def test_a_call_that_was_mostly_unseen_is_inconclusive():
    result = final([HintCode.FROZEN_VIDEO] * 60 + [OWNER] * 10)
    assert (result.verdict, result.reason.code) == ("inconclusive", "frozen_video")


def test_a_gap_between_connections_counts_as_unseen():
    before = reduce(Tally.after, steps([OWNER] * 30), Tally())
    assert before.after(next(steps([0.6], start=31))).verdict == "genuine"
    assert before.after(next(steps([0.6], start=45))).verdict == "inconclusive"


@given(any_call, st.floats(0, 60))
def test_all_but_genuine_has_a_reason_and_a_next_step(call, min_speech):
    result = final(call, min_speech)
    assert (result.reason is None) == (result.next_step is None) == (result.verdict == "genuine")
    assert tuple(result.checks) == CHECK_NAMES
    assert result.verdict != "genuine" or result.speech_seconds >= round(min_speech, 2)


def test_missing_speech_is_stated_and_excuses_no_suspect():
    short = final([OWNER] * 6, min_speech=10)
    assert (short.speech_needed, short.next_step) == (4, "retry")
    assert (short.verdict, short.reason.code) == ("inconclusive", "too_little_speech")
    assert final([OWNER] * 10, min_speech=10).verdict == "genuine"
    assert final([STRANGER] * 6, min_speech=10).verdict == "suspect"


@pytest.mark.parametrize(
    ("evidence", "code"),
    [
        ({"talking_identity": -5, "face_shape": -4}, "other_person"),
        ({"talking_identity": 1, "face_match": -5}, "other_person"),
        ({"talking_identity": -5, "face_shape": 4}, "forgery"),
    ],
)
def test_a_suspicion_names_its_kind(evidence, code):
    result = final([evidence] * 8)
    assert (result.verdict, result.reason.code, result.next_step) == ("suspect", code, "review")


@given(any_call, any_call)
def test_one_replayed_window_makes_any_call_suspect(before, after):
    result = final([*before, {"talking_identity": 4, "replay": -8}, *after])
    assert (result.verdict, result.reason.code) == ("suspect", "replay")
    assert result.checks["replay"] == "fail"


def test_enrolling_again_is_advised_only_when_nothing_leans_against_the_caller():
    faint = {"talking_identity": 0.3, "face_shape": 3, "mouth_texture": 1}
    assert final([faint] * 25).next_step == "re_enrol"
    assert final([faint] * 8).next_step == "retry"
    assert final([faint] * 25 + [{**faint, "talking_identity": -2}]).next_step == "review"
    assert (
        final([dict.fromkeys(faint, 3)] * 5 + [faint | {"face_shape": 0}] * 25).next_step == "retry"
    )
    for name in faint:
        assert final([{**faint, name: -0.2}] * 25).next_step == "retry"


@pytest.mark.parametrize(
    ("statuses", "check", "next_step"),
    [
        ([], "not_run", None),
        (["passed"], "pass", None),
        (["misheard", "unanswered", "passed"], "pass", None),
        (["pending"], "not_run", "retry"),
        (["passed", "pending"], "not_run", "retry"),
        (["passed", "misheard"], "fail", "retry"),
        (["unanswered", "pending"], "fail", "retry"),
        (["interrupted"], "not_run", "retry"),
        (["passed", "interrupted"], "not_run", "retry"),
        (["interrupted", "passed"], "pass", None),
        (["misheard", "interrupted"], "fail", "retry"),
        (["lips_still", "interrupted", "passed"], "fail", "review"),
        (["lips_still"], "fail", "review"),
        (["lips_still", "passed"], "fail", "review"),
    ],
)
def test_only_a_passed_challenge_lets_a_call_end_genuine(statuses, check, next_step):
    result = final([*[OWNER] * 8, *answers(*statuses), OWNER])
    assert (result.checks["challenge"], result.next_step) == (check, next_step)
    assert result.verdict == ("inconclusive" if next_step else "genuine")


def test_a_failed_challenge_lapses_the_rolling_verdict_until_one_passes():
    verdicts = rolling([*[OWNER] * 8, *answers("misheard", "passed"), OWNER])
    assert verdicts[-5:] == ["genuine", *["inconclusive"] * 2, *["genuine"] * 2]


no_pass = st.sampled_from(["pending", "misheard", "unanswered", "lips_still", "interrupted"])


@given(st.lists(st.just(OWNER) | st.sampled_from(HintCode) | no_pass.map(challenge), max_size=30))
def test_without_a_required_pass_no_verdict_is_ever_genuine(call):
    start = Tally(needs_challenge=True)
    for tally in accumulate(steps([OWNER] * 6 + call), Tally.after, initial=start):
        so_far = tally.so_far(is_stale=False)
        assert "genuine" not in (tally.verdict, so_far.verdict, tally.result().verdict)
        assert so_far.reason and tally.outlook()


def test_a_match_that_awaits_its_digits_says_so():
    tally = reduce(Tally.after, steps([OWNER] * 6), Tally(needs_challenge=True))
    assert tally.awaits_challenge
    assert tally.so_far(is_stale=False).reason == tally.outlook()
    assert tally.outlook().code == "challenge_not_asked"
    passed = reduce(Tally.after, answers("passed"), tally)
    assert (passed.verdict, passed.awaits_challenge) == ("genuine", False)


@given(any_call)
def test_a_first_contact_is_never_genuine_when_refolded_from_its_events(call):
    stored = [step.model_dump_json() for step in steps([*call, OWNER], first_contact=True)]
    events = map(
        TypeAdapter(CallEvent).validate_json, [*stored, challenge("passed").model_dump_json()]
    )
    tallies = list(accumulate(events, Tally.after, initial=Tally()))
    for tally in tallies:
        assert "genuine" not in (tally.result().verdict, tally.so_far(is_stale=False).verdict)
    result = tallies[-1].result()
    assert result.next_step == "review"
    assert result.verdict == "suspect" or result.reason.code == "first_contact"


@pytest.mark.parametrize(
    ("waited", "chosen_by", "verdict"),
    [(3, "profile", "genuine"), (60, "profile", "inconclusive"), (60, "agent", "genuine")],
)
def test_only_an_agent_can_say_that_a_meetings_check_begins_late(waited, chosen_by, verdict):
    call = list(steps([HintCode.NOBODY_MATCHES] * waited + [OWNER] * 10))
    for number, step in enumerate(call):
        by = chosen_by if number >= waited else None
        step.faces = MeetingFaces(width=2, height=1, followed=None, chosen_by=by, others=[])
    assert reduce(Tally.after, call, Tally()).result().verdict == verdict
