"""One real clip and one forgery, by every way in. Run it with -s to see the scores."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.fixtures import bot
from tests.server.fixtures.calling import complete, play
from tests.server.fixtures.senders import send_by_ffmpeg
from tests.server.test_recording_jobs import put, settled
from tests.support import Mien

pytestmark = pytest.mark.slow

PERSON = "dev/d03"
CLIPS = {"genuine/other-session-1.mp4": ("genuine", 0), "fake/wav2lip-1.mp4": ("suspect", 1)}
SOCKETS = [("h264", {"b_frames": 2}), ("jpeg", {"quality": 90}), ("jpeg", {"quality": 60})]
POOR_SOCKETS = [("h264", {"crf": "35"}), ("jpeg", {"quality": 40})]
TOLERANCE = 0.1


@pytest.fixture(scope="module")
def server(models, corpus, tmp_path_factory):
    (home := tmp_path_factory.mktemp("server") / "home").mkdir()
    mien = Mien(home, MIEN_CHECKS_OFF="replay")
    mien.run("enroll", "owner", corpus / PERSON / "enrol/1.mp4", "--consent", expect=0)
    with mien.serve() as running:
        yield running


def by_socket(server, path, video, quality):
    session = server.new_session()
    messages = bot.recorded(path, video, **quality)
    with bot.ready(server, session, video=video) as socket:
        bot.send_in_time(socket, messages)
    return shown(f"{video} {quality}", complete(server, session))


def shown(way, result):
    print(way, result["verdict"], result["score"], (result["reason"] or {}).get("code"))
    return result


@pytest.mark.parametrize("name", CLIPS)
def test_a_clip_scores_alike(server, corpus, name):
    path = corpus / PERSON / name
    verdict, status = CLIPS[name]
    from_file = shown("verify", server.mien.json("verify", "owner", path, expect=status))
    play(server, session := server.new_session(), path)
    good = [shown("whip", complete(server, session))]
    send_by_ffmpeg(server, session := server.new_session(), path)
    good += [shown("ffmpeg", complete(server, session))]
    good += [shown("upload", settled(server, put(server, server.new_session(), path)))]
    with ThreadPoolExecutor(len(SOCKETS)) as pool:
        good += pool.map(lambda way: by_socket(server, path, *way), SOCKETS)
        poor = list(pool.map(lambda way: by_socket(server, path, *way), POOR_SOCKETS))
    for result in good:
        assert result["verdict"] == verdict
        assert result["score"] == pytest.approx(from_file["score"], abs=TOLERANCE)
    assert {result["verdict"] for result in poor} <= {verdict, "inconclusive"}
