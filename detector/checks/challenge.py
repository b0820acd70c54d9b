"""Did the caller say the random digits? `streaming/challenges` listens for them."""

from detector.checks.base import Check, Wording


class SpokenDigits(Check[None]):
    """Its outcome is that of the whole call, so it reads no window."""

    name = "challenge"
    wording = Wording(
        title="Spoken digits",
        passed="The caller said the random digits in time, and the lips moved with them.",
        failed="No right answer to the last digits was confirmed.",
        not_run="No digits were asked for.",
    )
