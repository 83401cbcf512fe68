"""Old and new processes side by side: of this release and the next, and with two versions of the tasks folder."""

import json
import shutil

from errandry.runtime.roles import ROLES
from tests.support import releases
from tests.support.scripts import proposal
from tests.support.stores import migrate
from tests.support.tool_turns import ToolConversation
from tests.support.traffic import Traffic, echo
from tests.support.waiting import wait_until


def test_this_release_runs_through_the_next_ones_migration_and_beside_its_gateway(new_stack, recorder, tmp_path):
    later = releases.variables(releases.next_release(tmp_path))
    with new_stack() as stack:
        traffic = Traffic([stack.url], stack.key, stack.add_task(), users=4)
        rule, tool = stack.model.on(traffic.word, echo(0.2)), stack.add_tool(url=recorder.url)
        with traffic:
            traffic.wait_for_more(4)
            migrate(stack.database_url, **later)
            traffic.gateways.append(url := f"http://127.0.0.1:{stack.start('gateway', env=later).port}")
            stack["parser"].stop()
            stack["parser"].start()
            stack.wait_ready()
            wait_until(lambda: url in traffic.served)
            traffic.wait_for_more(12)
        traffic.check(stack.database_url)
        assert rule.count == len(traffic.answered)
        assert stack.sql("SELECT indisvalid FROM pg_index WHERE indexrelid = 'turns_by_mood'::regclass") == [
            {"indisvalid": True}
        ]

        stack.sql("""UPDATE tools SET spec = spec::jsonb || '{"later": 1}'""")
        talk = ToolConversation(stack, [tool])
        assert talk.run(proposal(tool))["status"] == "succeeded"
        assert talk.say(proposal(tool))["approval"]["later"] == 1
        stack.post("/v1/conversations/import", stack.get(f"/v1/conversations/{talk.id}/export"))
        assert not [role for role in ("gateway", *ROLES) if '"ERROR"' in stack[role].output]


def test_old_processes_that_restart_leave_the_newer_folder_in_service_until_it_is_rolled_back(new_stack, recorder):
    def catalogue():
        [found] = stack.sql(
            """SELECT ARRAY(SELECT name FROM tasks WHERE name = 'added') AS tasks,
                ARRAY(SELECT name FROM tools WHERE name = 'added') AS tools,
                ARRAY(SELECT name FROM files) AS documents"""
        )
        return list(found.values())

    with new_stack(roles={"files": 0}) as stack:
        newer = shutil.copytree(stack.tasks_dir, stack.folder / "newer")
        task = {"name_for_system": "added", "definition_for_system": "A note", "final_instruction": "Write it"}
        (newer / "added.json").write_text(json.dumps(task))
        (newer / "tools/added.json").write_text(
            json.dumps({"name": "added", "description": "New", "url": recorder.url})
        )
        (newer / "knowledge/notes").mkdir(parents=True)
        (newer / "knowledge/notes/added.txt").write_text("News.")
        new = {role: stack.start(role, env={"ERRANDRY_TASKS_DIR": str(newer)}) for role in ("gateway", "tools")}
        wait_until(lambda: catalogue() == [["added"], ["added"], ["added.txt"]])

        for role in new:
            stack[role].stop()
            stack[role].start()
        stack.wait_ready()
        wait_until(lambda: "newer documents" in stack["gateway"].output)
        assert catalogue() == [["added"], ["added"], ["added.txt"]]
        talk = ToolConversation(stack, ["added"])
        assert [talk.run(proposal("added"))["status"] for _ in range(2)] == ["succeeded"] * 2

        for process in new.values():
            process.stop()
        wait_until(lambda: catalogue() == [[], [], []])
