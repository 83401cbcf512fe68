"""Each kind of tool, from the model's proposal to the draft, under an operator's errandry.toml."""

import json
import sys
import uuid

import pytest

from errandry.store import drafts
from errandry.store.database import Database
from tests.support.api import Api
from tests.support.recorder import Answer, Recorder
from tests.support.scripts import draft, proposal, trigger
from tests.support.tool_turns import DRAFT, ToolConversation
from tests.support.waiting import wait_until
from tests.support.workbench import MCP_SERVER

PYTHON = '''
import errandry

@errandry.tool
def whoami(fail: bool, context: errandry.ToolContext):
    """Tells whom the call is for."""
    if fail:
        raise errandry.ToolError("no such customer")
    return [context.user.id, context.conversation_id, context.idempotency_key, context.metadata]

@errandry.tool
def charge(card: str):
    """Charges a card."""
    print("charging", card)
    raise TimeoutError(f"{card[::-1]} at https://shop:hunter2@bank.example")
'''


@pytest.fixture(scope="module")
def web():
    with Recorder() as server:
        yield server


@pytest.fixture(scope="module")
def site(new_stack, web, tmp_path_factory):
    config = f"""
        [limits]
        tool_calls_per_message = 2
        [tools]
        no_consent = ["web_search"]
        page_networks = ["127.0.0.1/32"]
        search = {{ provider = "brave", url = "{web.url}", api_key = "${{SEARCH_KEY}}" }}
        mcp.desk.command = {json.dumps([sys.executable, MCP_SERVER])}
        mcp.down.command = ["false"]
    """
    tasks = tmp_path_factory.mktemp("tasks")
    (tasks / "tools").mkdir()
    (tasks / "tools/whoami.py").write_text(PYTHON)
    (tasks / "tools/broken.py").write_text("def (")
    with new_stack(config=config, tasks=tasks, env={"SEARCH_KEY": "search-secret"}) as stack:
        wait_until(lambda: len(stack.sql("SELECT name FROM tools WHERE name IN ('whoami', 'desk_add')")) == 2)
        yield stack


def test_a_python_tool_gets_its_context_and_its_error_reaches_the_model(site):
    errand = ToolConversation(site, ["whoami"], user={"id": "ana"}, metadata={"plan": "gold"})
    approval = errand.run(proposal("whoami", fail=False))
    assert json.loads(approval["result"]) == ["ana", errand.id, approval["id"], {"plan": "gold"}]
    assert "Tells whom the call is for." in errand.last_prompt

    assert errand.run(proposal("whoami", fail=True))["status"] == "failed"
    assert "no such customer" in errand.last_prompt
    assert site["tools"].output.count("broken.py: SyntaxError") == 1


def test_a_tool_that_raises_is_unknown_and_its_words_reach_neither_the_model_nor_the_log(site):
    errand = ToolConversation(site, ["charge"])
    assert errand.run(proposal("charge", card="4111-2222"))["status"] == "unknown"
    assert "TimeoutError" in errand.last_prompt
    log = wait_until(lambda: "in charge" in site["tools"].output and site["tools"].output)
    assert "4111-2222" not in log
    assert not any(words in log + errand.last_prompt for words in ("2222-1114", "hunter2"))


def test_an_mcp_server_that_dies_in_a_call_is_unknown_and_comes_back(site, tmp_path):
    errand = ToolConversation(site, ["desk_die", "desk_add"])
    assert errand.run(proposal("desk_die", log=str(tmp_path / "log")))["status"] == "unknown"
    assert errand.run(proposal("desk_add", a=2, b=3))["result"] == "5"
    assert (tmp_path / "log").read_text() == "called\n"


def test_a_search_that_needs_no_consent_is_recorded_and_its_sources_reach_the_draft(site, web):
    page = web.on("/tides", Answer("<title>Tide table</title><p>High at noon", headers={"Content-Type": "text/html"}))
    hit = {"title": "Tides", "url": "https://example.org/tides", "description": "For key search-secret"}
    web.on("/res/v1/web/search", Answer({"web": {"results": [hit]}}))
    errand = ToolConversation(site, ["web_search", "read_page"])

    search = errand.propose(proposal("web_search", query="tides"), proposal("read_page", url=page), DRAFT)
    reading = errand.after(search)["approval"]
    assert (reading["status"], web.at("/tides")) == ("pending", [])
    assert errand.after(site.decide(reading["id"]))["draft"]["sources"] == [
        {"title": "Tides", "url": "https://example.org/tides"},
        {"title": "Tide table", "url": page},
    ]
    assert "High at noon" in errand.last_prompt
    search = site.get(f"/v1/approvals/{search['id']}")
    assert (search["status"], search["decided_by"]) == ("succeeded", "operator")
    assert "search-secret" not in f"{search} {errand.last_prompt} {site.logs(1000)} {site.sql('SELECT * FROM tools')}"


def test_calls_are_capped_for_each_message(site, web):
    web.on("/res/v1/web/search", Answer({"type": "search"}))
    errand = ToolConversation(site, ["web_search"])
    for calls in (2, 4):
        turn = errand.say(proposal("web_search", query="again"))
        while turn["approval"]:
            turn = errand.after(turn["approval"])
        assert len(site.get("/v1/approvals", conversation_id=errand.id)["items"]) == calls


def test_only_this_users_drafts_in_this_tenant_are_found(site):
    created = site.cli("keys", "create", "--tenant", "other", "--scope", "use", "--scope", "tasks")
    assert created.returncode == 0, created.stderr
    other_tenant = Api(site.url, created.stdout.strip())
    ana = {"id": str(uuid.uuid4())}
    authors = {
        "own": (site, ana),
        "neighbour": (site, {"id": "bo"}),
        "nobody": (site, {}),
        "foreign": (other_tenant, ana),
    }
    written = {}
    for name, (api, user) in authors.items():
        written[name] = ToolConversation(site, [], api=api, user=user)
        written[name].say(draft("Lease", f"The harbour lease, {name}'s copy"))
    task = "name_for_system: note\ndefinition_for_system: A note\nfinal_instruction: Write"
    trial = site.post("/v1/trials", {"text": task, "user": ana})["id"]
    site.model.on(word := trigger(), draft("Lease", "The harbour lease, as tried"))
    assert site.say(trial, word)["draft"]

    errand = ToolConversation(site, ["search_drafts"], user=ana)
    found = errand.run(proposal("search_drafts", query="harbours' & | leases!", user_id="bo"))
    assert [name for name in authors if f"{name}'s copy" in found["result"]] == ["own"]
    assert found["sources"] == [{"title": "Lease", "url": f"/v1/conversations/{written['own'].id}"}]
    assert (
        ToolConversation(site, ["search_drafts"]).run(proposal("search_drafts", query="harbour"))["status"] == "failed"
    )
    assert other_tenant.get("/v1/approvals")["items"] == []
    assert (
        "own's copy" in site.cli("tools", "call", "search_drafts", '{"query": "lease"}', "--user-id", ana["id"]).stdout
    )
    other_tenant.http.close()


async def test_drafts_are_found_in_scripts_without_spaces(site):
    ana = {"id": str(uuid.uuid4())}
    texts = [
        "请在周五前确认Q3预算。",
        "来週の会議の議事録です",
        "กรุณาส่งงบประมาณภายในวันศุกร์",
        "예산은 충분합니다",
        "年度报告和预算",
    ]
    for text in texts:
        ToolConversation(site, [], user=ana).say(draft("Note", text))
    queries = {"预算": [4, 0], "确认预算": [0, 4], "q3": [0], "議事録": [1], "งบประมาณ": [2], "예산": [3], "合同": []}
    db = Database(site.database_url)
    try:
        for query, found in queries.items():
            rows = await drafts.search(db, "default", ana["id"], str(uuid.uuid4()), query, 5)
            assert [texts.index(row["text"]) for row in rows] == found, query
    finally:
        await db.close()


def test_a_worker_that_starts_while_an_mcp_server_is_down_keeps_its_tools_in_service(new_stack, tmp_path):
    down = tmp_path / "down"
    command = ["sh", "-c", 'test ! -e "$0" && exec "$@"', str(down), sys.executable, MCP_SERVER]
    with new_stack(config=f"tools.mcp.desk.command = {json.dumps(command)}") as stack:

        def in_service():
            return {row["name"] for row in stack.sql("SELECT name FROM tools")}

        def restart_until_gone(name):
            stack["tools"].start()
            wait_until(lambda: name not in in_service(), f"{name} to be taken out of service")

        wait_until(lambda: "desk_add" in in_service())
        removed = stack.add_tool(name="desk_file", kind="caller")
        errand = ToolConversation(stack, ["desk_add"])
        down.touch()
        stack["tools"].kill()
        (stack.tasks_dir / f"tools/{removed}.json").unlink()
        restart_until_gone(removed)

        unsent = errand.run(proposal("desk_add", a=2, b=3))
        assert unsent["status"] == "failed"
        assert unsent["result"].startswith("Not run. The MCP server desk is not available")
        down.unlink()
        assert errand.run(proposal("desk_add", a=2, b=3))["result"] == "5"

        stack["tools"].kill()
        (stack.folder / "errandry.toml").write_text("")
        restart_until_gone("desk_add")
