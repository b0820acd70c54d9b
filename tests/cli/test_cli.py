import json
import subprocess
import sys
from typing import get_args

import pytest

from cli import output
from common.errors import MienError
from streaming.events import Challenge, ChallengeStatus
from streaming.synthetic import OWNER, STRANGER
from tests.support import CALL_CHECKS, CHECKS

ALL_PASS = dict.fromkeys(CHECKS, "pass") | dict.fromkeys(CALL_CHECKS, "not_run")


def names(mien):
    return [profile["name"] for profile in mien.json("profiles")["data"]]


def test_verify_gives_the_verdict_as_json_an_exit_code_and_a_plot(mien, owner_call, tmp_path):
    result = mien.json("verify", "owner", owner_call, "--plot", tmp_path / "plot.png")
    assert result["verdict"] == "genuine"
    assert result["checks"].items() >= ALL_PASS.items()
    assert [window["window"]["end"] for window in result["windows"]] == [3, 4, 5, 6, 7]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_suspect_and_inconclusive_have_exit_codes_of_their_own(mien, stranger_call, clip):
    assert "suspect" in mien.run("verify", "owner", stranger_call, expect=1).stdout
    silent = mien.json("verify", "owner", clip(voice=False), expect=3)
    assert (silent["score"], silent["reason"]["code"]) == (None, "no_speech")


def test_verify_needs_as_much_speech_as_a_call(mien, clip):
    result = mien.json("verify", "owner", clip(OWNER, 4, seed=2), expect=3)
    assert result["score"] > 0.7
    assert (result["reason"]["code"], result["speech_needed"] > 0) == ("too_little_speech", True)
    assert "keep talking" not in str(result)


@pytest.mark.parametrize("status", get_args(ChallengeStatus))
def test_a_calls_challenge_is_printed(capsys, status):
    event = Challenge(id="chal", status=status, digits="48217", seconds=20, attempt=1)
    output.print_event(event.model_dump())
    assert f"digits 48217  {event.message}" in capsys.readouterr().out


def test_users_text_cannot_steer_the_terminal(capsys):
    text = "Zoë\x1b[2J\r\u202eevil\u200b"
    output.out.print(f"Deleted {text}.")
    output.print_table(["Name"], [[f"{text}\n"]])
    output.report_error(MienError("unreadable", f"{text}\n cannot be used."))
    printed = "".join(capsys.readouterr())
    assert printed.count(r"Zoë\u001b[2J\r\u202eevil\u200b") == 3
    assert printed.replace("\n", "").isprintable()
    assert printed.count("\n") == 4


def test_nothing_vouches_without_talking_identity(mien, owner_call):
    result = mien.json("verify", "owner", owner_call, expect=3, MIEN_CHECKS_OFF="talking_identity")
    assert result["checks"].items() >= {**ALL_PASS, "talking_identity": "not_run"}.items()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"faces": 0}, "No face is in view"),
        ({"audio_track": False}, "has no sound"),
        ({"voice": False}, "No speech was found"),
        ({}, "at least 10 s"),
    ],
)
def test_unusable_footage_names_its_cause_and_leaves_no_profile(mien, clip, options, cause):
    assert cause in mien.run("enroll", "new", clip(**options), "--consent", expect=2).stderr
    assert names(mien) == ["owner"]


@pytest.mark.slow  # tests/profiles has the same refusal, without the command
def test_two_people_do_not_make_one_profile(mien, clip):
    refused = mien.run("enroll", "new", clip(OWNER, 7), clip(STRANGER, 7), "--consent", expect=2)
    assert "different people" in refused.stderr


def test_one_video_does_not_count_twice(mien, owner_call):
    refused = mien.run("enroll", "new", owner_call, owner_call, "--consent", expect=2)
    assert "repeats" in refused.stderr


def test_a_closed_pipe_does_not_read_as_suspect(mien, owner_call):
    command = [mien.program, "verify", "owner", owner_call]
    with subprocess.Popen(command, env=mien.environment, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 2


def test_mistakes_name_their_remedy(mien, owner_call):
    assert "--consent" in mien.run("enroll", "new", owner_call, expect=2).stderr
    assert "already" in mien.run("enroll", "owner", owner_call, "--consent", expect=2).stderr
    assert "[b]x.mp4" in mien.run("verify", "owner", "[b]x.mp4", expect=2).stderr
    unknown = mien.json("verify", "nobody", owner_call, expect=2)
    assert unknown["error"]["code"] == "profile_not_found"
    assert "MIEN_DEVICE" in mien.run("doctor", expect=2, MIEN_DEVICE="abacus").stderr


def test_a_profile_records_its_consent_and_weights(mien, checkpoint):
    profile = json.loads(mien.run("profiles", "show", "owner", expect=0).stdout)
    assert (profile["checkpoint"], profile["basis"]) == (checkpoint.id, checkpoint.basis_id)
    assert profile["consent"]["via"] == "cli"
    assert "agrees" in profile["consent"]["statement"]


def test_doctor_and_models_tell_what_is_missing(mien, tmp_path):
    assert "FAULT" not in mien.run("doctor", expect=0).stdout
    empty = {"MIEN_MODELS": str(tmp_path / "none"), "COLUMNS": "200"}
    assert "mien models fetch" in mien.run("doctor", expect=2, **empty).stdout
    assert mien.run("models", expect=0, **empty).stdout.count("not fetched") == 8


def test_serving_and_verifying_import_no_torch():
    code = "import sys, cli, server.listener; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_help_loads_no_check():
    code = "import sys, cli; sys.exit('detector.checks' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
