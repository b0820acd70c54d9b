"""The server's log, as text or JSON. Whatever a message holds, it makes one entry."""

import logging
import re
import time
from collections.abc import Iterable
from typing import Any, Literal

from pythonjsonlogger.json import JsonFormatter

SESSION_ID = re.compile(r"sess_[0-9a-f]{24}")

# mien logs none of these, but a library's error might quote one.
_SECRETS = re.compile(r"mien_[a-z]+_[\w-]{43,}|whsec_[\w+/=]+|(?<=://)[^/\s@\"]+(?=@)")
_FIELDS = "%(asctime)s %(levelname)s %(name)s %(message)s"

log = logging.getLogger("server.sessions")


class _Plain(logging.Formatter):
    converter = staticmethod(time.gmtime)
    default_time_format = "%Y-%m-%dT%H:%M:%S"
    default_msec_format = "%s.%03dZ"

    def format(self, record: logging.LogRecord) -> str:
        """Only an entry's first line starts at the margin."""
        lines = _SECRETS.sub("[secret]", super().format(record)).splitlines()
        return "\n    ".join(x if x.isprintable() else repr(x)[1:-1] for x in lines)


class _Json(_Plain, JsonFormatter):
    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        if named := SESSION_ID.search(log_data["message"]):
            log_data["session_id"] = named[0]
        return log_data


def formatter(style: Literal["text", "json"]) -> logging.Formatter:
    names = {"asctime": "at", "levelname": "level", "name": "logger"}
    return _Json(_FIELDS, rename_fields=names) if style == "json" else _Plain(_FIELDS)


def configure(style: Literal["text", "json"], level: Literal["info", "debug"]) -> None:
    """Libraries are heard only from warnings up: below that they log addresses and URLs."""
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(style))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("server", "profiles", "storage"):
        logging.getLogger(package).setLevel(level.upper())
    logging.captureWarnings(True)


def log_events(session_id: str, events: Iterable[dict[str, Any]]) -> None:
    """A log outlives erasure, so it holds no verdict."""
    for event in events:
        if event["type"] == "state":
            log.info(
                "Session %s is %s", session_id, event["state"], extra={"state": event["state"]}
            )
