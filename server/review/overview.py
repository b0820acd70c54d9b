"""Counts sessions by the day on which they were made."""

from collections import Counter
from datetime import date, datetime, time, timedelta
from typing import Annotated, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now
from server.sessions.store import SessionFilter, conditions_of
from server.tables import CallSession
from storage.database import Database, snapshot
from streaming.events import Verdict

MAX_DAYS = 366

_QUEUE = SessionFilter(next_step="review", decision="open")


def _zone(name: object) -> object:
    try:
        return ZoneInfo(str(name)).key
    except (KeyError, ValueError, OSError) as error:
        raise ValueError("must name a time zone, such as Europe/Berlin") from error


class Period(BaseModel):
    days: int = Field(default=30, ge=1, le=MAX_DAYS, description="How many, up to `last_day`.")
    last_day: date | None = Field(default=None, description="By default, today.")
    time_zone: Annotated[str, BeforeValidator(_zone)] = Field(
        default="UTC", description="In which the days begin, such as `Europe/Berlin`."
    )


class Day(BaseModel):
    """The sessions that were made on one day."""

    day: date
    sessions: int = Field(description="All of them, with or without a verdict.")
    verdicts: dict[Verdict, int]
    reasons: dict[str, int] = Field(description="Of those that have ended, the commonest first.")


class Overview(BaseModel):
    """How many sessions there were, and how they ended."""

    days: list[Day] = Field(description="Oldest first, with those that had no session.")
    awaiting_review: int = Field(
        description="Sessions of any day whose `next_step` is `review`, and that nobody has "
        "approved or rejected."
    )


def overview(database: Database, period: Period) -> Overview:
    zone = ZoneInfo(period.time_zone)
    last = period.last_day or now().astimezone(zone).date()
    if not 1972 <= last.year < 9000:
        raise MienError("invalid_request", "The parameter `last_day` must be in 1972 to 8999.")
    with snapshot(database) as db:
        days = [_day(db, last - timedelta(back), zone) for back in reversed(range(period.days))]
        waiting = db.scalar(select(func.count(CallSession.id)).where(*conditions_of(db, _QUEUE)))
    return Overview(days=days, awaiting_review=waiting or 0)


def _day(db: Session, day: date, zone: ZoneInfo) -> Day:
    """A query for each day, as the two kinds of database share no function for time zones."""
    start, end = (datetime.combine(x, time(), zone) for x in (day, day + timedelta(1)))
    groups = CallSession.verdict, CallSession.reason_code
    is_of_the_day = (CallSession.created_at >= start) & (CallSession.created_at < end)
    verdicts: Counter[Verdict | None] = Counter()
    reasons: Counter[str | None] = Counter()
    for verdict, reason, count in db.execute(
        select(*groups, func.count()).where(is_of_the_day).group_by(*groups)
    ):
        verdicts[verdict] += count
        reasons[reason] += count
    return Day(
        day=day,
        sessions=verdicts.total(),
        verdicts={verdict: verdicts[verdict] for verdict in get_args(Verdict)},
        reasons={code: count for code, count in reasons.most_common() if code},
    )
