"""X-CLIP: scores a clip against any labels that can be put in words."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from omegaconf import DictConfig

from reelgraph.config.configurable import configurable
from reelgraph.gl import Buffer, Context
from reelgraph.gl.group import gl_executor
from reelgraph.models.cache import cached_folder, digest
from reelgraph.models.devices import choose_gpu, describe_device
from reelgraph.models.openvino_engine import OpenVinoEngine, Precision, has_exact_int8, has_native_bfloat16
from reelgraph.models.xclip_convert import GRAPH_VERSION, converted, converted_to_int8
from reelgraph.models.xclip_spec import read_spec
from reelgraph.models.zoo import AskedPrecision, InputSpec, ModelConfig, register_model
from reelgraph.runtime.errors import UsageError

MAX_LABELS = 100_000
_CHECKED_IN_BFLOAT16 = {ModelConfig.checkpoint}
_TOKENS_AT_ONCE = 1024
_MOST_CLIPS_PER_RUN = 8
_MOST_TENSOR_BYTES = 64 << 20  # Half of what every driver lets a shader address.


@register_model("xclip")
class XClip:
    """A `Model` from a hub name or a folder. Without `labels`, it scores the 400 classes of Kinetics."""

    @configurable
    def __init__(
        self,
        checkpoint: str = ModelConfig.checkpoint,
        labels: Sequence[str] | None = None,
        precision: AskedPrecision = "auto",
        device: str = "cpu",
        clips_per_run: int | None = None,
    ) -> None:
        self.labels: Sequence[str] = labels or _kinetics_labels()
        if len(self.labels) > MAX_LABELS:
            raise UsageError(f"{len(self.labels)} labels are past the limit of {MAX_LABELS}")
        needs_cpu = precision in ("bfloat16", "int8")
        if needs_cpu and device.startswith("gl"):
            raise UsageError(
                f"model.precision is {precision}, but GL computes in float32; use auto or float32"
            )
        self.gpu = None if needs_cpu else choose_gpu(device)
        self._floats: Precision = "float32" if self.gpu else _choose_floats(precision, checkpoint)
        self.precision = f"int8 and {self._floats}" if precision == "int8" else self._floats
        self._folder = converted(checkpoint)
        self._video = (converted_to_int8(checkpoint) if precision == "int8" else self._folder) / "video.onnx"
        self._spec = spec = read_spec(self._folder)
        self.input = InputSpec(spec.num_frames, spec.image_size, spec.mean, spec.std)
        weights = json.loads((self._folder / "weights.json").read_bytes())
        embedded = cached_folder("labels", [weights, GRAPH_VERSION, self.labels], self._embed_labels)
        self._embeddings = np.load(embedded / "embeddings.npy")
        labels_named = f"{len(self.labels)} labels ({digest(self.labels)})"
        self.settings = {"model": f"X-CLIP ({weights})", "labels": labels_named, "precision": self.precision}
        where = describe_device(self.gpu)
        self.description = f"{checkpoint} on {where} in {self.precision}, {len(self.labels)} labels"
        self.clips_per_run = clips_per_run or self._fitting_clips()
        self.context: Context | None = None
        self._logits: Callable[[Any], NDArray[np.float32]] | None = None

    @classmethod
    def from_config(cls, cfg: DictConfig) -> dict[str, Any]:
        return {key: cfg.model[key] for key in ("checkpoint", "precision", "device", "clips_per_run")}

    def load(self, lanes: int) -> None:
        self.close()
        file, labels = self._video, {"labels": self._embeddings}
        if self.gpu:
            from reelgraph.models.gl import GlEngine

            self.context = gl_executor(self.gpu.index)
            shaders = GlEngine(file, self.context, labels)
            self._logits = lambda clips: shaders({"pixels": clips})
        else:
            engine = OpenVinoEngine(file, self._floats, lanes)
            # One clip fills the CPU as well as many do, and so no score can depend on a batch mate.
            self._logits = lambda clips: np.concatenate([engine({"pixels": c[None]} | labels) for c in clips])

    def close(self) -> None:
        context, self.context, self._logits = self.context, None, None
        if context:
            context.shutdown()

    def __call__(self, clips: NDArray[np.float32] | Buffer) -> NDArray[np.float32]:
        if self._logits is None:
            raise RuntimeError("call load() before scoring clips")
        logits = self._logits(clips)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def _fitting_clips(self) -> int:
        """Return how many clips to score at once. Only hardware has the idle units that a batch fills."""
        if self.gpu is None or self.gpu.is_software:
            return 1
        spec = self._spec
        tokens = spec.num_frames * (spec.patches + 1)
        # The largest tensors are those inside the feed-forward layers, four times as wide as their towers.
        clip_bytes = 4 * 4 * max(tokens * spec.vision.width, len(self.labels) * spec.prompts.width)
        return max(1, min(_MOST_CLIPS_PER_RUN, _MOST_TENSOR_BYTES // clip_bytes))

    def _embed_labels(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokens = [tokenizer.encode(label).ids for label in self.labels]
        # Labels of one length go together, so no work is spent on padding.
        by_length = defaultdict(list)
        for position, (label, ids) in enumerate(zip(self.labels, tokens, strict=True)):
            if len(ids) > self._spec.max_tokens:
                limit = self._spec.max_tokens
                raise UsageError(
                    f"the label {label[:40]!r}... is {len(ids)} tokens long; the limit is {limit}"
                )
            by_length[len(ids)].append(position)
        engine = OpenVinoEngine(self._folder / "text.onnx")
        embeddings = np.empty((len(tokens), self._spec.prompts.width), np.float32)
        for length, positions in by_length.items():
            for some in np.array_split(positions, 1 + len(positions) * length // _TOKENS_AT_ONCE):
                embeddings[some] = engine({"tokens": np.array([tokens[position] for position in some])})
        np.save(folder / "embeddings.npy", embeddings)


def _kinetics_labels() -> list[str]:
    return Path(__file__).with_name("kinetics400.txt").read_text(encoding="utf-8").splitlines()


def _choose_floats(asked: AskedPrecision, checkpoint: str) -> Precision:
    if asked == "int8" and not has_exact_int8():
        raise UsageError("model.precision is int8, which needs an x86 CPU with VNNI, under Linux; use auto")
    if asked == "auto" or asked == "int8":
        return "bfloat16" if checkpoint in _CHECKED_IN_BFLOAT16 and has_native_bfloat16() else "float32"
    if asked == "bfloat16" and not has_native_bfloat16():
        raise UsageError("model.precision is bfloat16, which this CPU does not have; use auto or float32")
    return asked
