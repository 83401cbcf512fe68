"""deploy/: the alert rules under promtool, and the dashboard's queries in a Prometheus that scrapes two gateways."""

import json
import math
import os
import re
import subprocess

import httpx
import pytest
from ruamel.yaml import YAML

from errandry.runtime.roles import ROLES
from errandry.testing import Refusal
from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import free_port, listening
from tests.docs.pages import page_at
from tests.support.needs import need_program
from tests.support.paths import ROOT
from tests.support.scripts import proposal
from tests.support.tool_turns import ToolConversation
from tests.support.waiting import wait_until

DEPLOY = ROOT / "deploy"
RULES = YAML(typ="safe").load(DEPLOY / "alerts.yml")["groups"][0]["rules"]

FAILED, COMPLETED = 'errandry_turns_total{status="failed"}', 'errandry_turns_total{status="completed"}'
REPAIRS, WAITS = (f'errandry_setbacks_total{{remedy="{action}"}}' for action in ("repair", "wait"))
BUSY, SLOTS = 'errandry_slots_busy{role="llm"}', 'errandry_slots{role="llm"}'
WITHIN_30, WITHIN_60, EVER = (f'errandry_first_token_seconds_bucket{{le="{le}"}}' for le in ("30.0", "60.0", "+Inf"))
UNKNOWN = 'errandry_approvals_total{status="unknown"}'

# Each gateway's series, a sample a minute ("START+STEPxCOUNT"), and the alerts that fire at the 40th minute.
CASES = [
    ({"up{}": "1x39 0"}, []),
    ({"up{}": "1x30 0x9"}, ["ErrandryNoGateway"]),
    ({"up{}": "1x20"}, ["ErrandryNoGateway"]),
    ({'errandry_store_fault{code="redis_full"}': "0x39 1"}, []),
    ({'errandry_store_fault{code="redis_full"}': "0x37 1x2"}, ["ErrandryStoreDown"]),
    ({'errandry_workers{role="tools"}': "1x39 0"}, []),
    ({'errandry_workers{role="tools"}': "1x37 0x2"}, ["ErrandryRoleDown"]),
    ({'errandry_workers{role="tools"}': "0x40", 'errandry_backlog{role="tools"}': "0x40"}, ["ErrandryRoleDown"]),
    ({'errandry_workers{role="files"}': "0x40", 'errandry_backlog{role="files"}': "0x40"}, []),
    ({'errandry_workers{role="files"}': "0x40", 'errandry_backlog{role="files"}': "0x37 1x2"}, ["ErrandryRoleDown"]),
    ({'errandry_backlog_oldest_seconds{role="llm"}': "100x40"}, []),
    ({'errandry_backlog_oldest_seconds{role="llm"}': "0x29 0+60x10"}, ["ErrandryBacklogOld"]),
    ({BUSY: "200x40", SLOTS: "256x40"}, []),
    ({BUSY: "0x40", SLOTS: "0x40"}, []),
    ({BUSY: "250x40", SLOTS: "256x40"}, ["ErrandrySlotsFull"]),
    ({FAILED: "0+4x40", COMPLETED: "0+96x40"}, []),
    ({FAILED: "0x30 2x9", COMPLETED: "0x40"}, []),
    ({FAILED: "0+6x40", COMPLETED: "0+94x40"}, ["ErrandryTurnsFailing"]),
    ({WAITS: "0x34 1+5x5"}, []),
    ({WAITS: "0+2x40"}, ["ErrandryModelUnavailable"]),
    ({REPAIRS: "0+15x40", COMPLETED: "0+100x40"}, []),
    ({REPAIRS: "0+25x40", COMPLETED: "0+100x40"}, ["ErrandryRepairsFrequent"]),
    ({WITHIN_30: "0+96x40", WITHIN_60: "0+100x40", EVER: "0+100x40"}, []),
    ({WITHIN_30: "0+90x40", WITHIN_60: "0+100x40", EVER: "0+100x40"}, ["ErrandryFirstTokenSlow"]),
    ({UNKNOWN: "0x10 1x29"}, []),
    ({UNKNOWN: "0x35 1x4"}, ["ErrandryToolCallUnknown"]),
    ({"errandry_webhook_lag_seconds{}": "50x40"}, []),
    ({"errandry_webhook_lag_seconds{}": "90x40"}, ["ErrandryWebhooksLate"]),
]


def unit_test(series, firing):
    inputs = [
        {"series": name.replace("{", f'{{job="errandry",instance="{gateway}",'), "values": values}
        for name, values in ({"up{}": "1x40"} | series).items()
        for gateway in ("a", "b")
    ]
    alerts = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "40m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing],
    }
    return {"name": str(series), "interval": "1m", "input_series": inputs, "promql_expr_test": [alerts]}


def test_each_alert_fires_past_its_limit_and_not_before(tmp_path):
    assert {name for _, firing in CASES for name in firing} == {rule["alert"] for rule in RULES}
    tests = {"rule_files": [str(DEPLOY / "alerts.yml")], "tests": [unit_test(*case) for case in CASES]}
    (tmp_path / "tests.yml").write_text(json.dumps(tests))
    for command in (["check", "rules", DEPLOY / "alerts.yml"], ["test", "rules", tmp_path / "tests.yml"]):
        done = subprocess.run([need_program("promtool"), *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def scraped(new_stack, tmp_path):
    """A stack, and a function that asks its Prometheus for the values of a query."""
    key_file = tmp_path / "errandry_metrics_key"
    key_file.write_text("a-key-for-prometheus\n")
    with new_stack(roles={"gateway": 2}, env={"ERRANDRY_METRICS_KEY": key_file.read_text()}) as stack:
        targets = [f"127.0.0.1:{gateway.port}" for gateway in stack.processes["gateway"]]
        [example] = [block for block in page_at(ROOT / "docs/monitoring.md").blocks if block.info == "yaml"]
        [job] = YAML(typ="safe").load(example.content)["scrape_configs"]
        job |= {"scrape_interval": "1s", "static_configs": [{"targets": targets}]}
        config, address = tmp_path / "prometheus.yml", f"127.0.0.1:{(port := free_port())}"
        config.write_text(json.dumps({"scrape_configs": [job], "rule_files": [str(DEPLOY / "alerts.yml")]}))
        command = [need_program("prometheus"), f"--config.file={config}", f"--web.listen-address={address}"]
        command.append(f"--storage.tsdb.path={tmp_path / 'data'}")
        server = Child("prometheus", command, {"PATH": os.defpath}, tmp_path / "log")

        def query(expression):
            response = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
            if response.status_code == 503:
                return []
            assert response.is_success, response.text
            return [float(series["value"][1]) for series in response.json()["data"]["result"]]

        try:
            server.start()
            server.await_ready(lambda: listening(port) and query("up") == [1, 1])
            yield stack, query
        finally:
            server.kill()


def test_every_query_of_the_dashboard_and_the_rules_finds_its_series(scraped, recorder):
    stack, query = scraped
    tool = stack.add_tool(url=recorder.url)
    errand = ToolConversation(stack, [tool])
    errand.run(proposal(tool))
    errand.say(Refusal.no_quota())
    errand.propose(proposal(tool))
    panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    queries = {
        (panel["title"], target["refId"]): target["expr"].replace("$job", "errandry").replace("$__rate_interval", "1m")
        for panel in panels
        for target in panel["targets"]
    }
    wait_until(lambda: query(queries["Pending approvals", "A"]) == [1] and query(queries["Failures by code", "A"]))
    for place, expression in queries.items():
        values = query(expression)
        assert values and all(map(math.isfinite, values)), place
    assert query(queries["Workers", "A"]) == [1] * len(ROLES)  # Not doubled by the second gateway.
    for rule in RULES:
        for selector in re.findall(r"errandry_\w+(?:\{.*?\})?", rule["expr"]):
            assert query(selector), selector
    text = stack.http.get("/metrics").text
    linted = subprocess.run([need_program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stderr
