"""Writes an X-CLIP checkpoint with seeded random weights, small enough to convert and run in a moment."""

import json
import string

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, processors

# No size equals the default checkpoint's, so any that the code takes for granted shows up.
FRAMES, SIZE, PATCH, VISION, TEXT, SHARED, LAYERS, MAX_TOKENS = 4, 32, 8, 48, 40, 24, 2, 48
TOKENS = ["<unknown>", *string.ascii_lowercase, " ", "<start>", "<end>"]


def write_checkpoint(folder, seed=0, activation="quick_gelu"):
    """Fill a new folder as the hub's checkpoints are, and return it."""
    folder.mkdir()
    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in _shapes():
        is_gain = len(shape) == 1 and name.endswith("weight")
        spread = np.prod(shape[1:]) ** -0.5 if len(shape) > 1 else 0.2
        weights[name] = np.asarray(rng.normal(is_gain, spread, shape), np.float32)
    save_file(weights | {"logit_scale": np.array(3, np.float32)}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(_config(activation)))
    preprocessing = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    ids = {token: number for number, token in enumerate(TOKENS)}
    tokenizer = Tokenizer(models.BPE(ids, [], unk_token="<unknown>"))
    tokenizer.normalizer = normalizers.Lowercase()
    ends = [(token, ids[token]) for token in TOKENS[-2:]]
    tokenizer.post_processor = processors.TemplateProcessing("<start> $A <end>", special_tokens=ends)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def _config(activation):
    def tower(width, heads, prefix=""):
        sizes = {"hidden_size": width, "intermediate_size": 2 * width}
        sizes |= {"num_attention_heads": heads, "num_hidden_layers": LAYERS}
        return {prefix + key: size for key, size in sizes.items()} | {"hidden_act": activation}

    text = {"vocab_size": len(TOKENS), "max_position_embeddings": MAX_TOKENS}
    text |= {"bos_token_id": len(TOKENS) - 2, "eos_token_id": len(TOKENS) - 1}
    vision = {"image_size": SIZE, "patch_size": PATCH, "num_frames": FRAMES}
    return {
        "model_type": "xclip",
        "projection_dim": SHARED,
        "prompt_layers": LAYERS,
        "prompt_num_attention_heads": 3,
        "prompt_hidden_act": activation,
        "text_config": tower(TEXT, 5) | text,
        "vision_config": tower(VISION, 4) | tower(SHARED, 2, "mit_") | vision,
    }


def _shapes():
    def linear(name, inputs, outputs):
        return [(f"{name}.weight", (outputs, inputs)), (f"{name}.bias", (outputs,))]

    def norms(width, *names):
        return [(f"{name}.{part}", (width,)) for name in names for part in ("weight", "bias")]

    def attention(name, width):
        return [
            each for part in ("q", "k", "v", "out") for each in linear(f"{name}.{part}_proj", width, width)
        ]

    for i in range(LAYERS):
        for tower, width in (("text_model", TEXT), ("mit", SHARED), ("vision_model", VISION)):
            name = f"{tower}.encoder.layers.{i}"
            yield from norms(width, f"{name}.layer_norm1", f"{name}.layer_norm2")
            yield from attention(f"{name}.self_attn", width)
            yield from linear(f"{name}.mlp.fc1", width, 2 * width) + linear(
                f"{name}.mlp.fc2", 2 * width, width
            )
        yield from linear(f"{name}.message_fc", VISION, VISION) + norms(VISION, f"{name}.message_ln")
        yield from attention(f"{name}.message_attn", VISION)
        name = f"prompts_generator.decoder.{i}"
        yield from ((f"{name}.cross_attn.{part}_proj.weight", (SHARED, SHARED)) for part in "qkv")
        yield from linear(f"{name}.cross_attn.proj", SHARED, SHARED)
        yield from norms(SHARED, f"{name}.norm1", f"{name}.norm3")
        yield from linear(f"{name}.mlp.0", SHARED, 4 * SHARED) + linear(f"{name}.mlp.3", 4 * SHARED, SHARED)
    yield from norms(TEXT, "text_model.final_layer_norm") + norms(SHARED, "prompts_generator.layernorm")
    yield from norms(VISION, "vision_model.pre_layernorm", "vision_model.post_layernorm")
    yield from norms(VISION, "prompts_visual_layernorm")
    yield from {
        "mit.position_embedding": (1, FRAMES, SHARED),
        "prompts_generator.alpha": (SHARED,),
        "prompts_visual_projection": (VISION, SHARED),
        "text_model.embeddings.position_embedding.weight": (MAX_TOKENS, TEXT),
        "text_model.embeddings.token_embedding.weight": (len(TOKENS), TEXT),
        "text_projection.weight": (SHARED, TEXT),
        "vision_model.embeddings.class_embedding": (VISION,),
        "vision_model.embeddings.patch_embedding.weight": (VISION, 3, PATCH, PATCH),
        "vision_model.embeddings.position_embedding.weight": ((SIZE // PATCH) ** 2 + 1, VISION),
        "visual_projection.weight": (SHARED, VISION),
    }.items()
