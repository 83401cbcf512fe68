"""What Flower learns of workers that join after it."""

from tests.support.flower import flower_client
from tests.support.waiting import wait_until

MISS_ONE_QUESTION = """
from celery.worker.control import Panel

answers, answer = [lambda state: None], Panel.data["active_queues"]
Panel.data["active_queues"] = lambda state: (answers.pop() if answers else answer)(state)
"""


def test_a_worker_that_answers_only_part_of_an_inspection_is_asked_again(new_stack, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(MISS_ONE_QUESTION)
    with new_stack(roles={"flower": 1}) as stack, flower_client(stack) as flower:
        name = f"upkeep-{stack.start('upkeep', env={'PYTHONPATH': str(tmp_path)}).pid}-"

        def queues():
            workers = flower.get("/api/workers").json()
            return next((workers[one].get("active_queues") for one in workers if one.startswith(name)), None)

        assert [queue["name"] for queue in wait_until(queues)] == ["upkeep"]
