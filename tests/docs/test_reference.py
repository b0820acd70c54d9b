"""The reference pages say what the code does."""

import ast
import re
from typing import get_args

from detector.checks.catalogue import CHECK_NAMES
from server.api.errors import CODES
from server.settings import PREFIX, Settings
from streaming.events import ChallengeStatus
from streaming.hints import HintCode
from streaming.verdict.result import Reason
from streaming.wording import REASONS
from tests.docs import error_table
from tests.docs.pages import ROOT, names, rows, sources


def as_typed(default):
    """A default in the form that a user would give the variable."""
    match default:
        case range():
            return f"{default[0]}-{default[-1]}"
        case tuple() | frozenset():
            return ",".join(default) or "not set"
        case None:
            return "not set"
    return str(default).removeprefix(f"{ROOT}/")


def raised_codes():
    """The code of each `MienError("code", …)` in the source."""
    return {
        node.args[0].value
        for path in sources("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", None) == "MienError"
        and node.args
        and isinstance(node.args[0], ast.Constant)
    }


def test_each_setting_is_listed_once_with_its_default():
    fields = Settings.model_fields.items()
    settings = [(PREFIX + name.upper(), as_typed(field.default)) for name, field in fields]
    assert sorted((name, default) for name, default, _ in rows("settings.md")) == sorted(settings)


def test_the_table_of_api_errors_is_current():
    text = error_table.PAGE.read_text()
    assert text == error_table.with_current_table(text), "run python -m tests.docs.error_table"


def test_every_other_error_is_listed_for_the_commands():
    assert names("errors.md", "Commands") == raised_codes() - set(CODES)


def test_the_overlay_has_the_errors_that_are_listed():
    scripts = "".join(path.read_text() for path in sources("*.js"))
    assert names("errors.md", "The overlay") <= set(re.findall(r'"(\w+)"', scripts))


def test_each_check_hint_and_challenge_status_is_listed():
    assert names("verdicts.md", "The checks") == set(CHECK_NAMES)
    assert names("verdicts.md", "Hints") == set(HintCode)
    assert names("verdicts.md", "Challenges") == set(get_args(ChallengeStatus))


def test_each_reason_is_listed_with_its_next_step():
    listed = {code: next_step for code, _, next_step, _ in rows("verdicts.md", "Reasons")}
    assert listed == {code: Reason.of(code, "past").next_step for code in REASONS}
