"""What a meeting of four costs a server, beside direct calls from the same person."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle

import av
import psutil

from cli.bench.calls import SECONDS, EncodedVideo, counts_of, hold
from cli.bench.figures import Figure
from cli.bench.scratch_mien import ScratchMien
from streaming.media.file_source import MediaFile
from streaming.media.frames import Media, PictureConverter
from streaming.synthetic import STRANGER, video_frames
from streaming.synthetic.gallery import Place, drawn_in, gallery

SIZE = (1280, 720)
LISTENING_SECONDS = 2


def measure(mien: ScratchMien, video: MediaFile) -> Iterator[Figure]:
    """The person talks throughout, which costs the most."""
    calls: dict[str, tuple[Iterable[Media], bool]] = {
        "A direct call": (video, False),
        "A direct call at 1280×720": (_shown_in(video, gallery(1, SIZE)), False),
        "A meeting of four at 1280×720": (_shown_in(video, gallery(4, SIZE)), True),
    }
    cores = []
    with mien.serve(max_calls=1) as (pid, url):
        for name, (media, is_meeting) in calls.items():
            encoded = EncodedVideo.record(media, SECONDS)
            server = psutil.Process(pid)
            found = asyncio.run(hold(mien, server, url, encoded, 1, is_meeting=is_meeting))
            scored = f"{len(found.delays)} windows scored"
            note = ", ".join([*counts_of(found.verdicts), scored, *counts_of(found.hints)])
            cores.append(found.cores)
            yield Figure(name, found.cores, "cores", note)
    direct, large, meeting = cores
    yield Figure("… over the direct call", meeting / direct, "times")
    yield Figure("… over the direct call at 1280×720", meeting / large, "times")


def _shown_in(video: MediaFile, places: Sequence[Place]) -> Iterator[Media]:
    """Puts the video in the first place, and a drawn listener in each of the others."""
    converter = PictureConverter()
    size = places[-1].width, places[-1].height
    listening = cycle(video_frames(STRANGER, LISTENING_SECONDS, size=size, moving_mouth=False))
    for media in video:
        if isinstance(media.frame, av.VideoFrame):
            own = converter.convert(media.frame, media.pixel_aspect)
            cameras = [own, *[next(listening)] * (len(places) - 1)]
            picture = drawn_in(SIZE, zip(cameras, places, strict=True))
            yield Media(media.time, av.VideoFrame.from_ndarray(picture, "rgb24"))
        else:
            yield media
