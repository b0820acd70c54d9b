"""Why a recording cannot be used. A caller's hints would speak of a connection or a camera."""

from streaming.hints import MESSAGES, HintCode
from streaming.outcome import Result

OTHER_SOUND = "The sound does not follow the lips: it may be music, another voice or out of step."

_GAPS = "Picture or sound is missing for much of the recording. Use an undamaged copy."
_INSTEAD: dict[str, str] = {
    HintCode.NO_SPEECH: "No speech is heard. Use a video of the person talking, with sound.",
    HintCode.MOUTH_STILL: (
        "There is sound, but the lips are not moving: it may be music or a voice-over. Use a video "
        "of the person talking."
    ),
    HintCode.FROZEN_VIDEO: "The picture stands still, like a photo. Use a video of the person.",
    **dict.fromkeys(
        (HintCode.NO_MEDIA, HintCode.NO_AUDIO, HintCode.NO_VIDEO, HintCode.POOR_CONNECTION), _GAPS
    ),
}


def message_of(code: HintCode) -> str:
    return _INSTEAD.get(code, MESSAGES[code])


def reworded(result: Result) -> Result:
    if result.reason is None:
        return result
    message = _INSTEAD.get(result.reason.code, result.reason.message)
    if result.checks.get("lip_sync") == "fail":
        message = f"{message} {OTHER_SOUND}"
    return result.model_copy(
        update={"reason": result.reason.model_copy(update={"message": message})}
    )
