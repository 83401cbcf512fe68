"""What a model is told of the date and the time."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from errandry.conversation.context import Entry, TurnContext

UNKNOWN_ZONE = "in UTC; the user's time zone is unknown"
_GAP = timedelta(hours=1)


def knows_zone(context: TurnContext) -> bool:
    return context.user_zone is not None


def prompt_time(context: TurnContext) -> datetime:
    """The time on the user's clock, or else in UTC."""
    return context.local_now if knows_zone(context) else context.now.astimezone(UTC)


def with_zone_warning(day: str, context: TurnContext) -> str:
    """Today's date as written in `day`, with a warning if it may not be the user's."""
    return day if knows_zone(context) else f"{day} ({UNKNOWN_ZONE})"


def prompt_day(context: TurnContext) -> str:
    """Today's weekday and ISO date, with that warning."""
    return with_zone_warning(f"{prompt_time(context):%A %Y-%m-%d}", context)


def sent_time(context: TurnContext, moment: datetime | None) -> str:
    """When a message was sent, or "" if that is as good as now. It is never relative, so a prompt's prefix stays."""
    return _written(context, moment) if moment and _is_apart(context, moment, context.now) else ""


def sent_day(context: TurnContext, timestamp: float | None) -> str:
    """The day of `timestamp`, or "" if that is today."""
    now = prompt_time(context)
    then = datetime.fromtimestamp(timestamp, now.tzinfo) if timestamp else now
    return f"{then:%A} {then.day} {then:%B %Y}" if then.date() < now.date() else ""


def remembering(context: TurnContext, said: Iterable[tuple[str, float | None]]) -> TurnContext:
    """For `when_said`: the context with texts that may have left the window, each with its timestamp."""
    kept = [Entry("user", text, 0, created_at=datetime.fromtimestamp(at, UTC)) for text, at in said if at]
    return replace(context, history=[*kept, *context.history])


def when_said(context: TurnContext, quote: str, text: str) -> TurnContext:
    """The context as of the user's message from which `text` has `quote`, since "tomorrow" counts from then."""
    found = [entry for entry in reversed(context.history) if entry.role == "user" and quote in entry.text]
    whole = [entry for entry in found if entry.text.strip() in text]
    times = (entry.created_at for entry in whole or found if entry.created_at and (whole or text in entry.text))
    return replace(context, now=next(times, context.now))


def sent_times(context: TurnContext, entries: Sequence[Entry]) -> dict[int, str]:
    """By exchange, the time of each that follows a gap, and of the first if that is a gap away from now."""
    begun = {entry.exchange: entry.created_at for entry in reversed(entries) if entry.created_at}
    times = sorted(begun.items())
    if not (times and sent_time(context, times[0][1])):
        return {}
    later = [this for before, this in pairwise(times) if _is_apart(context, before[1], this[1])]
    return {exchange: _written(context, moment) for exchange, moment in (times[0], *later)}


def _is_apart(context: TurnContext, earlier: datetime, later: datetime) -> bool:
    zone = context.user_zone or UTC
    return later - earlier >= _GAP or earlier.astimezone(zone).date() < later.astimezone(zone).date()


def _written(context: TurnContext, moment: datetime) -> str:
    local = moment.astimezone(context.user_zone or UTC)
    return f"{local:%A} {local.day} {local:%B %Y, %H:%M}"
