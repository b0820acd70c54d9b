"""Error rates through the live path: the figures of docs/accuracy.md. Run by `make accuracy`."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from detector.checks import Examiner
from profiles.enrolment import enrol
from streaming.feature_stream import seconds_of
from streaming.file_source import MediaFile
from streaming.verifier import Verifier
from training.variants import VARIANTS

SCORES = {
    "talking_identity": lambda tally: tally.evidence_sums["talking_identity"] / tally.speech,
    "face_shape": lambda tally: tally.evidence_sums["face_shape"] / tally.speech,
    "score": lambda tally: tally.result().score,
}


def run_trials(split, runner, checkpoint):
    """For each kind of trial, pairs of the person tried and the final tally."""

    @cache
    def seconds(video, variant):
        return list(seconds_of(VARIANTS[variant](MediaFile(video)), runner))

    def try_person(person):
        files = [MediaFile(video) for video in sorted(person.glob("enrol/*"))]
        reference = enrol(files, runner, checkpoint, lambda done: None).reference
        trials = [("fake", video, "original") for video in person.glob("fake/*")]
        for video in split.glob("*/genuine/*"):
            if video.parents[1] != person:
                trials.append(("impostor", video, "original"))
            else:
                trials += [(f"owner, {variant}", video, variant) for variant in VARIANTS]
        for kind, video, variant in trials:
            verifier = Verifier(Examiner(runner, checkpoint, reference))
            for second in seconds(video, variant):
                verifier.step(second)
            found[kind].append((person.name, verifier.tally))
            if kind == "owner, original" and video.name.startswith("other"):
                found["owner, other day"].append((person.name, verifier.tally))

    found = defaultdict(list)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(try_person, sorted(split.iterdir())))
    return found


def auc(owners, others, score):
    """In percent, with a 95% interval from resampling people. A trial with no score is a tie."""
    high, low = (
        np.array([score(tally) if tally.speech else np.nan for _, tally in trials])
        for trials in (owners, others)
    )
    wins = 0.5 + 0.5 * np.nan_to_num(np.sign(high[:, None] - low))
    people = sorted({person for person, _ in owners + others})
    random, areas = np.random.default_rng(0), []
    for _ in range(1000):
        drawn = Counter(random.choice(people, len(people)))
        weights = np.outer(*([drawn[person] for person, _ in side] for side in (owners, others)))
        if weights.any():
            areas.append(np.average(wins, weights=weights))
    return 100 * wins.mean(), 100 * np.percentile(areas, [2.5, 97.5])


@pytest.mark.accuracy
@pytest.mark.parametrize(
    ("split", "judged_by", "target"), [("dev", "talking_identity", 95), ("sessions", "score", 98)]
)
def test_owners_are_told_from_impostors(corpus, runner, checkpoint, split, judged_by, target):
    trials = run_trials(corpus / split, runner, checkpoint)
    print(f"\n{split}")
    for kind, pairs in sorted(trials.items()):
        verdicts = Counter(tally.result().verdict for _, tally in pairs)
        unscored = sum(not tally.speech for _, tally in pairs)
        print(f"  {kind}: {dict(verdicts)} of {len(pairs)}, {unscored} with no score")
    for owners in ("owner, original", "owner, other day"):
        for others in sorted({"impostor", "fake"} & set(trials)):
            for name, score in SCORES.items():
                area, interval = auc(trials[owners], trials[others], score)
                print(f"  AUC, {owners} against {others}, {name}: {area:.1f} {interval.round(1)}")
    assert auc(trials["owner, original"], trials["impostor"], SCORES[judged_by])[0] >= target
