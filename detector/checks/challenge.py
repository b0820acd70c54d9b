"""Did the caller answer the random challenge? `streaming/challenges` reads the answer."""

from detector.checks.base import Check, Wording


class RandomChallenge(Check[None]):
    """Its outcome is that of the whole call, so it reads no window."""

    name = "challenge"
    wording = Wording(
        title="Challenge",
        passed="The caller said the random digits in time, and the lips moved with them.",
        failed="No right answer to the last challenge was confirmed.",
        not_run="No digits or movements were asked for.",
    )
