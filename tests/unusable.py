"""Files that have no answer, each with the code and the words of its refusal."""

import struct
from dataclasses import replace
from fractions import Fraction
from functools import cache

import cv2
import numpy as np

from streaming.synthetic import OWNER
from tests.recordings import Recorder, Take, resized
from tests.variants import BROWSER, cover


@cache
def _take():
    return Take.synthetic(OWNER, 3)


def recorded(recorder, edit=lambda take: take):
    return lambda folder: recorder.write(edit(_take()), folder)


def written(name, content):
    def write(folder):
        (folder / name).write_bytes(content(folder) if callable(content) else content)
        return folder / name

    return write


def photo(suffix):
    return written("me.mp4", lambda _: cv2.imencode(suffix, _take().pictures[0])[1].tobytes())


def altered(recorder, change):
    return written(recorder.name, lambda folder: change(recorded(recorder)(folder).read_bytes()))


def cut(recorder):
    return altered(recorder, lambda content: content[: len(content) // 3])


def playlist(text):
    def content(folder):
        return text.format(recorded(Recorder("real.ts"))(folder)).encode()

    return written("list.mp4", content)


def reference_movie(folder):
    """QuickTime's index of a movie, with an alias to the file that has the frames."""
    real = recorded(Recorder("real.mov"))(folder)
    path = bytes(real) + b"\0" * (len(bytes(real)) % 2)
    alias = bytes(154) + struct.pack(">hh", 2, len(path)) + path + struct.pack(">hh", -1, 0)

    def box(kind, content):
        return struct.pack(">I4s", 8 + len(content), kind) + content

    def rewrite(boxes):
        while boxes:
            size, kind = struct.unpack_from(">I4s", boxes)
            content, boxes = boxes[8:size], boxes[size:]
            if kind in (b"moov", b"trak", b"mdia", b"minf", b"dinf"):
                yield box(kind, b"".join(rewrite(content)))
            elif kind != b"mdat":
                yield box(kind, content[:8] + box(b"alis", alias) if kind == b"dref" else content)

    return written("reference.mov", b"".join(rewrite(real.read_bytes())))(folder)


def timed(change):
    return lambda take: replace(take, times=change(take.times))


def growing(recorder, width, height):
    """The last of four frames is of that size."""

    def lens(picture, time):
        return picture if time < 0.1 else np.zeros((height, width, 3), np.uint8)

    return recorded(replace(recorder, lens=lens), lambda take: take.keeping([0, 1, 2, 3]))


def _two_frames(take):
    return take.keeping([0, 1])


def _crowded(take):
    return replace(take, times=np.arange(1500) / 1000, pictures=take.pictures * 20)


MKV, TS = Recorder("a.mkv"), Recorder("a.ts")
PCM = replace(MKV, audio="pcm_s16le")
PHOTO, SOUND_ONLY = ("no_video_track", "is a photo"), ("no_video_track", "sound only")
CUT_OFF, PLAYLIST = ("unreadable_file", "cut off"), ("unreadable_file", "is a playlist")
TOO_LONG, TOO_LARGE = ("too_long", "over 30 minutes"), ("beyond_limits", "larger than 8K")
STRETCHED = "beyond_limits", "stretched"

# These are refused before a frame is decoded.
UNUSABLE = {
    "jpeg": (photo(".jpg"), *PHOTO),
    "png": (photo(".png"), *PHOTO),
    "webp": (photo(".webp"), *PHOTO),
    "photo with a voice": (recorded(Recorder(), lambda take: take.keeping([0])), *PHOTO),
    "wav": (recorded(Recorder("a.wav", video=None, audio="pcm_s16le")), *SOUND_ONLY),
    "song with a cover": (recorded(Recorder(video=None, before=cover(attached=True))), *SOUND_ONLY),
    "no sound": (recorded(Recorder(audio=None)), "no_audio_track", "has no sound"),
    "empty": (written("a.mp4", b""), "unreadable_file", "is empty"),
    "letter": (written("a.mp4", b"Dear bank,"), "unreadable_file", "not a video"),
    "cut before its index": (cut(Recorder()), *CUT_OFF),
    "cut after its index": (cut(Recorder(muxing={"movflags": "faststart"})), *CUT_OFF),
    "cut mkv": (cut(MKV), *CUT_OFF),
    "unknown codec": (
        altered(MKV, lambda content: content.replace(b"A_AAC", b"A_NEW")),
        "unreadable_file",
        "cannot decode",
    ),
    "concat list": (playlist("ffconcat version 1.0\nfile {.name}\n"), *PLAYLIST),
    "hls": (
        playlist("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST"),
        *PLAYLIST,
    ),
    "dash": (playlist('<?xml version="1.0"?><MPD><BaseURL>{}</BaseURL></MPD>'), *PLAYLIST),
    "reference movie": (reference_movie, "unreadable_file", "points to other files"),
    "glued": (altered(TS, lambda content: 2 * content), "timestamps_restart", "backwards"),
    "long, with no stated length": (recorded(BROWSER, timed(lambda x: 1000 * x)), *TOO_LONG),
    "a leap of years": (recorded(MKV, timed(lambda x: x + 1e8 * (x > 1))), *TOO_LONG),
    "too wide": (recorded(Recorder(lens=resized(8400, 1080)), _two_frames), *TOO_LARGE),
    "a sliver": (recorded(Recorder(lens=resized(2000, 16)), _two_frames), *STRETCHED),
    "absurd pixels": (recorded(Recorder(pixel_aspect=Fraction(200)), _two_frames), *STRETCHED),
    "1000 fps": (
        recorded(Recorder(lens=resized(32, 32)), _crowded),
        "beyond_limits",
        "frames a second",
    ),
    "100 Hz": (recorded(replace(PCM, rate=100)), "beyond_limits", "100 Hz"),
    "768 kHz": (recorded(replace(PCM, rate=768_000)), "beyond_limits", "768000 Hz"),
    "24 channels": (
        recorded(replace(PCM, layout="22.2"), lambda take: take.sounding(take.sound.repeat(24, 0))),
        "beyond_limits",
        "channels",
    ),
}
