"""Lists as CSV, in which a spreadsheet program takes no text for a formula, number or date."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from operator import attrgetter
from typing import Any

from common.text import without_hidden
from common.times import timestamp
from server.tables import CallSession
from storage.paging import Page, Paging

ROWS_AT_ONCE = 1000
BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not read UTF-8

Columns = Mapping[str, Callable[[Any], object]]

# The start of a formula, in both widths; text that is a truth value, or begins as a number or a
# date does; and an apostrophe, so that a program can always take the first one off again.
_NOT_PLAIN = re.compile(
    r"\s*([-=+@\uff1d\uff0b\uff0d\uff20'#(.$€£\d]|(true|false)\s*$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ ./-]?\d)",
    re.IGNORECASE,
)


def _attributes(*names: str, **paths: str) -> Columns:
    return {name: attrgetter(path) for name, path in ({x: x for x in names} | paths).items()}


def _of_the_decision(field: str) -> Callable[[CallSession], object]:
    return lambda session: (session.decision or {}).get(field)


SESSIONS: Columns = {
    **_attributes("id", "created_at", "ended_at", "reference", "profile_id"),
    "profile_name": lambda session: session.profile and session.profile.name,
    **_attributes(first_contact="is_first_contact"),
    **_attributes("source", "liveness", "state", "verdict", reason="reason_code"),
    **_attributes("next_step"),
    "score": lambda session: (session.result or {}).get("score"),
    "speech_seconds": lambda session: (session.result or {}).get("speech_seconds"),
    "decision": _of_the_decision("outcome"),
    "decided_by": _of_the_decision("by"),
    "note": _of_the_decision("note"),
    "metadata": lambda session: session.labels or None,
}
PROFILES: Columns = {
    **_attributes("id", "created_at", "name", reference="case_reference"),
    **_attributes("status", "speech_seconds"),
    "vouched_by": lambda profile: next((x["vouched_by"] for x in profile.enrolments), None),
}
ENROLMENT_LINKS: Columns = {
    **_attributes("id", "created_at", "expires_at", "name", reference="case_reference"),
    **_attributes("status", "tries_left", "vouched_by", "profile_id"),
}
AUDIT: Columns = {
    **_attributes("id", at="created_at"),
    **_attributes("actor", "action", "subject"),
}


def as_csv(columns: Columns, page_of: Callable[[Paging], Page[Any]]) -> Iterator[str]:
    """Gives the file a page at a time, so that no list is too long for the memory."""
    yield BYTE_ORDER_MARK + _lines([[*columns]])
    paging: Paging | None = Paging(ROWS_AT_ONCE)
    while paging:
        page = page_of(paging)
        yield _lines([[cell(read(row)) for read in columns.values()] for row in page.rows])
        paging = Paging(ROWS_AT_ONCE, page.next_cursor) if page.next_cursor else None


def cell(value: object) -> object:
    match value:
        case bool():
            return json.dumps(value)
        case datetime():
            return timestamp(value)
        case dict():
            return json.dumps(value, ensure_ascii=False)
        case str() if _NOT_PLAIN.match(without_hidden(value)):
            return f"'{value}"
    return value


def _lines(rows: list[list[Any]]) -> str:
    """Every cell is quoted, as some programs split an unquoted one at a semicolon."""
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    return file.getvalue()
