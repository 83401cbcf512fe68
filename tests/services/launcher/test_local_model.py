import pytest

from errandry.errors import ErrandryError
from errandry_services.launcher.local_model import LocalModel
from tests.support.up import Up, survivors
from tests.support.waiting import wait_until

TASK = '{"name_for_system": "note", "definition_for_system": "A thank-you note", "final_instruction": "Write 2 lines"}'


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_real_model_streams_a_draft_that_is_stored_as_it_was_streamed(tmp_path):
    """The model is far too small to write well, so this asserts format, streaming and storage only."""
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks" / "note.json").write_text(TASK)
    env = {"ERRANDRY_LOCAL_MODEL": "HuggingFaceTB/SmolLM2-135M-Instruct", "ERRANDRY_TASKS_DIR": str(tmp_path / "tasks")}
    with Up(tmp_path, env) as up:
        assert "The built-in model is small" in up.output
        # Whether it stops by itself, repeats itself or reaches the token limit varies with the date in the prompt.
        for favour in ("the book", "her help", "the tea", "the lift home", "lunch", "the tour of her workshop"):
            conversation = up.api.conversation("note")
            accepted = up.api.send(conversation, f"Thank Ada for {favour}.")
            with up.api.events(conversation, accepted["cursor"]) as stream:
                frames = stream.until_end(timeout_s=400)
            turn = up.api.wait_turn(accepted["turn_id"])
            if not turn["error"] or turn["error"]["code"] != "reply_truncated":
                break

        assert (turn["status"], turn["outcome"]) == ("completed", "draft"), turn
        assert turn["usage"]["input_tokens"] > 0 < turn["usage"]["output_tokens"]
        deltas = [one.data["text"] for one in frames if one.event == "draft.delta" and one.data["field"] == "text"]
        assert len(deltas) > 1
        stored = up.api.get(f"/v1/conversations/{conversation}")["draft"]
        assert "".join(deltas) == stored["text"] == turn["draft"]["text"]
        assert stored["version"] == 1
        assert not any(tag in stored["title"] + stored["text"] for tag in ("<draft>", "<execution>", "<|im_"))

        family = up.descendants()
        assert up.child_running("ollama serve").children(), "the runner should be among the processes"
        up.kill()
        wait_until(lambda: not survivors(family), "Ollama, its runner and all the rest to end")


def test_a_folder_without_weights_is_refused_before_anything_is_downloaded(tmp_path):
    with pytest.raises(ErrandryError, match=r"must hold config\.json and \*\.safetensors"):
        LocalModel(str(tmp_path), tmp_path / "ollama", tmp_path / "log", tmp_path / "cache")
    assert not (tmp_path / "cache").exists()
