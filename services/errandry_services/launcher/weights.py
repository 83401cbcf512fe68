"""A model's safetensors, from a folder or the Hugging Face hub, imported into Ollama at 8 bits."""

import hashlib
import json
from pathlib import Path

import click
import httpx2

from errandry.errors import ErrandryError

_WANTED = ["*.safetensors", "*.json", "*.jinja", "tokenizer.model"]


def import_model(source: str, ollama_url: str, name: str) -> int:
    """Imports the model, and returns the longest context that it supports."""
    folder = Path(source) if Path(source).is_absolute() else _download(source)
    files = sorted(path for pattern in _WANTED for path in folder.glob(pattern))
    if not any(path.suffix == ".safetensors" for path in files):
        raise ErrandryError("bad_model", f"{source} has no *.safetensors files.")
    click.echo(f"Importing {source} (once; about a minute for every 2 billion parameters)", err=True)
    try:
        with httpx2.Client(base_url=ollama_url, timeout=None, trust_env=False) as ollama:
            _create(ollama, name, {path.name: _upload(ollama, path) for path in files})
            facts = ollama.post("/api/show", json={"model": name}).raise_for_status().json()["model_info"]
    except (httpx2.HTTPError, OSError) as error:
        raise ErrandryError("bad_model", f"The import broke off: {error}. Check the free disk space.") from None
    return int(facts[f"{facts['general.architecture']}.context_length"])


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    click.echo(f"Downloading {name} from the Hugging Face hub", err=True)
    try:
        return Path(snapshot_download(name, allow_patterns=_WANTED, ignore_patterns=["*/*"]))
    except Exception as error:  # The hub's, its HTTP client's and the system's errors share no base class.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise ErrandryError("bad_model", f"{name} is not a folder, and the hub did not supply it: {cause}") from None


def _upload(ollama: httpx2.Client, path: Path) -> str:
    """`ollama create` would do this, but it refuses the symbolic links of the hub's cache."""
    with path.open("rb") as file:
        digest = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
        if ollama.head(f"/api/blobs/{digest}").is_error:
            file.seek(0)
            ollama.post(f"/api/blobs/{digest}", content=iter(lambda: file.read(1 << 20), b"")).raise_for_status()
    return digest


def _create(ollama: httpx2.Client, name: str, digests: dict[str, str]) -> None:
    shown = ""
    # Ollama's default penalty for repeated tokens garbles names and sentences that the model has to copy.
    model = {"model": name, "files": digests, "quantize": "q8_0", "parameters": {"repeat_penalty": 1}}
    with ollama.stream("POST", "/api/create", json=model) as response:
        for step in map(json.loads, response.iter_lines()):
            if "error" in step:
                raise ErrandryError("bad_model", f"Ollama cannot import this model: {step['error']}")
            share = f" {step.get('completed', 0) * 5 // step['total'] * 20}%" if step.get("total") else ""
            if (line := step["status"] + share) != shown and "layer" not in line:
                click.echo(f"  {(shown := line)}", err=True)
