"""Every sentence about what was observed in a call: hints, reasons and challenges.

A sentence says what was seen or heard, and no more.
"""

from dataclasses import dataclass
from typing import Literal

from detector.checks import catalogue
from streaming.hints import HintCode

Form = Literal["live", "past", "file"]


@dataclass(frozen=True)
class Words:
    """One observation: while the call goes on, and once it has ended."""

    live: str
    past: str
    file: str | None = None  # for a recording, which has no connection, camera or microphone


CHECKS = {check.name: check.wording for check in catalogue.CHECKS}

MEANINGS = {
    "genuine": "The caller matches the enrolment. That says nothing of who enrolled.",
    "suspect": "The caller does not match the enrolment or portrait, or is forged or not live.",
    "inconclusive": "There is too little evidence either way. This is no accusation.",
}

LIVENESS = {
    "challenge": (
        "This session required a random challenge, to show that the call was live. It could "
        "not end genuine without a right answer."
    ),
    "attested": (
        "Whoever made the session stated that they knew in another way that the caller was live. "
        "mien did not require spoken digits, and without them a recording can end genuine."
    ),
    None: (
        "This session has no record of how the caller was known to be live. mien did not require "
        "spoken digits, and without them a recording can end genuine."
    ),
}

NEXT_STEPS = {
    "retry": "Hold another call, in a new session.",
    "re_enrol": "Confirm who the person is in another way, then enrol them again.",
    "review": "Review the case, and confirm who the caller is in another way.",
}

_GAPS = "Picture or sound is missing for much of the recording. Use an undamaged copy."
OTHER_SOUND = "The sound does not follow the lips: it may be music, another voice or out of step."
SETUP_ECHO = (
    "A voice was heard when you were asked to stay quiet. If it was not yours, use headphones, "
    "turn the volume down, or find a quieter place."
)
NOT_CONNECTED = "The caller was not connected."
NOT_RECOGNISED = "The face in view was not known to be the caller's."

# The live form speaks to the caller.
HINTS = {
    HintCode.LISTENING: Words(
        "Listening. Please keep talking.",
        "There was not yet enough speech to score.",
        file="There is not yet enough speech to score.",
    ),
    HintCode.NO_SPEECH: Words(
        "No speech is heard. Say a few sentences, with the microphone on.",
        "No speech was heard.",
        file="No speech is heard. Use a video of the person talking, with sound.",
    ),
    HintCode.MOUTH_STILL: Words(
        "There is sound, but the lips are not moving. Speak with your mouth in view, somewhere "
        "quiet.",
        "There was sound, but the lips did not move.",
        file=(
            "There is sound, but the lips are not moving: it may be music or a voice-over. Use a "
            "video of the person talking."
        ),
    ),
    HintCode.ECHO: Words(
        "Your microphone picks up another voice or sound. Use headphones, or turn the speaker "
        "down.",
        "The microphone picked up another voice or sound while the caller listened.",
        file="Another voice or sound is heard while the person listens. It is left out.",
    ),
    HintCode.MOUTH_COVERED: Words(
        "The mouth cannot be made out. Keep hands and objects away from it, in good light.",
        "The mouth could not be made out.",
    ),
    HintCode.NO_MEDIA: Words(
        "No sound or picture is arriving. Check your connection.",
        "No sound or picture arrived.",
        file=_GAPS,
    ),
    HintCode.NO_AUDIO: Words(
        "No sound is arriving. Check that the microphone is on.", "No sound arrived.", file=_GAPS
    ),
    HintCode.NO_VIDEO: Words(
        "No picture is arriving. Check that the camera is on.",
        "No picture arrived, or only a black one.",
        file=_GAPS,
    ),
    HintCode.POOR_CONNECTION: Words(
        "Sound or picture is breaking up. Try a better connection.",
        "Sound or picture broke up.",
        file=_GAPS,
    ),
    HintCode.LOW_FRAME_RATE: Words(
        "The picture is too jerky. Add light, or close other programs.",
        "The picture was too jerky.",
        file="The picture is too jerky. Use a video with more frames a second.",
    ),
    HintCode.FROZEN_VIDEO: Words(
        "The picture is frozen. Check the camera.",
        "The picture was frozen.",
        file="The picture stands still, like a photo. Use a video of the person.",
    ),
    HintCode.NO_FACE: Words("No face is in view. Face the camera.", "No face was in view."),
    HintCode.MULTIPLE_FACES: Words(
        "More than one face is in view. Please be alone in the picture.",
        "More than one face was in view.",
    ),
    HintCode.FACE_TOO_SMALL: Words(
        "The face is too small. Move closer to the camera.", "The face was too small."
    ),
    HintCode.TOO_DARK: Words(
        "The face is too dark. Turn towards a light, with no window behind you.",
        "The face was too dark.",
        file="The face is too dark. Use a video with more light on the face.",
    ),
    HintCode.TOO_BRIGHT: Words(
        "There is too much light on the face. Move out of direct sun, or dim the lamp.",
        "There was too much light on the face.",
        file="There is too much light on the face. Use a video in softer light.",
    ),
    HintCode.TOO_BLURRED: Words(
        "The picture is blurred. Wipe the lens, or try a better connection.",
        "The picture was blurred.",
        file="The picture is blurred. Use a sharper video.",
    ),
    HintCode.FACE_TURNED: Words(
        "The face is turned away. Look towards the camera.", "The face was turned away."
    ),
    HintCode.OVERLOADED: Words(
        "The server is busy and skipped a moment. Please keep talking.", "The server was too busy."
    ),
    HintCode.TOO_MUCH_VIDEO: Words(
        "The picture is too large or too fast for this service. Choose a lower camera resolution.",
        "The picture was too large or too fast for this service.",
    ),
    # These come only in a meeting, and speak to the agent.
    HintCode.OTHER_SPEAKER: Words(
        "Someone else is speaking. Only this person's speech is checked.",
        "Someone else spoke while the person listened.",
        file="Someone else is speaking. Only this person's speech is checked.",
    ),
    HintCode.TILE_TOO_SMALL: Words(
        "The person's video is too small. Pin it, or make the meeting's window larger.",
        "The person's video was too small.",
        file="The person's video is too small. Use a recording in which it is larger.",
    ),
    HintCode.PERSON_HIDDEN: Words(
        "The person is not in the picture. Pin their video, so that it stays in view.",
        "The person was not in the picture.",
        file="The person is not in the picture. Use a part of the meeting that shows them.",
    ),
    HintCode.NOBODY_MATCHES: Words(
        "Nobody in the picture matches the enrolment or portrait. Choose the person to check.",
        "Nobody in the picture matched the enrolment or portrait.",
        file=(
            "Nobody in the picture matches the enrolment or portrait. Choose the face to check, or "
            "use a part of the meeting that shows the person."
        ),
    ),
    HintCode.CHOOSE_FACE: Words(
        "It is not clear who is to be checked. Choose the person in the picture.",
        "It was not clear who was to be checked.",
        file="It is not clear who is to be checked. Choose the face to check.",
    ),
    HintCode.FACE_CHANGED: Words(
        "Another face was chosen, so this session cannot end genuine. Start a new one.",
        "Another face was chosen after speech had been scored.",
    ),
}

# Why a call is not genuine. These speak to the agent. A hint's code can be a reason too.
REASONS = {
    "replay": Words(
        "The picture repeats the enrolment, an earlier call or itself.",
        "The picture repeated the enrolment, an earlier call or itself.",
    ),
    "other_person": Words(
        "The face seems to be another person's.", "The face seemed to be another person's."
    ),
    "forgery": Words(
        "The face does not move or look as the person's does. It may be forged.",
        "The face did not move or look as the person's does. It may have been forged.",
    ),
    "generated": Words(
        "The picture of the face changes in the way that generated video does. It may be forged.",
        "The picture of the face changed in the way that generated video does. It may have been "
        "forged.",
    ),
    "doubted": Words(
        "Part of the call has not matched, though too little to accuse it.",
        "Part of the call did not match, though too little to accuse it.",
        file="Part of the recording did not match, though too little to accuse it.",
    ),
    "other_voice": Words(
        "The voice is unlike the enrolled one. A cold or a poor microphone can also cause that.",
        "The voice was unlike the enrolled one. A cold or a poor microphone can also cause that.",
    ),
    "lips_still": Words(
        "The digits were heard, but the lips did not move with them. No later answer clears that.",
        "The digits were heard, but the lips did not move with them.",
    ),
    "first_contact": Words(
        "There is no enrolment to compare with. Establish who this is by other means.",
        "There was no enrolment to compare with. Establish who this is by other means.",
    ),
    "weak_enrolment": Words(
        "No check is failing, but ample speech gives no clear match. Establish who this is by "
        "other means, and only then enrol them again.",
        "No check failed, but ample speech gave no clear match. Establish who this is by other "
        "means, and only then enrol them again.",
    ),
    "weak_evidence": Words(
        "The match is not clear either way. Talk for ten seconds without a break, in good light.",
        "The match was not clear either way.",
    ),
    "challenge_not_asked": Words(
        "The caller has yet to answer a challenge. mien asks one at a pause in their speech.",
        "The call ended before a challenge was asked, so nothing showed that it was live.",
    ),
    "challenge_pending": Words(
        "The caller has been given a challenge, and has not answered yet.",
        "The call ended while the caller was answering a challenge.",
    ),
    "challenge_interrupted": Words(
        "The challenge was cut short, and the caller has yet to answer a new one.",
        "The last challenge was cut short, before the time to answer was up.",
    ),
    "challenge_lapsed": Words(
        "The caller has reconnected since the challenge, and has yet to answer a new one.",
        "The caller passed a challenge, then reconnected and spoke without passing a new one.",
    ),
    "challenge_not_passed": Words(
        "No right answer to the last challenge is confirmed. Ask again, with the face in view, "
        "somewhere quiet.",
        CHECKS["challenge"].failed,
    ),
    "out_of_view": Words(
        "For too long the caller has been neither heard nor recognised in the picture.",
        "For too long the caller was neither heard nor recognised in the picture.",
    ),
    "too_little_speech": Words(
        "There is too little speech so far. The caller needs to talk for longer.",
        "There was too little speech that could be scored.",
        file="There is too little speech. Use a video in which the person talks for longer.",
    ),
    "expired": Words("Nobody has called in time.", "Nobody called in time. Create a new session."),
    "cancelled": Words("The session is cancelled.", "The session was cancelled."),
}

# How a challenge was answered. These speak to the agent.
_DIGITS = {
    "pending": Words("Waiting for the answer.", "Not answered before the call ended."),
    "passed": Words("Said correctly.", "Said correctly."),
    "misheard": Words("Not understood.", "An answer was heard, but could not be confirmed."),
    "unanswered": Words("No answer was heard.", "No answer was heard in time."),
    "lips_still": Words(
        "Heard, but the lips did not move with them.", "Heard, but the lips did not move with them."
    ),
    "interrupted": Words(
        "Cut short. New digits follow if the caller rejoins.",
        "Cut short, before the time to answer was up.",
    ),
}
_MOVEMENTS = {
    "pending": _DIGITS["pending"],
    "passed": Words("Made correctly.", "Made correctly."),
    "misheard": Words("Not confirmed.", "The right order, by one face in one take, was not seen."),
    "unanswered": Words("No movement was seen.", "No movement was seen in time."),
    "interrupted": Words("Cut short.", _DIGITS["interrupted"].past),
}
CHALLENGES = {"digits": _DIGITS, "movements": _MOVEMENTS}
MOVEMENTS_PASSED = "The caller made the random head movements in their order, in one take."
# The caller is never told of `lips_still`, which would show a forger what to mend.
_DIGITS_TO_CALLER = {
    "pending": "Say these digits aloud, one by one:",
    "passed": "Thank you. The digits were understood.",
    "misheard": "The digits were not understood.",
    "unanswered": "No digits were heard.",
    "interrupted": "The digits were cut short.",
}
_MOVEMENTS_TO_CALLER = {
    "pending": "Face the camera, and follow the arrows with your head.",
    "passed": "Thank you. The movements were seen.",
    "misheard": "The movements could not be followed.",
    "unanswered": "No movements were seen.",
    "interrupted": "The movements were cut short.",
}
CHALLENGES_TO_CALLER = {"digits": _DIGITS_TO_CALLER, "movements": _MOVEMENTS_TO_CALLER}

# What a report makes of a check, or of a stretch of the call.
LABELS = {
    "pass": "Passed",
    "fail": "Failed",
    "unclear": "Unclear",
    "not_run": "Not run",
    "failed": "Check failed",
    "unseen": "Not scored",
}
LEANED = "{title} leaned against the caller, too weakly or too briefly to count as a finding."
OUTWEIGHED = "{title} leaned slightly against the caller, and the other checks outweighed that."
TURNED_OFF = "The operator has turned it off."


def reason_message(code: str, form: Form) -> str:
    """The sentence for a reason's or a hint's code."""
    if code in REASONS:
        words = REASONS[code]
        return {"live": words.live, "past": words.past, "file": words.file or words.past}[form]
    words = HINTS[HintCode(code)]
    # An obstacle seldom lasts for the whole call, so its sentence alone would say too much.
    cause = words.past[0].lower() + words.past[1:]
    past = f"Too little of the call could be scored. The main cause: {cause}"
    return {"live": words.live, "past": past, "file": words.file or words.live}[form]
