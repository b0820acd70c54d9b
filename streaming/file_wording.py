"""Hints and results in the words for a recording."""

from streaming.hints import HintCode
from streaming.verdict.result import Result
from streaming.wording import OTHER_SOUND, reason_message


def message_of(code: HintCode) -> str:
    return reason_message(code, "file")


def reworded(result: Result) -> Result:
    if result.reason is None:
        return result
    message = reason_message(result.reason.code, "file")
    if result.checks.get("lip_sync") == "fail":
        message = f"{message} {OTHER_SOUND}"
    return result.model_copy(
        update={"reason": result.reason.model_copy(update={"message": message})}
    )
