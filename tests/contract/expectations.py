"""What must hold of a sample's data after an upgrade."""

import re
from datetime import datetime

from tests.contract.sample import stored_events
from tests.support.attachments import found
from tests.support.scripts import proposal
from tests.support.waiting import wait_until

_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)")
_ADDED = {"draft.completed": {"data"}, "turn.completed": {"facts"}}
"""Fields that a migration gives to the events that were stored without them."""


def says_the_same(apis, answers):
    for tenant, path, then in answers:
        api = apis[tenant]
        now = stored_events(api, path.split("/")[3], len(then)) if path.endswith("/events") else api.get(path)
        assert known_part(now, then) == known_part(then, then), path
        for event in now if path.endswith("/events") else ():
            assert event.keys() >= _ADDED.get(event["type"], set()), path


def known_part(value, then):
    """`value` without the fields that were added since, and with its times in one zone."""
    if isinstance(value, dict) and isinstance(then, dict):
        return {key: known_part(value[key], then[key]) for key in then if key in value}
    if isinstance(value, list) and isinstance(then, list) and len(value) == len(then):
        return list(map(known_part, value, then))
    return datetime.fromisoformat(value) if isinstance(value, str) and _TIME.fullmatch(value) else value


def honours_what_was_issued(api, record):
    def status(path, secret):
        return api.http.get(path, headers={"Authorization": f"Bearer {secret}"}).status_code

    keys = record["keys"]
    assert [status("/v1/usage", keys[name]) for name in ("admin", "use", "tasks")] == [200, 403, 401]
    for path, tokens in record["tokens"].items():
        assert [(status(path, token), status("/v1/turns", token)) for token in tokens] == [(200, 403)] * 2
    repeat = record["repeat"]
    again = api.http.post(repeat["path"], json=repeat["json"], headers={"Idempotency-Key": "once"}).json()
    assert known_part(again, repeat["answer"]) == repeat["answer"]


def finishes_the_work(api, recorder, stops):
    def approval(name):
        return api.get("/v1/approvals", conversation_id=stops[name])["items"][0]

    api.decide(approval("pending")["id"])
    for name in ("caller", "trusted"):
        api.post(f"/v1/approvals/{approval(name)['id']}/result", {"status": "succeeded", "result": "Done."})
    wait_until(lambda: all(turn["ended_at"] for turn in api.get("/v1/turns")["items"]), "the end of all work")

    for name, conversation in stops.items():
        assert {turn["status"] for turn in api.get("/v1/turns", conversation_id=conversation)["items"]} == {"completed"}
        text = (api.get(f"/v1/conversations/{conversation}")["draft"] or {}).get("text")
        stored = {"unparsed": "Written before the stop.", "tree": None, "guided": None}
        assert text == stored.get(name, "Written after the upgrade."), name
    statuses = {name: approval(name)["status"] for name in ("pending", "approved", "caller", "send_again", "send")}
    assert statuses == dict.fromkeys(statuses, "succeeded") | {"send": "unknown"}
    sent = [call.headers["idempotency-key"] for call in (*recorder.at("/send"), *recorder.at("/send_again"))]
    assert sorted(sent) == sorted(approval(name)["id"] for name in ("pending", "approved", "send_again"))
    assert {call.json["type"] for call in recorder.wait("/dead")} == {"turn.cancelled"}
    assert api.get("/v1/status")["backlog"] == 0


def finishes_the_side_jobs(api, jobs):
    wait_until(lambda: api.get(jobs["document"])["status"] == "ready", "the document")
    assert [each["document"] for each in found(api, "teas", "Rooibos")] == ["late.txt"]
    wait_until(lambda: api.get(f"/v1/conversations/{jobs['summary']}/export")["summary"], "the summary")
    wait_until(lambda: api.get(f"/v1/case-runs/{jobs['case_run']}")["status"] == "completed", "the run of cases")
    [result] = api.get(f"/v1/case-runs/{jobs['case_run']}/results")["items"]
    assert result["reply"]["draft"] == "Written after the upgrade."


def releases_the_held_threads(api, held):
    path = f"/v1/approvals/{api.decide(held['background'])['id']}"
    wait_until(lambda: api.get(path)["status"] == "running")
    next_turn = api.post(f"{path}/result", {"status": "succeeded", "result": "Done."})["next_turn_id"]
    assert api.wait_turn(next_turn)["draft"]["text"] == "Written after the upgrade."
    api.http.patch(f"/v1/conversations/{held['paused']}", json={"paused": False, "reply": True}).raise_for_status()
    [turn] = api.get("/v1/turns", conversation_id=held["paused"])["items"]
    assert api.wait_turn(turn["id"])["draft"]["text"] == "Written after the upgrade."


def imports_whole(api, exported):
    """An import closes the calls that were open, so the `tool` messages are not compared."""

    def kept(export):
        messages = [
            (each["role"], each["text"], [(file["name"], file["data"]) for file in each.get("attachments", ())])
            for each in export["messages"]
            if each["role"] != "tool"
        ]
        return export | {"messages": messages}

    again = api.get(f"/v1/conversations/{api.post('/v1/conversations/import', exported)['id']}/export")
    then = kept(exported)
    assert known_part(kept(again), then) == known_part(then, then)


def goes_on_talking(api, model, stops):
    assert api.say(stops["tree"], "Blue")["draft"]["text"] == "Begin: Blue"
    model.on("four", '{"people": "four"}', '{"intent": "other"}', '{"title": "Bill", "text": "30 each"}')
    turn = api.say(stops["guided"], "four")
    assert (turn["outcome"], turn["facts"]) == ("draft", {"total": "120 euros", "people": "four"})
    model.on("Once more", proposal("by_caller"))
    again = api.say(stops["trusted"], "Once more")["approval"]
    assert (again["decided_by"], again["credential"], again["task"]) == ("key:admin", "remembered", "errand")


def keeps_a_record_of_what_is_deleted(api):
    approvals = api.get("/v1/approvals")["items"]
    for conversation in {approval["conversation_id"] for approval in approvals}:
        api.http.delete(f"/v1/conversations/{conversation}").raise_for_status()
    kept = {each["created_at"]: each for each in api.get("/v1/erasures/approvals")["items"]}
    for approval in approvals:
        assert approval["task_version"]
        assert all(kept[approval["created_at"]][name] == approval[name] for name in ("tool", "credential", "task"))
