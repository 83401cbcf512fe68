import pytest

from errandry_services.launcher.ports import free_port
from tests.faults.talks import TASK, second_gateway

MODELS = {
    "mute": "first_token_timeout_s = 0.3",
    "stalling": "idle_timeout_s = 0.3",
    "capped": "max_concurrent_calls = 2",
    "first": 'fallbacks = ["second", "third"]',
    "second": "",
    "third": "",
}


@pytest.fixture(scope="package")
def plain_tasks(tmp_path_factory):
    """One task and no Python tool, so that roles start quickly."""
    folder = tmp_path_factory.mktemp("plain")
    (folder / f"{TASK}.json").write_text(
        f'{{"name_for_system": "{TASK}", "definition_for_system": "A note", "final_instruction": "Write it"}}'
    )
    return folder


@pytest.fixture(scope="package")
def pair(new_stack, shared_model, plain_tasks):
    """Two gateways (`gateways`) and two llm workers. Nothing listens on `absent_port`, where the model `absent` is."""
    port = free_port()
    config = f'[models.absent]\nbase_url = "http://127.0.0.1:{port}/v1"\nmodel = "absent"\n' + "".join(
        f'[models.{name}]\nbase_url = "{shared_model.url}"\nmodel = "{name}"\n{more}\n' for name, more in MODELS.items()
    )
    with (
        new_stack(roles={"gateway": 2, "llm": 2}, config=config, tasks=plain_tasks) as stack,
        second_gateway(stack) as second,
    ):
        stack.gateways, stack.absent_port = [stack, second], port
        yield stack
