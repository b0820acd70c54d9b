"""Taking added clips out of a profile, and what a profile must be read and scored with."""

import io
import json
import zipfile
from dataclasses import replace

import pytest
from sqlalchemy import update

from common.errors import MienError
from detector.features import FEATURES_VERSION, Features
from profiles import store
from profiles.additions import additions_of
from profiles.consent import Origin
from profiles.enrolment.fit import Enrolment
from profiles.tables import Clip, Profile
from storage.audit import AuditFilter
from storage.paging import Paging
from tests.fixtures.postgres import on_both_databases


@pytest.fixture
def owner(services):
    return services.profiles.find("owner").id


@pytest.fixture
def add(services, owner, examiner, seconds):
    """Stores clips of the stranger as accepted, without a fit. Each has the given length."""

    def one(*lengths, refusal=None):
        files = [("video.mp4", io.BytesIO())] * len(lengths)
        job = services.jobs.submit_more(owner, files, Origin(method="upload", vouched_by="desk"))
        if refusal:
            return services.jobs.fail(job, refusal)
        added = [Features.join(seconds["stranger"])[:length] for length in lengths]
        clips = [*services.profiles.clips(owner), *added]
        services.jobs.finish(job, Enrolment(clips, examiner.reference, 30, job.checkpoint, "b"))
        return additions_of(services.profiles.get(owner))[-1].id

    return one


def added_lengths(services, owner):
    return [len(clip) for clip in services.profiles.clips(owner)[2:]]


def code_from(action, *arguments):
    with pytest.raises(MienError) as refusal:
        action(*arguments)
    return refusal.value.code


def change(services, table, **values):
    with services.database.begin() as db:
        db.execute(update(table).values(**values))


@on_both_databases
def test_no_call_is_compared_with_clips_that_were_taken_out(
    services, owner, add, new_session, examiner
):
    first = add(50)
    wrong = add(51, 52)
    last = add(53)
    add(54, refusal=MienError("different_people", "No."))
    waiting = new_session()
    live = new_session()
    services.lifecycle.go_live(live)
    read_before = services.profiles.get(owner)

    assert services.people.take_out_addition(owner, wrong, None, "an admin") == [live]
    assert added_lengths(services, owner) == [50, 53]
    assert [one.id for one in additions_of(services.profiles.get(owner))] == [first, last]
    assert [services.sessions.get(x).state for x in (waiting, live)] == ["created", "cancelled"]
    stale = Enrolment([], examiner.reference, 30, services.models.weights.id, "b")
    services.profiles.refits.finish(read_before, stale)
    assert code_from(services.sessions.examiner, waiting) == "profile_refitting"
    assert services.profiles.refits.claim(only_if_asked=True).id == owner
    assert (
        code_from(services.people.take_out_addition, owner, wrong, None, "") == "addition_not_found"
    )

    actions = [
        row.action for row in services.audit.page(Paging(5), AuditFilter(subject=owner)).rows
    ]
    stages = ["add_clips.refused", "add_clips.asked", "add_clips", "add_clips.asked"]
    assert actions == [f"profile.{stage}" for stage in ("remove_clips", *stages)]


def test_additions_whose_clips_are_unknown_go_together_and_only_on_request(services, owner, add):
    old = add(50)
    add(51, 52)
    change(services, Profile, addition_sizes=[])  # as 0.1.0 stored them
    recent = add(53)
    for keep, code in ((None, "addition_not_separable"), (4, "addition_not_separable")):
        assert code_from(services.people.take_out_addition, owner, old, keep, "") == code
    # The first video alone has less speech than any enrolment, so there were more.
    assert code_from(services.people.take_out_addition, owner, old, 1, "") == "too_little_speech"
    services.people.take_out_addition(owner, old, 2, "")
    assert added_lengths(services, owner) == [53]
    assert [one.id for one in additions_of(services.profiles.get(owner))] == [recent]


def test_the_command_takes_out_and_refits_and_prints_an_old_name_safely(mien, services, owner, add):
    before = services.profiles.get(owner).speech_seconds
    addition = add(100)
    change(services, Profile, name="own\u202eer")
    printed = mien.run("profiles", "take-out", owner, addition, expect=0).stdout
    shown = mien.run("profiles", "show", owner, expect=0).stdout
    assert "own\\u202eer" in printed and "\u202e" not in printed + shown
    profile = json.loads(shown)
    assert (profile["name"], profile["additions"]) == ("own\u202eer", [])
    assert (profile["speech_seconds"], profile["refitting"]) == (before, False)
    assert services.profiles.examiner(owner)


def test_clips_keep_their_version_and_only_an_unreadable_one_is_refused(
    services, owner, add, monkeypatch
):
    monkeypatch.setattr(store, "FEATURES_VERSION", FEATURES_VERSION + 1)
    add(50)
    assert services.profiles.get(owner).features_version == FEATURES_VERSION
    assert services.profiles.examiner(owner)
    monkeypatch.undo()
    assert code_from(services.profiles.examiner, owner) == "profile_outdated"

    change(services, Clip, features_version=3)
    assert services.profiles.examiner(owner)
    change(services, Clip, features_version=2)
    assert code_from(services.profiles.examiner, owner) == code_from(add, 50) == "profile_outdated"
    services.people.export(owner, export := io.BytesIO(), "an admin")
    assert "clips/3.safetensors" in zipfile.ZipFile(export).namelist()


def test_a_refit_names_each_unreadable_profile_on_a_line_of_its_own(mien, services, owner):
    change(services, Clip, features_version=2)
    change(services, Profile, checkpoint="older")
    *_, named, summary = mien.run("profiles", "refit", expect=2).stderr.splitlines()
    assert named.startswith(f"owner ({owner}): ") and summary.startswith("Error: ")


@pytest.mark.parametrize("command", ["serve", "pool", "verify"])
def test_nothing_scores_with_another_checkpoints_calibration(mien, services, owner_call, command):
    foreign = mien.home / "foreign.safetensors"
    replace(services.models.calibration_file, checkpoint="0123456789abcdef").save(foreign)
    arguments = ("owner", owner_call) if command == "verify" else ("--port", 0)
    refused = mien.run(command, *arguments, expect=2, MIEN_CALIBRATION=str(foreign))
    assert "mien evaluate --refit" in " ".join(refused.stderr.split())
