"""Reads through a file without decoding it, to choose its tracks and to refuse it early."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from common.errors import MienError
from streaming.media.file_limits import Limits
from streaming.media.file_opening import cut_off, photo, unknown_codec, without_media

# Other containers state no length, and FFmpeg's guess can be far out.
STATES_ITS_LENGTH = ("mov", "matroska", "avi")
# A file is cut off when it lacks more than both. Tools that add a length to a recording guess it.
MAX_MISSING_SECONDS = 1.0
MAX_MISSING_SHARE = 0.1


@dataclass
class Track:
    stream: Stream
    packets: int = 0
    start: float = math.inf
    latest: float = -math.inf
    end: float = -math.inf


@dataclass(frozen=True)
class Contents:
    video: int  # the index of a stream
    audio: int
    seconds: float


def survey(container: InputContainer, limits: Limits) -> Contents:
    tracks = _read_through(container, limits)
    if not any(track.packets for track in tracks):
        raise without_media(limits.name)
    _check_whole(container, tracks, limits.name)
    video = _choose_video(tracks, limits.name)
    audio = _choose_audio(tracks, limits.name)
    seconds = max(video.end, audio.end) - min(video.start, audio.start)
    limits.check_length(seconds)

    # Zeros stand for what a header leaves out. Each decoded frame is checked as well.
    picture = video.stream
    sound = audio.stream
    if isinstance(picture, av.VideoStream) and picture.cctx.width and picture.cctx.height:
        limits.check_picture(picture.cctx.width, picture.cctx.height, pixel_aspect_of(picture))
        limits.check_work(picture.cctx.width * picture.cctx.height * video.packets)
    if isinstance(sound, av.AudioStream) and sound.cctx.sample_rate:
        limits.check_sound(sound.cctx.sample_rate, sound.cctx.channels)
    return Contents(picture.index, sound.index, seconds)


def pixel_aspect_of(stream: av.VideoStream) -> float:
    return float(stream.sample_aspect_ratio or 1)


def _read_through(container: InputContainer, limits: Limits) -> list[Track]:
    """Headers cannot be believed: a browser's recording states no length and 1000 fps."""
    tracks = {stream.index: Track(stream) for stream in container.streams}
    for packet in container.demux():
        stamp = packet.pts if packet.dts is None else packet.dts
        if stamp is None or not packet.time_base or not packet.stream:
            continue
        track = tracks[packet.stream.index]
        tick = float(packet.time_base)
        time = stamp * tick
        track.packets += 1
        track.start = min(track.start, time)
        track.latest = max(track.latest, time)
        track.end = max(track.end, time + (packet.duration or 0) * tick)
        if track.stream.type in ("video", "audio"):
            limits.check_order(time, track.latest)
            limits.check_length(time - track.start)
            limits.check_pace(track.stream.type, track.packets, track.latest - track.start)
    return list(tracks.values())


def _check_whole(container: InputContainer, tracks: list[Track], name: str) -> None:
    if container.duration and container.format.name.startswith(STATES_ITS_LENGTH):
        stated = container.duration / av.time_base
        # Some count the length from zero, and some from the first frame.
        held = max(track.end for track in tracks) - min(0, *(track.start for track in tracks))
        if stated - held > max(MAX_MISSING_SECONDS, MAX_MISSING_SHARE * stated):
            raise cut_off(name)


def _choose_video(tracks: list[Track], name: str) -> Track:
    pictures = [
        track
        for track in _of_kind(tracks, "video")
        if not track.stream.disposition & Disposition.attached_pic
    ]
    if not pictures:
        raise MienError(
            "no_video_track",
            f"{name} has sound only, and no video. Use a recording that shows the person speaking.",
        )
    if not (moving := [track for track in pictures if track.packets > 1]):
        raise photo(name)
    return _as_a_player_would(moving, name)


def _choose_audio(tracks: list[Track], name: str) -> Track:
    if not (sounds := _of_kind(tracks, "audio")):
        raise MienError(
            "no_audio_track",
            f"{name} has no sound. Use a video of the person speaking, with the microphone on.",
        )
    return _as_a_player_would(sounds, name)


def _of_kind(tracks: Iterable[Track], kind: str) -> list[Track]:
    return [track for track in tracks if track.stream.type == kind and track.packets]


def _as_a_player_would(tracks: list[Track], name: str) -> Track:
    """The first that is marked as the default, or else the first, of those with a decoder."""
    if not (known := [track for track in tracks if track.stream.codec_context is not None]):
        raise unknown_codec(name, tracks[0].stream.type)
    return max(known, key=lambda track: bool(track.stream.disposition & Disposition.default))
