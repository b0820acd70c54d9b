"""The rolling and the final verdict: a pure fold over a call's events."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from detector.calibration import fusion
from detector.calibration.fusion import Outcome, log_odds_of, outcomes, probability
from detector.checks import face_match, replay, voice_match
from detector.checks.catalogue import WEIGHED_CHECKS
from streaming.events import CallEvent, Challenge, Score, Verdict
from streaming.hints import SILENT, HintCode, commonest
from streaming.verdict import presence
from streaming.verdict.challenge_history import ChallengeHistory
from streaming.verdict.presence import Presence
from streaming.verdict.result import NextStep, Reason, Result
from streaming.verdict.voice_history import VoiceHistory

__all__ = ["THRESHOLDS", "NextStep", "Reason", "Result", "Tally"]

GENUINE_FROM = 0.7
GENUINE_UNTIL = 0.55
# Little speech gives a middling score to anyone. The score that a call needs rises with its speech.
SETTLED_SPEECH = 10.0
SETTLED_SCORE = 0.8
DOUBTED_FROM = 0.25  # a call that rolls this low, or ends on such a window, is in doubt
# Any owner dips sooner or later, so a long call outweighs dips that are rare and brief.
SHORT_CALL_SPEECH = 20.0
BORNE_DOUBT_SHARE = 0.05  # of the speech beyond that
MAX_BORNE_DIP = 8.0  # seconds of speech: one odd moment stays in the window for so long
SUSPECT_FROM = 0.15
# More speech has more chances of a low score. This is in log-odds, for each factor of e.
LONG_CALL_LEEWAY = 0.2
SUSPECT_AT_THE_END_FROM = 0.1  # for a call that was too short to be accused while it ran
MIN_SPEECH_TO_ACCUSE = 4.0  # seconds: a suspicion is for good, so one short window cannot raise it
MIN_SPEECH_TO_ACCUSE_AT_THE_END = 2.0  # when no more is coming that could clear it
MIN_SPEECH_TO_BLAME_THE_ENROLMENT = 20.0
STRANGERS_SHAPE = -1.0  # as evidence. Many forgeries are a little out of shape
# A shape alone lowers the score too slowly to show that someone else spoke for a few seconds.
PLAINLY_ANOTHER_SHAPE = -2.0
MAX_SPEECH_OF_ANOTHER_FACE = 2.5
FINDING_IF_SUSPECT = -1.0  # as evidence. In other calls a check must fail outright
MEMORY_SECONDS = 3.0  # of speech. Windows overlap, so their evidence is averaged and never summed
_OF_WINDOWS = {name for name, check in WEIGHED_CHECKS.items() if check.reads_whole_window}
_OF_WINDOWS.add("voice_match")

THRESHOLDS: dict[str, float] = {
    "genuine_from": GENUINE_FROM,
    "genuine_until": GENUINE_UNTIL,
    "settled_speech_seconds": SETTLED_SPEECH,
    "settled_score": SETTLED_SCORE,
    "doubted_from": DOUBTED_FROM,
    "borne_doubt_share": BORNE_DOUBT_SHARE,
    "max_borne_dip_seconds": MAX_BORNE_DIP,
    "suspect_from": SUSPECT_FROM,
    "long_call_leeway": LONG_CALL_LEEWAY,
    "suspect_at_the_end_from": SUSPECT_AT_THE_END_FROM,
    "min_speech_to_accuse": MIN_SPEECH_TO_ACCUSE,
    "check_fails_outright": fusion.FAILS_OUTRIGHT,
    "max_brief_absence_seconds": presence.MAX_BRIEF_SECONDS,
    "max_absence_share": presence.MAX_ABSENCE_SHARE,
    "max_unseen_share": presence.MAX_UNSEEN_SHARE,
    "face_match_distance": face_match.ENROLMENT_WITHIN,
    "portrait_distance": face_match.PORTRAIT_WITHIN,
    **{f"voice_likeness_over_{n}_seconds": bar for n, bar in voice_match.SAME_VOICE_FROM.items()},
    **{f"replay_likeness_over_{n}_frames": bar for n, bar in replay.REPLAY_FROM.items()},
}


@dataclass(frozen=True)
class Dips:
    """The stretches in which a call was in doubt. Lengths are in seconds of speech."""

    lowest: float = 0.5  # of the rolling score
    current: float = 0.0
    longest: float = 0.0
    total: float = 0.0
    of_another_face: float = 0.0  # the present stretch, or one that was too long

    def after(self, rolling: float, score: Score) -> "Dips":
        is_dip = rolling <= DOUBTED_FROM
        current = self.current + score.new_speech if is_dip else 0.0
        of_another_face = self.of_another_face
        if score.evidence.get("face_shape", 0) < PLAINLY_ANOTHER_SHAPE:
            of_another_face += score.new_speech
        elif of_another_face < MAX_SPEECH_OF_ANOTHER_FACE:
            of_another_face = 0.0
        return Dips(
            lowest=min(self.lowest, rolling),
            current=current,
            longest=max(self.longest, current),
            total=self.total + is_dip * score.new_speech,
            of_another_face=of_another_face,
        )

    def are_borne_by(self, speech: float) -> bool:
        are_slight = (
            self.lowest > SUSPECT_FROM
            and self.longest <= MAX_BORNE_DIP
            and self.total < BORNE_DOUBT_SHARE * (speech - SHORT_CALL_SPEECH)
        )
        was_one_face = self.of_another_face < MAX_SPEECH_OF_ANOTHER_FACE
        return was_one_face and (self.lowest > DOUBTED_FROM or are_slight)


@dataclass(frozen=True)
class Tally:
    """All that the verdict needs to know of a call's events so far."""

    needs_challenge: bool = False  # nothing is genuine without a passed one
    is_unattended: bool = False
    verdict: Verdict = "inconclusive"  # as of the last event
    is_match: bool = False  # the last step would be genuine, challenges aside
    hint: HintCode | None = None  # of the last step
    log_odds: float = 0.0
    doubt: float = 0.0  # as `log_odds`, but never above zero: past trust delays no accusation
    is_trusted: bool = False
    was_ever_trusted: bool = False
    dips: Dips = field(default_factory=Dips)
    voice: VoiceHistory = field(default_factory=VoiceHistory)
    lowest_score: float = 1.0
    last_score: float = 0.0
    suspicion: Score | None = None  # the window that raised it, or that showed a replay
    speech: float = 0.0
    first_spoke: float | None = None  # the time by which the first scored speech had begun
    log_odds_sum: float = 0.0  # weighted by new speech, so that each second counts once
    evidence_sums: Mapping[str, float] = field(default_factory=dict)  # likewise
    presence: Presence = field(default_factory=Presence)
    hints: Counter[HintCode] = field(default_factory=Counter)
    is_first_contact: bool = False
    challenges: ChallengeHistory = field(default_factory=ChallengeHistory)

    @property
    def end(self) -> float:
        return self.presence.end

    @property
    def rolling(self) -> float:
        return probability(self.log_odds)

    @property
    def evidence(self) -> dict[str, float]:
        """Each check's mean over the call."""
        return {name: total / self.speech for name, total in self.evidence_sums.items()}

    @property
    def worst_evidence(self) -> dict[str, float]:
        """Each check's mean, or its evidence in the window that raised a suspicion if lower.

        For a voice that changed during the call, it is that of its worst window.
        """
        evidence = self.evidence
        if self.voice.has_changed:
            evidence["voice_match"] = self.voice.lowest
        for name, worst in self.suspicion.evidence.items() if self.suspicion else ():
            evidence[name] = min(worst, evidence.get(name, worst))
        return evidence

    @property
    def findings(self) -> set[str]:
        """The checks that were against the caller clearly and for long enough to say so."""
        bar = FINDING_IF_SUSPECT if self.suspicion else fusion.FAILS_OUTRIGHT
        is_long = self.speech >= MIN_SPEECH_TO_ACCUSE
        return {
            name
            for name, value in self.worst_evidence.items()
            if (is_long and value < (bar if name in WEIGHED_CHECKS else 0))
            or (name == "replay" and value < 0)
        }

    @property
    def challenge(self) -> Outcome:
        return self.challenges.outcome(self.needs_challenge)

    @property
    def awaits_challenge(self) -> bool:
        """Whether only a challenge keeps the rolling verdict from being genuine."""
        is_beyond_repair = self.challenges.answer == "lips_still"
        return self.is_match and self.verdict != "genuine" and not is_beyond_repair

    def after(self, event: CallEvent) -> "Tally":
        # Trust outlasts a pause or one bad window, but neither is itself called genuine.
        tally = replace(self, challenges=self.challenges.after(event))
        if isinstance(event, Challenge):
            is_match = self.is_match
        elif isinstance(event, Score):
            tally = tally._watch(self.presence.after(event))._weigh(event)
            is_match = tally.is_trusted and event.score >= 0.5
        else:
            tally = tally._watch(self.presence.after(event))
            if self.is_unattended and not tally.challenges.speech_on_connection:
                tally = tally._await_speech()
            tally = replace(tally, hint=event.code, hints=tally.hints + Counter([event.code]))
            is_match = False

        verdict: Verdict = "inconclusive"
        if tally.suspicion is not None:
            verdict = "suspect"
            is_match = False
        elif is_match and not tally.challenges.objection(self.needs_challenge):
            verdict = "genuine"
        return replace(tally, verdict=verdict, is_match=is_match)

    def result(self, min_speech: float = 0) -> Result:
        """The verdict on the whole call, were it to end now. `min_speech` is in seconds."""
        evidence = self.worst_evidence
        log_odds = self.log_odds_sum / (self.speech or 1)
        if self.suspicion:
            log_odds = min(log_odds, log_odds_of(self.suspicion.score))
        checks = {
            **outcomes(evidence, log_odds, self.is_first_contact),
            "challenge": self.challenge,
        }
        needed = max(0.0, round(min_speech - self.speech, 2))
        ends_badly = (
            probability(max(self.log_odds, self.doubt)) <= SUSPECT_AT_THE_END_FROM and log_odds < 0
        )

        verdict: Verdict
        code: str | None
        if self.suspicion or (ends_badly and self.speech >= MIN_SPEECH_TO_ACCUSE_AT_THE_END):
            verdict = "suspect"
            code = _accusation(evidence, self.is_first_contact)
        else:
            code = self._shortfall(probability(log_odds), checks, needed)
            verdict = "inconclusive" if code else "genuine"
        reason = Reason.of(code, "past") if code else None
        return Result(
            verdict=verdict,
            score=probability(log_odds) if self.speech else None,
            checks=checks,
            speech_seconds=round(self.speech, 2),
            speech_needed=needed,
            reason=reason,
            next_step=reason.next_step if reason else None,
        )

    def outlook(self, min_speech: float = 0) -> Reason | None:
        """Why a call that goes on would not be genuine if it ended now."""
        reason = self.result(min_speech).reason
        return Reason.of(reason.code, "live") if reason else None

    def so_far(self, is_stale: bool, min_speech: float = 0) -> Result:
        """The result of a call that goes on, under its rolling verdict."""
        result = self.result(min_speech)
        verdict = self.verdict
        code = result.reason.code if result.reason else None
        if verdict == "genuine" and not is_stale:
            code = None
        elif verdict != "suspect":
            verdict = "inconclusive"
            if hint := HintCode.NO_MEDIA if is_stale else self.hint:
                code = hint
            elif self.is_match:
                code = self.challenges.shortfall(self.needs_challenge)
            elif result.verdict != verdict:
                code = "weak_evidence"
        reason = Reason.of(code, "live") if code else None
        return result.model_copy(update={"verdict": verdict, "reason": reason, "next_step": None})

    def _watch(self, seen: Presence) -> "Tally":
        """An absence wears trust down, so that whoever comes back is judged afresh."""
        tally = replace(self, presence=seen)
        if seen.absence > presence.MAX_BRIEF_SECONDS:
            return replace(tally, log_odds=min(self.log_odds, 0.0), is_trusted=False)
        if seen.absence > presence.MAX_GLANCE_SECONDS:
            return replace(tally, log_odds=min(self.log_odds, log_odds_of(GENUINE_FROM)))
        return tally

    def _await_speech(self) -> "Tally":
        """Each unattended connection is a whole check, which begins with its first score.

        So the caller may take time to find light. Only what was against them carries over.
        """
        end = self.end
        waiting = Presence(end=end, last_seen=end, waited=end, was_clicked=True)
        return replace(self, presence=waiting, log_odds=min(self.log_odds, 0.0), is_trusted=False)

    def _weigh(self, score: Score) -> "Tally":
        window = log_odds_of(score.score)
        speech = self.speech + score.new_speech
        log_odds = _remember(self.log_odds, window, score.new_speech)
        log_odds_sum = self.log_odds_sum + window * score.new_speech
        doubt = min(0.0, _remember(self.doubt, window, score.new_speech))
        sums = dict(self.evidence_sums)
        for name, value in score.evidence.items() if score.new_speech else ():
            sums[name] = sums.get(name, 0.0) + value * score.new_speech

        first_spoke = self.first_spoke
        if first_spoke is None:
            first_spoke = score.window.end - score.new_speech
        if speech and score.window.start <= first_spoke:
            # It holds all the speech so far, so it replaces the windows that saw only a part.
            log_odds_sum = window * speech
            sums |= {name: x * speech for name, x in score.evidence.items() if name in _OF_WINDOWS}
            # Alone it may neither accuse, nor win trust back after a window that cast doubt.
            afresh = _remember(0.0, window, speech)
            doubt = max(doubt, min(0.0, afresh))
            log_odds = afresh if self.lowest_score > DOUBTED_FROM else min(afresh, log_odds)

        rolling = probability(log_odds)
        leeway = LONG_CALL_LEEWAY * math.log(max(1.0, speech / SHORT_CALL_SPEECH))
        is_low = probability(doubt + leeway) <= SUSPECT_FROM and score.score < 0.5
        accuses = is_low and speech >= MIN_SPEECH_TO_ACCUSE
        is_replay = score.evidence.get("replay", 0) < 0
        is_first_contact = self.is_first_contact or score.first_contact
        bar = GENUINE_UNTIL if self.is_trusted else GENUINE_FROM
        is_trusted = rolling >= bar and not is_first_contact
        return replace(
            self,
            log_odds=log_odds,
            doubt=doubt,
            is_trusted=is_trusted,
            was_ever_trusted=self.was_ever_trusted or is_trusted,
            dips=self.dips.after(rolling, score),
            voice=self.voice.after(score),
            lowest_score=min(self.lowest_score, score.score),
            last_score=score.score,
            hint=None,
            suspicion=score if is_replay or (accuses and not self.suspicion) else self.suspicion,
            speech=speech,
            first_spoke=first_spoke,
            log_odds_sum=log_odds_sum,
            evidence_sums=sums,
            is_first_contact=is_first_contact,
        )

    def _shortfall(self, score: float, checks: Mapping[str, Outcome], needed: float) -> str | None:
        """The code of the gravest reason why a call that is not suspect is not genuine."""
        if self.challenges.answer == "lips_still":
            return "lips_still"
        if not self.speech:
            return self._hindrance()
        if self.is_first_contact:
            return "first_contact"
        is_doubted = self.last_score <= DOUBTED_FROM or not self.dips.are_borne_by(self.speech)
        has_failed = any(checks[name] == "fail" for name in self.evidence_sums)
        # This comes first, so that hiding or falling silent never earns a plain retry.
        if is_doubted and (self.speech >= MIN_SPEECH_TO_ACCUSE or _is_stranger(self.evidence)):
            return "doubted"
        if checks["voice_match"] == "fail" and self.speech >= MIN_SPEECH_TO_ACCUSE:
            return "other_voice"
        if not self.presence.covers_the_call:
            return self._hindrance()
        if needed:
            return "too_little_speech"
        if code := self.challenges.shortfall(self.needs_challenge):
            return code
        speeches = MIN_SPEECH_TO_ACCUSE, SETTLED_SPEECH
        bar = np.interp(self.speech, speeches, (GENUINE_UNTIL, SETTLED_SCORE))
        # A good start must not carry a call that someone else may have taken over.
        ends_well = self.is_trusted and self.rolling >= min(bar, GENUINE_FROM)
        if ends_well and score >= bar and not (is_doubted or has_failed):
            return None
        if self.speech < MIN_SPEECH_TO_ACCUSE:
            return self._hindrance()
        return "weak_enrolment" if self._blames_the_enrolment() else "weak_evidence"

    def _blames_the_enrolment(self) -> bool:
        """Advice to enrol again must not reach an impostor, so nothing may lean against the caller.

        A call that was trusted for a while shows that the enrolment works: it may be a takeover.
        """
        return (
            self.speech >= MIN_SPEECH_TO_BLAME_THE_ENROLMENT
            and not self.was_ever_trusted
            and self.lowest_score > DOUBTED_FROM
            and "face_shape" in self.evidence_sums
            and min(self.evidence.values()) >= 0
        )

    def _hindrance(self) -> str:
        """What most kept the caller from being seen or heard."""
        if not self.end:
            return HintCode.NO_MEDIA
        codes = list(self.hints.elements())
        if self.speech and not self.presence.covers_the_call:
            faults = [code for code in codes if code not in SILENT]
            return commonest(faults) if faults else "out_of_view"
        code = commonest(codes)
        return "too_little_speech" if code == HintCode.LISTENING else code


def _remember(average: float, window: float, speech: float) -> float:
    """Moves a rolling average towards a window that brought this much speech."""
    return average + (1 - math.exp(-speech / MEMORY_SECONDS)) * (window - average)


def _accusation(evidence: Mapping[str, float], is_first_contact: bool) -> str:
    if evidence.get("replay", 0) < 0:
        return "replay"
    if _is_stranger(evidence):
        return "other_person"
    return "generated" if is_first_contact else "forgery"


def _is_stranger(evidence: Mapping[str, float]) -> bool:
    return evidence.get("face_shape", 0) < STRANGERS_SHAPE or evidence.get("face_match", 0) < 0
