"""Opens a stranger's file, or says what it is instead of a video."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from common.errors import MienError
from streaming.media.file_limits import MAX_PIXELS, MAX_TRACKS

# Only containers that hold their own media: a playlist could point at any file or host.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf"
# These cannot be used either, but opening them lets the message say what the file is.
SOUND_FORMATS = "wav,mp3,flac,aac,aiff,caf,amr"
OPTIONS = {
    "format_whitelist": f"{CONTAINERS},{SOUND_FORMATS}",
    "protocol_whitelist": "",
    "max_streams": str(MAX_TRACKS),
    "max_pixels": str(MAX_PIXELS),  # opening decodes a few frames
}

# How files begin.
_PHOTO = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF.{4}WEBP|II\*\0|MM\0\*|.{4}ftyp(hei[cx]|mif1|avif)", re.DOTALL
)
_PLAYLIST = re.compile(
    rb"(\xef\xbb\xbf)?(#EXTM3U|ffconcat|\[playlist|v=0\s|.*<(MPD|asx)\b)", re.DOTALL
)
_VIDEO = re.compile(rb".{4}ftyp|\x1a\x45\xdf\xa3|RIFF.{4}AVI", re.DOTALL)


@contextmanager
def opened(source: Path | bytes, name: str) -> Iterator[InputContainer]:
    head = b""
    try:
        with _without_a_name(source) as nameless:
            head = nameless.peek()[:512]
            if _PHOTO.match(head):
                raise photo(name)
            with av.open(nameless, "r", options=OPTIONS) as container:
                yield container
    except PermissionError as error:
        raise _unreadable(f"You may not read {name}.") from error
    except (av.FFmpegError, OSError) as error:
        raise _explain(head, name) from error


@contextmanager
def _without_a_name(source: Path | bytes) -> Iterator[io.BufferedReader]:
    """Given only the bytes, FFmpeg goes by content and never by the file's name."""
    if isinstance(source, bytes):
        yield io.BufferedReader(io.BytesIO(source))
        return
    with source.open("rb") as file, open(file.fileno(), "rb", closefd=False) as nameless:
        yield nameless


def photo(name: str) -> MienError:
    return MienError(
        "no_video_track", f"{name} is a photo. Use a video of the person speaking, with sound."
    )


def cut_off(name: str) -> MienError:
    return _unreadable(f"{name} is cut off or damaged. Copy, upload or record it again.")


def without_media(name: str) -> MienError:
    return _unreadable(
        f"{name} holds no picture or sound of its own: it is cut off, or only points to other "
        "files. Use the whole recording."
    )


def unknown_codec(name: str, kind: str) -> MienError:
    return _unreadable(
        f"The {kind} of {name} is in a format that mien cannot decode. Export it as H.264 with AAC."
    )


def _explain(head: bytes, name: str) -> MienError:
    if not head:
        return _unreadable(f"{name} is empty. Copy, upload or record it again.")
    if _VIDEO.match(head):
        return cut_off(name)
    if _PLAYLIST.match(head):
        return _unreadable(f"{name} is a playlist, which mien never follows. Use the video itself.")
    return _unreadable(
        f"{name} is not a video that mien can read. Use an MP4, MOV, WebM or MKV recording."
    )


def _unreadable(message: str) -> MienError:
    return MienError("unreadable_file", message)
