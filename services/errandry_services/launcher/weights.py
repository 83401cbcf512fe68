"""A model's files, from a folder or the Hugging Face hub."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import click
from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from errandry.errors import ErrandryError

_SMALL = ["*.json", "*.jinja", "tokenizer.model"]
_LARGE = ["*.safetensors"]
_NESTED = ["[!1]*/*"]
"""Of the folders, only `1_Pooling` is wanted, which tells how an embedding is made."""


class Weights:
    """`folder` has the small files at once, and the rest after `download`. `source` is a hub name or absolute path.

    A model that is not in the Hugging Face cache goes to `scratch`, so that the caller can delete it after use.
    `needed` names the files, beyond those of every model, without which a copy in that cache does not count.
    """

    def __init__(self, source: str, scratch: Path, needed: Sequence[str] = ()) -> None:
        self._source = source
        present = Path(source) if Path(source).is_absolute() else _cached(source, needed)
        self.folder = present or scratch
        if present:
            self.size = sum(path.stat().st_size for path in present.glob("*.safetensors"))
            self.size_to_download = 0
            return
        for part in scratch.rglob("*.incomplete"):  # The hub's client does not resume a file.
            part.unlink()
        with self._hub_errors(), disable_progress_bars():
            files = snapshot_download(
                source, local_dir=scratch, allow_patterns=_LARGE, ignore_patterns=_NESTED, dry_run=True
            )
        if not files:
            raise ErrandryError("bad_model", f"{source} has no *.safetensors files.")
        self.size = sum(file.file_size or 0 for file in files)
        self.size_to_download = sum(file.file_size or 0 for file in files if not (scratch / file.filename).exists())
        with disable_progress_bars():
            self._download(_SMALL)

    def download(self) -> None:
        if self.size_to_download:
            size = f"{self.size_to_download / 1e9:.1f} GB"
            click.echo(f"Downloading {self._source} from the Hugging Face hub ({size}, once)", err=True)
            with nullcontext() if sys.stderr.isatty() else disable_progress_bars():  # A bar would garble a log.
                self._download(_LARGE)

    def files(self) -> list[Path]:
        return sorted(path for pattern in _SMALL + _LARGE for path in self.folder.glob(pattern))

    def _download(self, patterns: list[str]) -> None:
        with self._hub_errors():
            snapshot_download(self._source, local_dir=self.folder, allow_patterns=patterns, ignore_patterns=_NESTED)

    @contextmanager
    def _hub_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The hub's, its HTTP client's and the system's errors share no base class.
            cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
            raise ErrandryError(
                "bad_model", f"{self._source} is not a folder, and the hub did not supply it: {cause}"
            ) from None


def _cached(name: str, needed: Sequence[str]) -> Path | None:
    """The model's folder in the Hugging Face cache, if all of it is there."""
    with suppress(OSError, ValueError, KeyError):
        folder = Path(
            snapshot_download(name, allow_patterns=_SMALL + _LARGE, ignore_patterns=_NESTED, local_files_only=True)
        )
        index = folder / "model.safetensors.index.json"
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
        if all(
            (folder / file).exists()
            for file in {"config.json", "tokenizer.json", "tokenizer_config.json", *shards, *needed}
        ):
            return folder
    return None
