"""What a model is told of the date and the time."""

from datetime import UTC, datetime

from errandry.conversation.context import TurnContext

UNKNOWN_ZONE = "in UTC; the user's time zone is unknown"


def knows_zone(context: TurnContext) -> bool:
    return context.user_zone is not None


def prompt_time(context: TurnContext) -> datetime:
    """The time on the user's clock, or else in UTC."""
    return context.local_now if knows_zone(context) else context.now.astimezone(UTC)


def with_zone_warning(day: str, context: TurnContext) -> str:
    """Today's date as written in `day`, with a warning if it may not be the user's."""
    return day if knows_zone(context) else f"{day} ({UNKNOWN_ZONE})"
