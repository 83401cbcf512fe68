"""Finds a chat template: built in, in a file, in a tokenizer's folder, or on the hub."""

import json
import os
import re
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean
from errandry.formats.text_files import read_text
from errandry.llm.chat_templates.rendering import ChatTemplate
from errandry.runtime.proxies import Proxies
from errandry.settings.section import expanded

MAX_FILE_BYTES = 10_000_000

_LLAMA2 = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
BUILT_IN = {"llama2-tools": _LLAMA2, "llama2": _LLAMA2, "chatml": {"eos_token": "<|im_end|>"}}

_CONFIG = "tokenizer_config.json"
_TOKEN_MAP = "special_tokens_map.json"
_DEFAULT = "chat_template.jinja"
_OTHERS = "additional_chat_templates"


def load_chat_template(name: str | os.PathLike[str]) -> ChatTemplate:
    """Blocks, and may download. Raises `chat_template_unreachable` if the hub cannot be reached at the moment."""
    if isinstance(name, str) and name in BUILT_IN:
        source = (Path(__file__).parent / "builtin" / f"{name}.jinja").read_text()
        return ChatTemplate({"default": source}, BUILT_IN[name])
    path = expanded(os.fspath(name))
    if name and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long.)
        return _from_folder(path)
    if os.path.isfile(path):  # noqa: PTH113
        return _from_folder(path.parent, config=path) if path.suffix == ".json" else _from_folder(path.parent, path)
    if isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and path.suffix not in (".jinja", ".json"):
        return _from_folder(_download(name))
    raise _missing(
        f"{str(name)[:200]!r} is no file, folder or hub name (owner/model), nor one of {', '.join(BUILT_IN)}."
        + did_you_mean(str(name), BUILT_IN)
    )


def _from_folder(folder: Path, file: Path | None = None, config: Path | None = None) -> ChatTemplate:
    settings = _read_object(config or folder / _CONFIG)
    if "added_tokens_decoder" not in settings:
        settings |= _read_object(folder / _TOKEN_MAP)
    files = {path.stem: path for path in sorted((folder / _OTHERS).glob("*.jinja"))}
    if (folder / _DEFAULT).is_file():
        files = {"default": folder / _DEFAULT} | files
    sources = {name: read_text(path, MAX_FILE_BYTES) for name, path in ({"default": file} if file else files).items()}
    if not (sources := sources or _inline(settings.get("chat_template"))):
        raise _missing(f"{config or folder} has no chat template. Name an instruction-tuned model, or a built-in one.")
    decoder = settings.get("added_tokens_decoder")
    added = [token for token in decoder.values() if _content(token)] if isinstance(decoder, dict) else []
    special = [token for token in added if isinstance(token, dict) and token.get("special")]
    for listed in (settings.get("additional_special_tokens"), settings.get("extra_special_tokens")):
        special += listed if isinstance(listed, list) else []
    adds_bos = settings.get("add_bos_token")
    return ChatTemplate(
        sources,
        _named_tokens(settings),
        [_content(token) for token in special],
        [_content(token) for token in added],
        adds_bos if isinstance(adds_bos, bool) else None,
    )


def _inline(value: Any) -> dict[str, str]:
    if isinstance(value, list):
        value = {item.get("name"): item.get("template") for item in value if isinstance(item, dict)}
    named = value if isinstance(value, dict) else {"default": value}
    return {str(name): source for name, source in named.items() if isinstance(source, str) and source}


def _named_tokens(settings: dict[str, Any]) -> dict[str, str]:
    extra = settings.get("extra_special_tokens")
    named = {name: value for name, value in settings.items() if name.endswith("_token")}
    named |= extra if isinstance(extra, dict) else {}
    return {name: content for name, value in named.items() if (content := _content(value))}


def _content(token: Any) -> str:
    content = token.get("content") if isinstance(token, dict) else token
    return content if isinstance(content, str) else ""


def _read_object(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        value = json.loads(read_text(path, MAX_FILE_BYTES))
    except (ValueError, RecursionError) as error:
        raise _missing(f"{path} is not valid JSON ({error}). Fix it, or fetch it again.") from None
    if not isinstance(value, dict):
        raise _missing(f"{path} is not a JSON object. Name a tokenizer's {_CONFIG}.")
    return value


def _download(name: str) -> Path:
    import httpx2
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=[_CONFIG, _TOKEN_MAP, _DEFAULT, f"{_OTHERS}/*.jinja"]))
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise _missing(f"{name!r} is no folder, and the hub does not give it. Check it, or set HF_TOKEN.") from None
    except (ValueError, ImportError, httpx2.InvalidURL):
        # The hub's client refuses to start beside a proxy that it cannot speak to, whatever NO_PROXY says.
        if not (variables := Proxies().unusable_variables()):
            raise
        raise ErrandryError(
            "unusable_proxy",
            f"The chat template of {name!r} cannot be fetched from the hub while {variables[0]} is not the address of "
            "an HTTP proxy. Change or unset it, or set chat_template to a folder.",
        ) from None
    except (OSError, httpx2.HTTPError) as error:
        raise ErrandryError(
            "chat_template_unreachable",
            f"The chat template of {name!r} could not be fetched from the hub ({type(error).__name__}). "
            "Check the network, or set chat_template to a folder.",
        ) from None


def _missing(problem: str) -> ErrandryError:
    return ErrandryError("chat_template_not_found", f"chat_template: {problem}")
