"""A new checkpoint needs no new video and no command."""

import shutil

import pytest
from sqlalchemy import update

from detector.weights.checkpoint import Checkpoint, save
from profiles.tables import Profile
from streaming.synthetic import STRANGER
from tests.fixtures.calibrations import write_calibration_for
from tests.support import code_of, wait_for


@pytest.fixture(scope="module")
def upgrade(checkpoint, models, tmp_path_factory):
    """The variables that select slightly different weights."""
    folder = tmp_path_factory.mktemp("upgrade")
    network = {name: array * 1.001 for name, array in checkpoint.network.items()}
    save(folder / "new.safetensors", checkpoint.sizes, checkpoint.front_end, network)
    write_calibration_for(folder / "new.safetensors", folder / "calibration.safetensors")
    (folder / "models").mkdir()
    for path in models.folder.glob("[!.]*.*"):
        (folder / "models" / path.name).symlink_to(path.absolute())
    return {
        "MIEN_CHECKPOINT": str(folder / "new.safetensors"),
        "MIEN_CALIBRATION": str(folder / "calibration.safetensors"),
        "MIEN_MODELS": str(folder / "models"),
    }


def test_a_server_refits_a_profile_that_other_weights_made(mien, services, checkpoint):
    with services.database.begin() as db:
        db.execute(update(Profile).values(checkpoint="older"))

    def is_refitted():
        server.hurry_enrolments()
        return server.profile("owner")["checkpoint"] == checkpoint.id

    with mien.serve() as server:
        wait_for(is_refitted)
        assert server.new_session()["state"] == "created"


@pytest.mark.slow
def test_a_server_refits_by_itself_while_an_older_one_serves_on(mien, upgrade, owner_call):
    with mien.serve() as old, mien.serve(**upgrade) as new:
        before = old.profile("owner")
        early = new.http.post("/v1/sessions", json={"profile_id": before["id"]})
        assert (early.status_code, code_of(early)) == (503, "profile_refitting")
        assert early.headers["Retry-After"]
        wait_for(lambda: old.profile("owner")["checkpoint"] != before["checkpoint"])
        assert new.new_session() and old.new_session()
        assert new.profile("owner")["enrolments"] == before["enrolments"]
    assert mien.json("verify", "owner", owner_call, **upgrade)["verdict"] == "genuine"


@pytest.mark.slow
def test_verify_refits_what_it_needs(mien, upgrade, stranger_call):
    assert mien.json("verify", "owner", stranger_call, expect=1, **upgrade)["verdict"] == "suspect"
    assert "refitted: 0" in mien.run("profiles", "refit", expect=0, **upgrade).stdout


@pytest.mark.slow
def test_weights_that_are_replaced_under_a_server_lose_no_enrolment(
    mien, upgrade, checkpoint, clip
):
    in_place = shutil.copy(checkpoint.path, mien.home.with_name("weights.safetensors"))
    with mien.serve(MIEN_CHECKPOINT=str(in_place)) as server:
        shutil.copy(upgrade["MIEN_CHECKPOINT"], in_place)
        profile_id = server.upload("new", clip(STRANGER, 16, seed=5)).json()["id"]
        wait_for(lambda: "wait for a restart" in server.log.read_text())
    with mien.serve(**upgrade) as server:
        assert server.settled(profile_id)["checkpoint"] == Checkpoint.load(in_place).id
