"""`errandry status`"""

import json

import click

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.runtime.roles import ROLES
from errandry.settings import Settings
from errandry_services.cli.connection import deployed_settings
from errandry_services.cli.database import with_database
from errandry_services.cli.tables import print_table


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print the status as JSON.")
def command(as_json: bool) -> None:
    """Show workers, backlog and totals, for all tenants.

    It exits with 1 unless both stores pass their checks and every role is alive.
    """
    summary = _read_summary(deployed_settings())
    if as_json:
        click.echo(json.dumps(summary, indent=2))
    else:
        _show(summary)
    if summary["faults"]:
        raise SystemExit(1)


def _read_summary(settings: Settings) -> Json:
    from errandry.bus import Bus
    from errandry.store import Database, metrics
    from errandry.store.health import Fault, Health, no_worker

    if settings.database_url is None:
        fix = "Start it with `errandry up`, or set ERRANDRY_DATABASE_URL and ERRANDRY_REDIS_URL."
        raise ErrandryError("not_running", f"Errandry is not running in {settings.home}. {fix}")

    async def read(db: Database) -> tuple[Json, list[Fault]]:
        bus = Bus(settings.required("redis_url"))
        try:
            health = Health(db, bus, settings.workers.lease_s, logs=False)
            await health.check()
            return await metrics.read(db), health.faults
        finally:
            await bus.close()

    found, of_stores = with_database(read)
    totals = {
        name: {row["label"]: row["count"] for row in found["counters"] if row["name"] == name}
        for name in ("turns_completed", "turns_failed", "turns_cancelled", "summaries")
    }
    faults = [str(fault) for fault in of_stores]
    faults += [no_worker(role)["detail"] for role in ROLES if not found["roles"][role]["workers"]]
    return {
        "faults": faults,
        **{name: found[name] for name in ("roles", "low_priority_jobs", "pending_approvals", "webhooks")},
        "turns": {"queued": found["queued_turns"]}
        | {status: sum(totals[f"turns_{status}"].values()) for status in ("completed", "failed", "cancelled")},
        "failures": totals["turns_failed"],
        "summaries": totals["summaries"],
    }


def _show(summary: Json) -> None:
    rows = [
        [name, role["workers"], f"{role['busy']}/{role['slots']}", role["backlog"], _age(role), role["backing_off"]]
        for name, role in summary["roles"].items()
    ]
    print_table(["role", "workers", "busy", "backlog", "oldest", "backing off"], rows)
    click.echo(f"\nTurns: {_counts(summary['turns'])}")
    if summary["failures"]:
        click.echo(f"Failures: {_counts(summary['failures'])}")
    if summary["summaries"]:
        click.echo(f"Summaries: {_counts(summary['summaries'])}")
    if summary["low_priority_jobs"]:
        click.echo(f"Summaries, documents and runs of cases: {summary['low_priority_jobs']:,} open")
    click.echo(f"Approvals: {summary['pending_approvals']:,} pending")
    webhooks = summary["webhooks"]
    oldest = f", the oldest for {_age(webhooks)}" if webhooks["pending"] else ""
    click.echo(f"Webhook deliveries: {webhooks['pending']:,} pending{oldest}")
    click.echo("\n" + " ".join([*summary["faults"], "See `errandry doctor`."]) if summary["faults"] else "\nReady.")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _age(queue: Json) -> str:
    return f"{queue['oldest_s']:,.1f} s" if queue["oldest_s"] else "-"
