"""Who refits which profile, when replicas run different checkpoints."""

import io
from dataclasses import replace

import pytest

from profiles.consent import Origin
from profiles.enrolment.fit import Enrolment
from profiles.refits import Refits

SHARPNESS = {"old": 1.0, "new": 2.0}  # tells the fits apart


@pytest.fixture
def fitted(examiner, seconds):
    return lambda to: Enrolment(
        seconds["owner"][:1], replace(examiner.reference, sharpness=SHARPNESS[to]), 10, to, "basis"
    )


@pytest.fixture
def enrolled(jobs, submit, fitted):
    def one():
        jobs.finish(profile := submit(), fitted("old"))
        return profile.id

    return one


def test_replicas_of_two_checkpoints_each_keep_their_fit(
    database, jobs, enrolled, fitted, profiles
):
    profile_id = enrolled()
    old = Refits(database, "old")
    new = Refits(database, "new")

    def fits():
        found = {to: profiles.reference(profile_id, to) for to in SHARPNESS}
        return {to: reference.sharpness for to, reference in found.items() if reference}

    job = new.claim(only_if_asked=False)
    assert (job.id, new.claim(False), fits()) == (profile_id, None, {"old": 1.0})
    new.finish(job, fitted("new"))
    assert (old.claim(False), new.claim(False), fits()) == (None, None, SHARPNESS)
    assert profiles.get(profile_id).checkpoint == "new"

    def add_clips():
        more = jobs.submit_more(
            profile_id, [("a", io.BytesIO())], Origin(method="upload", vouched_by="a key")
        )
        jobs.finish(more, fitted("old"))

    add_clips()
    overtaken = new.claim(False)
    add_clips()
    assert not new.renew(profile_id)
    new.finish(overtaken, fitted("new"))
    assert fits() == {"old": 1.0}
    new.finish(new.claim(False), fitted("new"))
    assert fits() == SHARPNESS


def test_one_that_is_asked_for_goes_first_and_one_that_fails_waits(database, enrolled, travel):
    wanted = enrolled()
    enrolled()
    travel(seconds=1)
    used_last = enrolled()
    refits = Refits(database, "new")
    assert refits.claim(only_if_asked=True) is None
    assert refits.ask(wanted).code == "profile_refitting"
    assert refits.claim(only_if_asked=True).id == wanted
    assert refits.claim(only_if_asked=False).id == used_last

    refits.put_off(wanted)
    assert (refits.ask(wanted).code, refits.claim(True)) == ("profile_outdated", None)
    travel(seconds=61)
    assert refits.claim(only_if_asked=True).id == wanted
