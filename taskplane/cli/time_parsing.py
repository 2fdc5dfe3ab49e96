"""Parsing a time as people type it."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

import typer

from taskplane.util.clock import now

_MOMENT = re.compile(
    r"(?:(?P<day>\d{4}-\d\d-\d\d)[t ] *)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?"
    r" *(?:(?P<half>[ap])\.?m\.?|(?P<zone>z|[+-]\d\d(?::?\d\d)?))?",
    re.ASCII,
)
_ALIASES = {"noon": "12:00", "midnight": "0:00", "24:00": "0:00"}
_EXAMPLES = "07:00, 7am, 07:00:30 or '2030-01-31 07:00'"


def parse_moment(text: str) -> int:
    return next_moment(text, now())


def next_moment(text: str, after: int) -> int:
    """Parse a future time into epoch milliseconds. Without a date, take the next such time of day."""
    typed = " ".join(text.lower().split())
    with suppress(ValueError, OverflowError):
        if (match := _MOMENT.fullmatch(_ALIASES.get(typed, typed))) and (match["minute"] or match["half"]):
            today = datetime.fromtimestamp(after / 1000).date()
            days = [today + timedelta(days=n) for n in range(-1, 3)]  # The date may differ in another zone.
            for day in [date.fromisoformat(match["day"])] if match["day"] else days:
                for fold in (0, 1):  # When the clocks go back, an hour comes twice.
                    moment = datetime.combine(day, _time_of_day(match)).replace(fold=fold)
                    if (found := round(moment.timestamp() * 1000)) > after:
                        return found
            raise typer.BadParameter(f"{typed} has passed")
    raise typer.BadParameter(f"{text!r} is not a time; write one like {_EXAMPLES}")


def _time_of_day(match: re.Match[str]) -> time:
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    return time.fromisoformat(f"{hour:02}:{minute:02}:{second:02}{(match['zone'] or '').upper()}")
