"""The tool of the `split_bill` task. Language models are poor at arithmetic, so it is done here."""

from decimal import ROUND_HALF_UP, Decimal
from typing import Annotated

from pydantic import Field

import errandry


@errandry.tool(idempotent=True)
def divide_bill(
    total: Annotated[float, Field(gt=0, le=1_000_000_000, description="The amount of the bill")],
    people: Annotated[int, Field(ge=1, le=10_000, description="The number of people who share the bill")],
    tip_percent: Annotated[float, Field(ge=0, le=100, description="The tip to add, in percent")] = 0,
) -> str:
    """Divides a bill into shares that add up to it, to the cent."""
    cents = int((Decimal(str(total)) * (100 + Decimal(str(tip_percent)))).to_integral_value(ROUND_HALF_UP))
    share, odd_cents = divmod(cents, people)
    tip = f" with a {tip_percent:g}% tip" if tip_percent else ""
    summary = f"The bill{tip} is {_amount(cents)}."
    if not odd_cents:
        return f"{summary} Each person pays {_amount(share)}."
    return f"{summary} {_pay(people - odd_cents)} {_amount(share)} and {_pay(odd_cents)} {_amount(share + 1)}."


def _amount(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"


def _pay(people: int) -> str:
    return "1 person pays" if people == 1 else f"{people} people pay"
