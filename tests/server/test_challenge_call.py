"""A spoken answer over WebRTC. The server runs in this process, so that its digits are known."""

import asyncio
from functools import partial

import httpx

from server.caller import Caller
from server.listener import Listener
from server.sessions import challenger
from server.settings import load_settings
from server.webrtc.playback import Playback
from server.workspace import Workspace
from streaming.file_source import MediaFile
from tests.spoken import write_spoken_clip
from tests.support import bearer, code_of

KEY = "a key that is long enough"


def test_the_right_digits_pass_once(mien, tmp_path, monkeypatch):
    monkeypatch.setattr(challenger, "new_digits", lambda: "48217")
    video = MediaFile(write_spoken_clip(tmp_path / "answer.mp4", "48217", seconds=10, start=2.5))
    listener = Listener(Workspace(load_settings(home=mien.home, api_key=KEY, port=0)))
    seen = asyncio.Queue()

    async def until(status):
        while (await seen.get()).get("status", "") != status:
            pass

    async def run():
        client = httpx.AsyncClient(base_url=listener.url, headers=bearer(KEY), trust_env=False)
        async with listener.running(), client as http, asyncio.timeout(120):
            caller = Caller(listener.url, KEY)
            call = asyncio.create_task(
                caller.call("owner", partial(Playback, video), seen.put_nowait)
            )
            while (await seen.get())["type"] != "hint":
                pass
            path = f"/v1/sessions/{(await http.get('/v1/sessions')).json()['data'][0]['id']}"
            assert (await http.post(f"{path}/challenges")).json()["digits"] == "48217"
            assert code_of(await http.post(f"{path}/challenges")) == "challenge_pending"
            await until("passed")
            assert (await http.post(f"{path}/challenges")).status_code == 201
            await call
            return (await http.get(f"{path}/report")).json()["report"]

    report = asyncio.run(run())
    assert [x["status"] for x in report["challenges"]] == ["passed", "unanswered"]
    assert report["verdict"] != "genuine"
