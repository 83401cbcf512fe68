"""Prepares a model for its server. One for Ollama goes by our own conversion where that applies, else by Ollama's."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import click
import httpx2

from errandry.errors import ErrandryError
from errandry_services.launcher.chat_templates import TEMPLATES
from errandry_services.launcher.conversion import Checkpoint
from errandry_services.launcher.encoders import Encoder
from errandry_services.launcher.weights import Weights

_CURE = "Choose a Llama, SmolLM, Qwen2, Gemma or Phi-3 model, or serve this one yourself."


def import_model(source: str, ollama_url: str, name: str, scratch: Path) -> dict[str, int]:
    """Returns the model's `context_tokens` and `bytes_per_token`. `scratch` is on the same disk as Ollama's store."""
    converted = scratch / "model.gguf"
    with ExitStack() as exits, _file_errors(source):
        exits.callback(converted.unlink, missing_ok=True)
        scratch.mkdir(exist_ok=True)
        converted.unlink(missing_ok=True)
        weights = Weights(source, scratch / "download")
        checkpoint = Checkpoint(weights.folder)
        with httpx2.Client(base_url=ollama_url, timeout=None, trust_env=False) as ollama:
            if checkpoint.convertible:
                # Ollama makes its own copy of the converted file.
                _check_space(scratch, weights.size_to_download + 2 * checkpoint.converted_bytes(weights.size))
                weights.download()
                click.echo(f"Converting {source} (once)", err=True)
                checkpoint.convert(converted, _progress())
                model = {"files": {converted.name: _upload(ollama, converted)}}
                _create(ollama, name, model | {"template": TEMPLATES.get(checkpoint.architecture, "")})
            else:
                _check_architecture(ollama, weights.folder / "config.json", checkpoint.architecture, scratch)
                # Ollama copies the weights, and writes them again at 16 bits and at 8.
                _check_space(scratch, weights.size_to_download + 3 * weights.size)
                weights.download()
                click.echo(f"Importing {source} (once; about a minute for every 2 billion parameters)", err=True)
                files = {path.name: _upload(ollama, path) for path in weights.files()}
                _create(ollama, name, {"files": files, "quantize": "q8_0"})
            facts = ollama.post("/api/show", json={"model": name}).raise_for_status().json()["model_info"]
    shutil.rmtree(scratch)
    tokenizer = facts.get("tokenizer.ggml.model"), facts.get("tokenizer.ggml.pre")
    if facts["general.architecture"] == "llama" and tokenizer == ("gpt2", "default"):
        click.echo("Warning: Ollama does not know this tokenizer, and may split punctuation differently.", err=True)
    return _sizes({key.removeprefix(f"{facts['general.architecture']}."): value for key, value in facts.items()})


def convert_embeddings(source: str, scratch: Path, target: Path) -> None:
    """Writes an embedding model as the GGUF file `target`. `scratch` is on the same disk."""
    with _file_errors(source):
        scratch.mkdir(exist_ok=True)
        weights = Weights(source, scratch / "download", ["modules.json", "1_Pooling/config.json"])
        if not (encoder := Encoder(weights.folder)).convertible:
            cure = "Choose a sentence-transformers model of the BERT or XLM-RoBERTa kind, or serve this one yourself."
            raise ErrandryError("bad_model", f"The built-in server cannot embed with {source}. {cure}")
        _check_space(scratch, weights.size_to_download + weights.size)
        weights.download()
        encoder.convert(scratch / target.name, lambda _: None)
        (scratch / target.name).replace(target)
    shutil.rmtree(scratch)


@contextmanager
def _file_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (httpx2.HTTPError, OSError) as error:
        raise ErrandryError("bad_model", f"The import broke off: {error}. Check the free disk space.") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ErrandryError("bad_model", f"The files of {source} are damaged or incomplete: {error!r}.") from None


def _sizes(facts: dict[str, Any]) -> dict[str, int]:
    """A token in the prompt cache takes a key and a value, of 16-bit numbers, in each layer."""
    width = facts["embedding_length"]
    with suppress(
        KeyError, TypeError, ZeroDivisionError
    ):  # Some architectures give these for each layer, or not at all.
        width = width * facts["attention.head_count_kv"] // facts["attention.head_count"] or width
    return {"context_tokens": facts["context_length"], "bytes_per_token": 4 * width * facts["block_count"]}


def _check_space(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise ErrandryError(
            "bad_model",
            f"Preparing the model needs {needed / 1e9:.1f} GB in {folder.parent}, and {free / 1e9:.1f} GB are free. "
            "Make room, or set ERRANDRY_CACHE_DIR to a folder on another disk.",
        )


def _check_architecture(ollama: httpx2.Client, config: Path, architecture: str, scratch: Path) -> None:
    """Asks before the weights are downloaded. This import always fails, and its error tells how far it got."""
    (empty := scratch / "model.safetensors").write_bytes(b"")
    files = {path.name: _upload(ollama, path) for path in (config, empty)}
    if "unsupported architecture" in ollama.post("/api/create", json={"model": "probe", "files": files}).text:
        raise ErrandryError("bad_model", f"The built-in server cannot run this {architecture} model. {_CURE}")


def _upload(ollama: httpx2.Client, path: Path) -> str:
    """`ollama create` would do this, but it refuses the symbolic links of the hub's cache."""
    with path.open("rb") as file:
        digest = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
        if ollama.head(f"/api/blobs/{digest}").is_error:
            file.seek(0)
            ollama.post(f"/api/blobs/{digest}", content=iter(lambda: file.read(1 << 20), b"")).raise_for_status()
    return digest


def _create(ollama: httpx2.Client, name: str, fields: dict[str, Any]) -> None:
    progress = _progress()
    # Ollama's default penalty for repeated tokens garbles names and sentences that the model has to copy.
    model = {"model": name, "parameters": {"repeat_penalty": 1}, **fields}
    with ollama.stream("POST", "/api/create", json=model) as response:
        for step in map(json.loads, response.iter_lines()):
            if "error" in step:
                raise ErrandryError("bad_model", f"Ollama cannot import this model: {step['error']}. {_CURE}")
            if step.get("total"):
                progress(step.get("completed", 0) / step["total"])


def _progress() -> Callable[[float], None]:
    """Prints a line for each fifth, which suits a log as well as a terminal."""
    shown = 0

    def show(share: float) -> None:
        nonlocal shown
        if (percent := int(share * 5) * 20) > shown:
            click.echo(f"  {(shown := percent)}%", err=True)

    return show
