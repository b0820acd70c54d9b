"""What a profile says of its own strength."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update

from cli.commands.profiles import SURVEYS_A_LISTING
from detector.checks.catalogue import CHECKS
from detector.checks.generated_face import Flow
from detector.features import Features
from profiles.strength import Survey, separate_days, strength_of
from profiles.tables import Clip, Profile

START = datetime(2027, 1, 4, 23, 50, tzinfo=UTC)


@pytest.fixture
def good(seconds, examiner):
    survey = Survey.of([Features.join(seconds["owner"])], examiner.reference)
    return survey.model_copy(update={"check_keys": [check.key for check in CHECKS]})


def strength(survey, speech=60, hours=(0, 30)):
    parts = [{"at": (START + timedelta(hours=x)).isoformat()} for x in hours]
    found = strength_of(
        Profile(survey=survey.model_dump(), speech_seconds=speech, enrolments=parts)
    )
    return found.level, [one.code for one in found.improvements]


def test_each_lack_gives_its_advice(good):
    assert strength(good) == ("strong", [])
    assert strength(good, speech=30) == ("fair", ["more_speech"])
    assert strength(good, speech=12) == ("weak", ["more_speech"])
    assert strength(good, hours=(0, 1)) == ("fair", ["another_day"])  # though midnight has passed
    assert strength(good.model_copy(update={"sharpness": -3})) == ("weak", ["sharper_picture"])
    older = [key.replace("lip_sync.v", "lip_sync.v0") for key in good.check_keys]
    assert strength(good.model_copy(update={"check_keys": older})) == ("fair", ["missing_checks"])


def test_the_survey_sees_a_small_face_and_what_was_never_measured(good, seconds, examiner):
    clip = Features.join(seconds["owner"])
    small = Survey.of([replace(clip, placement=clip.placement / 2)], examiner.reference)
    assert small.face_pixels == pytest.approx(good.face_pixels / 2, abs=1)
    assert strength(small)[1][0] == "larger_face"

    old = replace(clip, extracted={k: v for k, v in clip.extracted.items() if k != Flow.key()})
    keys = [set(Survey.of(x, examiner.reference).check_keys) for x in ([old, clip], [old])]
    assert [key.partition(".")[0] for key in keys[0] - keys[1]] == ["generated_face"]


@given(st.lists(st.integers(0, 24 * 30), min_size=1))
def test_days_are_never_more_than_the_time_allows(hours):
    days = separate_days([START + timedelta(hours=x) for x in hours])
    assert 1 <= days <= min(len(set(hours)), 1 + (max(hours) - min(hours)) // 12)


def test_a_profile_from_before_an_upgrade_is_surveyed_unless_it_is_unreadable(services, mien):
    def change(table, **values):
        with services.database.begin() as db:
            db.execute(update(table).values(**values))

    made = strength_of(services.profiles.find("owner"))
    assert (made.clips, made.days, made.missing_checks[:1]) == (2, 1, ["face_match"])
    change(Profile, survey=None)
    assert [services.profiles.survey_next() for _ in range(2)] == [True, False]
    assert strength_of(services.profiles.find("owner")) == made
    change(Profile, survey=None)
    shown = json.loads(mien.run("profiles", "show", "owner", expect=0).stdout)
    assert shown["strength"] == made.model_dump()
    change(Profile, survey=None)
    change(Clip, features_version=2)
    assert not services.profiles.survey_next()


def test_a_listing_after_an_upgrade_reads_the_clips_of_only_a_few_profiles(services, mien):
    with services.database.begin() as db:
        db.execute(update(Profile).values(survey=None))
        for number in range(SURVEYS_A_LISTING):
            for table, key in ((Profile.__table__, "id"), (Clip.__table__, "profile_id")):
                first = db.execute(select(table).limit(1)).mappings().one()
                db.execute(table.insert().values({**first, key: f"prof_{number}"}))
    listed = mien.json("profiles", "list")["data"]
    assert [x["strength"] for x in listed].count(None) == 1
