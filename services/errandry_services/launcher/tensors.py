"""Reads a model's safetensors under their GGUF names, and writes them to a GGUF file one at a time."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Encoding
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

Rows = NDArray[np.uint8]

_ROWS_AT_ONCE = 256


def read_tensors(
    folder: Path, architecture: gguf.MODEL_ARCH, layers: int, is_unused: Callable[[str], bool]
) -> dict[str, LocalTensor]:
    names = gguf.get_tensor_name_map(architecture, layers)
    tensors = {}
    # Some folders hold the weights a second time, in Meta's layout.
    for path in sorted(set(folder.glob("*.safetensors")) - set(folder.glob("consolidated*"))):
        for stored, tensor in SafetensorsLocal(path).tensors.items():
            if is_unused(stored):
                continue
            name = names.get_name(stored, try_suffixes=(".weight", ".bias"))
            if name is None or tensor.dtype not in ("BF16", "F16", "F32"):
                raise ValueError(f"{path.name} holds the unknown tensor {stored} ({tensor.dtype})")
            tensors[name] = tensor
    needed = ["token_embd", *(f"blk.{layer}.ffn_down" for layer in range(layers))]
    if missing := [name for name in needed if f"{name}.weight" not in tensors]:
        raise ValueError(f"no *.safetensors file holds {missing[0]}")
    return tensors


def write_tensors(
    writer: gguf.GGUFWriter,
    tensors: Mapping[str, LocalTensor],
    encodings: Mapping[str, Encoding],
    reordered: Callable[[str, Rows], Rows],
    progress: Callable[[float], object],
) -> None:
    """Writes the whole file and closes it. Calls `progress` with the share that is written."""
    for name, tensor in tensors.items():
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, encodings[name]))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, raw_dtype=encodings[name])
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        written, total = 0, parameters(tensors)
        for name, tensor in tensors.items():
            writer.write_tensor_data(reordered(name, _encoded_rows(tensor, encodings[name])))
            written += math.prod(tensor.shape)
            progress(written / total)
    finally:
        writer.close()


def parameters(tensors: Mapping[str, LocalTensor]) -> int:
    return sum(math.prod(tensor.shape) for tensor in tensors.values())


def _encoded_rows(tensor: LocalTensor, encoding: Encoding) -> Rows:
    stored = np.asarray(tensor.mmap_bytes()).reshape(tensor.shape[0], -1)
    parts = []
    for start in range(0, len(stored), _ROWS_AT_ONCE):
        values = gguf.dequantize(stored[start : start + _ROWS_AT_ONCE], Encoding[tensor.dtype])
        parts.append(gguf.quantize(values, encoding).view(np.uint8))
    return np.concatenate(parts)
