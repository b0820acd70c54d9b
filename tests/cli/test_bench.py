"""That each stage runs and reports. How fast it is, no test asks."""

import pytest

from streaming.synthetic import OWNER


@pytest.mark.slow
def test_calls_are_held_at_once(mien, clip):
    video = clip(OWNER, 14, seed=8)
    figures = mien.json("bench", "--only", "calls", "--calls", 2, "--video", video)["figures"]
    notes = {figure["name"]: figure["note"] for figure in figures}
    assert notes["WebRTC calls, 2 at once: CPU a call"].startswith("2 genuine")
    assert [profile["name"] for profile in mien.json("profiles")["data"]] == ["owner"]


def test_a_named_gpu_that_is_not_there_is_an_error(mien, owner_call):
    for arguments in (("verify", "owner", owner_call), ("bench", "--only", "inference")):
        found = mien.json(*arguments, expect=2, MIEN_DEVICE="cuda", CUDA_VISIBLE_DEVICES="")
        assert found["error"]["code"] == "device_unavailable"


@pytest.mark.slow
def test_a_meeting_is_set_beside_direct_calls(mien, clip):
    video = clip(OWNER, 14, seed=8)
    figures = mien.json("bench", "--only", "meeting", "--video", video)["figures"]
    assert [figure["note"][:9] for figure in figures[:3]] == ["1 genuine"] * 3
    assert figures[3]["value"] == figures[2]["value"] / figures[0]["value"]
