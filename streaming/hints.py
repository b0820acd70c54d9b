"""Why a second could not be scored."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum


class HintCode(StrEnum):
    LISTENING = "listening"
    NO_SPEECH = "no_speech"
    MOUTH_STILL = "mouth_still"
    ECHO = "echo"
    MOUTH_COVERED = "mouth_covered"
    NO_MEDIA = "no_media"
    NO_AUDIO = "no_audio"
    NO_VIDEO = "no_video"
    POOR_CONNECTION = "poor_connection"
    LOW_FRAME_RATE = "low_frame_rate"
    FROZEN_VIDEO = "frozen_video"
    NO_FACE = "no_face"
    MULTIPLE_FACES = "multiple_faces"
    FACE_TOO_SMALL = "face_too_small"
    TOO_DARK = "too_dark"
    TOO_BRIGHT = "too_bright"
    TOO_BLURRED = "too_blurred"
    FACE_TURNED = "face_turned"
    OVERLOADED = "overloaded"
    TOO_MUCH_VIDEO = "too_much_video"
    # Only in a meeting.
    OTHER_SPEAKER = "other_speaker"
    TILE_TOO_SMALL = "tile_too_small"
    PERSON_HIDDEN = "person_hidden"
    NOBODY_MATCHES = "nobody_matches"
    CHOOSE_FACE = "choose_face"
    FACE_CHANGED = "face_changed"


# These find no fault with the picture: the caller may be listening, or have just begun.
SILENT = frozenset(
    {
        HintCode.LISTENING,
        HintCode.NO_SPEECH,
        HintCode.NO_AUDIO,
        HintCode.ECHO,
        HintCode.OTHER_SPEAKER,
    }
)
# A listener's microphone may also pick up a voice that is as loud as their own, such as a radio's.
NOT_TALKING = SILENT | {HintCode.MOUTH_STILL}


def commonest(codes: Iterable[HintCode | None]) -> HintCode:
    """The main obstacle in a recording, or `LISTENING` if it was only too short."""
    counts = Counter(code for code in codes if code and code != HintCode.LISTENING)
    if HintCode.FACE_CHANGED in counts:  # it comes once, and is for good
        return HintCode.FACE_CHANGED
    return counts.most_common(1)[0][0] if counts else HintCode.LISTENING
