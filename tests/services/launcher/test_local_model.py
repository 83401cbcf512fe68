import httpx
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from errandry.errors import ErrandryError
from errandry_services.launcher.local_model import LocalModel
from tests.support.llama_server import MODEL
from tests.support.stores import CACHE
from tests.support.tiny_model import write_tiny_model
from tests.support.up import Up, survivors
from tests.support.waiting import wait_until

TASK = '{"name_for_system": "note", "definition_for_system": "A thank-you note", "final_instruction": "Write 2 lines"}'
TEXTS = [
    "I'm sure it's Ana's, and we don't mind.",
    "1.200,50 € on 2026-03-02 (ref. #40817)!\n\n  Right?",
    "Grüße, привет, 你好。 مرحبا 🙂",
]


def ask(model, path, **fields):
    url = model.profile.base_url.removesuffix("/v1") + path
    call = {"model": model.profile.model, "stream": False, "options": {"num_predict": 1}, **fields}
    return httpx.post(url, json=call, trust_env=False, timeout=120).raise_for_status().json()


def served_tokens(model, text):
    return ask(model, "/api/generate", prompt=text, raw=True)["prompt_eval_count"]


@pytest.fixture
def tiny(tmp_path):
    """Makes the local model of `tmp_path/tiny`, with a cache that shares only the installed programs."""
    (CACHE / "programs").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "programs").symlink_to(CACHE / "programs")
    return lambda: LocalModel(str(tmp_path / "tiny"), tmp_path / "ollama", tmp_path / "log", tmp_path / "cache")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_real_model_streams_a_draft_that_is_stored_as_it_was_streamed(tmp_path):
    """The model is far too small to write well, so this asserts format, streaming and storage only."""
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks" / "note.json").write_text(TASK)
    env = {"ERRANDRY_LOCAL_MODEL": MODEL, "ERRANDRY_TASKS_DIR": str(tmp_path / "tasks")}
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


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_served_model_splits_text_as_its_tokenizer_does(tmp_path):
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    with LocalModel(MODEL, tmp_path / "ollama", tmp_path / "log", CACHE) as model:
        assert [served_tokens(model, text) for text in TEXTS] == [len(tokenizer.encode(text)) for text in TEXTS]


@pytest.mark.slow
def test_an_earlier_or_broken_import_is_replaced_and_smollm3_gets_its_template(tmp_path, tiny):
    write_tiny_model(tmp_path / "tiny")
    model = tiny()
    (store,) = (tmp_path / "cache" / "models").iterdir()
    left = [store / name for name in ("blobs/sha256-123", "scratch/model.gguf", "ollama-safetensors1/fp16")]
    for path in [store / "imported.json", *left]:
        path.parent.mkdir(exist_ok=True)
        path.write_text('{"context_tokens": 99}')
    with model:
        assert model.profile.context_tokens == 512
        assert not any(path.exists() for path in left)
        prompt = (
            "<|im_start|>system\n## Metadata\n\nKnowledge Cutoff Date: June 2025\nReasoning Mode: /no_think\n\n"
            "## Custom Instructions\n\nBe brief.\n\n<|im_start|>user\nHi<|im_end|>\n"
            "<|im_start|>assistant\n<think>\n\n</think>\n"
        )
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
        assert ask(model, "/api/chat", messages=messages)["prompt_eval_count"] == served_tokens(model, prompt)


@pytest.mark.slow
def test_another_architecture_is_left_to_ollama(tmp_path, tiny):
    write_tiny_model(tmp_path / "tiny", architectures=["Qwen2ForCausalLM"])
    with tiny() as model:
        assert ask(model, "/api/show")["model_info"]["general.architecture"] == "qwen2"


@pytest.mark.slow
def test_an_architecture_that_cannot_be_served_is_named_with_the_cure(tmp_path, tiny, capfd):
    write_tiny_model(tmp_path / "tiny", architectures=["InventedForCausalLM"])
    with pytest.raises(ErrandryError, match="set ERRANDRY_LLM_BASE_URL"), tiny():
        pass
    assert "cannot run this InventedForCausalLM model. Choose a Llama" in capfd.readouterr().err
    assert not list(tmp_path.glob("cache/models/*/blobs/*"))


def test_a_folder_without_weights_is_refused_before_anything_is_downloaded(tmp_path):
    with pytest.raises(ErrandryError, match=r"must hold config\.json and \*\.safetensors"):
        LocalModel(str(tmp_path), tmp_path / "ollama", tmp_path / "log", tmp_path / "cache")
    assert not (tmp_path / "cache").exists()
