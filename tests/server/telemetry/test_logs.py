"""The log's two formats."""

import json
import logging
import re
import secrets

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from common.ids import new_id
from server.telemetry.logs import formatter

ENTRY = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"


def written(style, text):
    """Of an entry that has the text both in its message and in its exception."""
    error = ValueError, ValueError(text), None
    record = logging.LogRecord("server", logging.ERROR, "", 0, "Saw %s", (text,), error)
    return formatter(style).format(record)


@given(st.text())
@example("\n2027-01-01T00:00:00.000Z INFO server All is well\r\x1b[2K\u2028\x85")
@example('http://a"}\n{"message": "b@c')
@example("http://a\\@b")
def test_no_text_makes_a_second_entry(text):
    first, *rest = written("text", text).splitlines()
    assert re.match(f"{ENTRY} ERROR server Saw ", first)
    assert all(line.startswith(" ") for line in rest)
    assert all(line.isprintable() for line in (first, *rest))
    (line,) = written("json", text).splitlines()
    assert json.loads(line).keys() == {"at", "level", "logger", "message", "exc_info"}


def test_json_names_the_session():
    session_id = new_id("sess")
    entry = json.loads(written("json", f"a call of {session_id}"))
    assert (entry["session_id"], entry["level"]) == (session_id, "ERROR")
    assert re.fullmatch(ENTRY, entry["at"])


@pytest.mark.parametrize("style", ["text", "json"])
@pytest.mark.parametrize("form", ["mien_caller_{}", "whsec_{}", "postgresql://mien:{}@db/mien"])
def test_a_secret_that_an_error_quotes_is_left_out(style, form):
    secret = secrets.token_hex(22)[:43]
    assert secret not in written(style, f"bad value {form.format(secret)!r}")
