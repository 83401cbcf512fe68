"""Tenants, their limits and their usage."""

from datetime import date

from errandry.formats.jsontext import Json
from errandry.store.database import Database
from errandry.store.pages import Paging, page

DEFAULT_TENANT = "default"
ALL_TENANTS = "*"
LIMITS = ("messages_per_minute", "concurrent_turns", "queued_turns", "tokens_per_day")

_FIRST_DAY = "date '0001-01-01'"


async def save(db: Database, name: str, limits: dict[str, int | None]) -> None:
    """Creates the tenant if it is new, and sets the limits given. A value of None removes that limit."""
    values = {"name": name} | {limit: limits[limit] for limit in LIMITS if limit in limits}
    await db.value(
        f"""INSERT INTO tenants ({", ".join(values)}) VALUES ({", ".join(f"%({column})s" for column in values)})
        ON CONFLICT (name) DO UPDATE SET {", ".join(f"{column} = excluded.{column}" for column in values)}
        RETURNING to_json(true)""",
        **values,
    )


async def list_all(db: Database) -> list[Json]:
    found: list[Json] = await db.value(
        f"""SELECT json_agg(t) FROM (
            SELECT name, {", ".join(LIMITS)}, backlog(name), (
                SELECT coalesce(sum(input_tokens + output_tokens), 0) FROM usage WHERE tenant = name AND day = today()
            ) AS tokens_today, (
                SELECT string_agg(trim_scale(cost) || ' ' || currency, ' + ' ORDER BY currency) FROM (
                    SELECT currency, sum(cost) AS cost FROM usage WHERE tenant = name AND day = today() GROUP BY 1) c
            ) AS cost_today FROM tenants ORDER BY name) t"""
    )
    return found


async def add_usage(db: Database, tenant: str, task: str, model: str, spent: Json) -> None:
    await db.call("record_usage", tenant=tenant, task=task, model=model, spent=spent)


async def usage(db: Database, tenant: str, since: date, until: date, paging: Paging) -> Json:
    """`tenant` may be `ALL_TENANTS`. Calls made without prices, or in another currency, have a row of their own."""
    whose = "tenant = ANY (ARRAY(SELECT name FROM tenants))" if tenant == ALL_TENANTS else "tenant = %(tenant)s"
    # Summed a day at a time, so that a page sums only its own days. A row's key is its day and its place in that day.
    rows = f"""SELECT to_jsonb(u) - 'place' AS item, (d.day - {_FIRST_DAY}) || '-' || place AS key
        FROM unnest(ARRAY(
            SELECT DISTINCT day FROM usage
            WHERE {whose} AND day BETWEEN %(since)s AND %(until)s AND day - {_FIRST_DAY} >= %(day)s ORDER BY day
        )) WITH ORDINALITY d (day, number), LATERAL (
            SELECT day, tenant, task, model, sum(calls) AS calls, sum(input_tokens) AS input_tokens,
                   sum(cached_input_tokens) AS cached_input_tokens, sum(output_tokens) AS output_tokens,
                   sum(cache_write_input_tokens) AS cache_write_input_tokens, trim_scale(sum(cost))::text AS cost,
                   currency, row_number() OVER (ORDER BY tenant, task, model, currency) AS place
            FROM usage WHERE {whose} AND day = d.day GROUP BY day, tenant, task, model, currency
        ) u WHERE (d.day - {_FIRST_DAY}, place) > (%(day)s, %(place)s) ORDER BY number, place"""
    day, place = paging.numbers(2)
    return await page(db, rows, paging, tenant=tenant, since=since, until=until, day=day, place=place)
