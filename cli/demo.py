"""The demonstration: drawn callers, and everything else real."""

import asyncio
import secrets
import tempfile
from functools import partial
from pathlib import Path

from cli import output
from cli.caller import Caller
from cli.installation import scratch_settings
from cli.output import out
from cli.playback import Playback
from server.listener import Listener
from server.services import Services
from streaming.media.file_source import MediaFile
from streaming.synthetic import OWNER, STRANGER, write_clip

NAME = "Synthetic caller"
ENROLMENT_SECONDS = 24
CALL_SECONDS = 10


def run_demo(keep: Path | None) -> None:
    out.print(
        "These callers are synthetic: drawn faces with generated voices. The enrolment, the WebRTC "
        "calls and the scores are real. No profile is kept.\n"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        videos = keep or folder
        videos.mkdir(parents=True, exist_ok=True)
        key = secrets.token_urlsafe()
        services = Services(scratch_settings(folder, key))
        services.models.warm_up()

        out.print(
            f"Enrolling the synthetic caller from {ENROLMENT_SECONDS} s of video", style="bold"
        )
        video = write_clip(videos / "demo-enrolment.mp4", OWNER, ENROLMENT_SECONDS)
        with output.progress_bar("Enrolling") as progress:
            services.profiles.enrol(NAME, [video], consent=True, actor="demo", progress=progress)

        calls = {
            "A call from the same synthetic caller, saying something new": write_clip(
                videos / "demo-call.mp4", OWNER, CALL_SECONDS, seed=1
            ),
            "A call from a synthetic stranger": write_clip(
                videos / "demo-stranger.mp4", STRANGER, CALL_SECONDS, seed=2
            ),
        }
        asyncio.run(_make_calls(Listener(services.settings, services.models), key, calls))


async def _make_calls(listener: Listener, key: str, videos: dict[str, Path]) -> None:
    async with listener.running():
        for title, video in videos.items():
            out.print(f"\n{title}", style="bold")
            caller = Caller(listener.url, key)
            camera = partial(Playback, MediaFile(video))
            output.print_result(await caller.call(NAME, camera, output.print_event))
