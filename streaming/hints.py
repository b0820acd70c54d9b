"""Why a second could not be scored, in words for the caller."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum


class HintCode(StrEnum):
    LISTENING = "listening"
    NO_SPEECH = "no_speech"
    MOUTH_STILL = "mouth_still"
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
    TOO_BLURRED = "too_blurred"
    FACE_TURNED = "face_turned"
    OVERLOADED = "overloaded"
    TOO_MUCH_VIDEO = "too_much_video"


MESSAGES = {
    HintCode.LISTENING: "Listening. Please keep talking.",
    HintCode.NO_SPEECH: "No speech is heard. Say a few sentences, with the microphone on.",
    HintCode.MOUTH_STILL: (
        "There is sound, but the lips are not moving. Speak with your mouth in view, somewhere "
        "quiet."
    ),
    HintCode.MOUTH_COVERED: (
        "The mouth cannot be made out. Keep hands and objects away from it, in good light."
    ),
    HintCode.NO_MEDIA: "No sound or picture is arriving. Check your connection.",
    HintCode.NO_AUDIO: "No sound is arriving. Check that the microphone is on.",
    HintCode.NO_VIDEO: "No picture is arriving. Check that the camera is on.",
    HintCode.POOR_CONNECTION: "Sound or picture is breaking up. Try a better connection.",
    HintCode.LOW_FRAME_RATE: "The picture is too jerky. Add light, or close other programs.",
    HintCode.FROZEN_VIDEO: "The picture is frozen. Check the camera.",
    HintCode.NO_FACE: "No face is in view. Face the camera.",
    HintCode.MULTIPLE_FACES: "More than one face is in view. Please be alone in the picture.",
    HintCode.FACE_TOO_SMALL: "The face is too small. Move closer to the camera.",
    HintCode.TOO_DARK: "The face is too dark. Turn towards a light.",
    HintCode.TOO_BLURRED: "The picture is blurred. Wipe the lens, or try a better connection.",
    HintCode.FACE_TURNED: "The face is turned away. Look towards the camera.",
    HintCode.OVERLOADED: "The server is busy and skipped a moment. Please keep talking.",
    HintCode.TOO_MUCH_VIDEO: (
        "The picture is too large or too fast for this service. Choose a lower camera resolution."
    ),
}

# These find no fault with the picture: the caller may be listening, or have just begun.
SILENT = frozenset({HintCode.LISTENING, HintCode.NO_SPEECH, HintCode.NO_AUDIO})
# A listener's microphone may also pick up the agent's voice, or a radio.
NOT_TALKING = SILENT | {HintCode.MOUTH_STILL}


def commonest(codes: Iterable[HintCode | None]) -> HintCode:
    """The main obstacle in a recording, or `LISTENING` if it was only too short."""
    counts = Counter(code for code in codes if code and code != HintCode.LISTENING)
    return counts.most_common(1)[0][0] if counts else HintCode.LISTENING
