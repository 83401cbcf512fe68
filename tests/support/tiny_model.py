"""An invented model of a few kilobytes, in the files that the Hugging Face hub would hold."""

import json
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

WIDTH, HEADS, KEY_HEADS, EMBEDDINGS = 32, 4, 2, 300


def write_tiny_model(folder: Path, **config) -> dict[str, np.ndarray]:
    """Returns the weights, which bfloat16 holds exactly. `config` overrides fields of config.json."""
    folder.mkdir(exist_ok=True)
    usual = {
        "architectures": ["SmolLM3ForCausalLM"],
        "hidden_size": WIDTH,
        "intermediate_size": 48,
        "max_position_embeddings": 512,
        "num_attention_heads": HEADS,
        "num_hidden_layers": 1,
        "num_key_value_heads": KEY_HEADS,
        "rms_norm_eps": 1e-6,
        "rope_theta": 5e6,
        "tie_word_embeddings": True,
        "vocab_size": EMBEDDINGS,
        "eos_token_id": 257,
    }
    (folder / "config.json").write_text(json.dumps(usual | config))
    _tokenizer().save(str(folder / "tokenizer.json"))
    keys = WIDTH * KEY_HEADS // HEADS
    layer = {
        "input_layernorm": (WIDTH,),
        "post_attention_layernorm": (WIDTH,),
        "self_attn.q_proj": (WIDTH, WIDTH),
        "self_attn.k_proj": (keys, WIDTH),
        "self_attn.v_proj": (keys, WIDTH),
        "self_attn.o_proj": (WIDTH, WIDTH),
        "mlp.gate_proj": (48, WIDTH),
        "mlp.up_proj": (48, WIDTH),
        "mlp.down_proj": (WIDTH, 48),
    }
    shapes = {"model.embed_tokens": (EMBEDDINGS, WIDTH), "model.norm": (WIDTH,), "lm_head": (EMBEDDINGS, WIDTH)}
    shapes |= {f"model.layers.0.{name}": shape for name, shape in layer.items()}
    random = np.random.default_rng(0)
    weights = {f"{name}.weight": np.float32(random.integers(-64, 65, shape) / 64) for name, shape in shapes.items()}
    _save_as_bfloat16(weights, folder / "model.safetensors")
    return weights


def _tokenizer() -> Tokenizer:
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ab"]
    tokenizer = Tokenizer(models.BPE({token: number for number, token in enumerate(tokens)}, [("a", "b")]))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.add_special_tokens(["<|im_end|>"])
    tokenizer.add_tokens([AddedToken("<think>")])
    return tokenizer


def _save_as_bfloat16(weights: dict[str, np.ndarray], path: Path) -> None:
    """NumPy has no such type, so this saves the bits as another type of that size and renames it in the header."""
    bfloat16 = gguf.GGMLQuantizationType.BF16
    save_file({name: gguf.quantize(values, bfloat16).view(np.uint16) for name, values in weights.items()}, path)
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = content[8:end].replace(b'"U16"', b'"BF16"')
    path.write_bytes(len(header).to_bytes(8, "little") + header + content[end:])
