"""X-CLIP: scores a clip against any labels that can be put in words."""

import hashlib
import json
import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from omegaconf import DictConfig

from reelgraph.config.configurable import configurable
from reelgraph.gl import Buffer, Context
from reelgraph.gl.group import gl_executor
from reelgraph.models import hub
from reelgraph.models.cache import cached_folder, digest
from reelgraph.models.devices import choose_gpu, describe_device
from reelgraph.models.openvino_engine import OpenVinoEngine, Precision, has_native_bfloat16
from reelgraph.models.xclip_spec import read_spec
from reelgraph.models.zoo import InputSpec, ModelConfig, register_model
from reelgraph.runtime.errors import UsageError

MAX_LABELS = 100_000
_SMALL_FILES = ("config.json", "preprocessor_config.json", "tokenizer.json")
_WEIGHTS = "model.safetensors"
_GRAPH_VERSION = 1  # Raise it with any change to xclip_graph.py, so that cached graphs are built again.
_CHECKED_IN_BFLOAT16 = {ModelConfig.checkpoint}
_TOKENS_AT_ONCE = 1024
_MOST_CLIPS_PER_RUN = 8
_MOST_TENSOR_BYTES = 64 << 20  # Half of what every driver lets a shader address.

_log = logging.getLogger(__name__)


@register_model("xclip")
class XClip:
    """A `Model` from a hub name or a folder. Without `labels`, it scores the 400 classes of Kinetics."""

    @configurable
    def __init__(
        self,
        checkpoint: str = ModelConfig.checkpoint,
        labels: Sequence[str] | None = None,
        precision: Precision | Literal["auto"] = "auto",
        device: str = "cpu",
        clips_per_run: int | None = None,
    ) -> None:
        self.labels: Sequence[str] = labels or _kinetics_labels()
        if len(self.labels) > MAX_LABELS:
            raise UsageError(f"{len(self.labels)} labels are past the limit of {MAX_LABELS}")
        if precision == "bfloat16" and device.startswith("gl"):
            raise UsageError("model.precision is bfloat16, but GL computes in float32; use auto or float32")
        self.gpu = None if precision == "bfloat16" else choose_gpu(device)
        self.precision: Precision = "float32" if self.gpu else _choose_precision(precision, checkpoint)
        identity = hub.identity(checkpoint, (*_SMALL_FILES, _WEIGHTS))
        self._folder = cached_folder("xclip", [identity, _GRAPH_VERSION], partial(_convert, checkpoint))
        self._spec = spec = read_spec(self._folder)
        self.input = InputSpec(spec.num_frames, spec.image_size, spec.mean, spec.std)
        weights = json.loads((self._folder / "weights.json").read_bytes())
        embedded = cached_folder("labels", [weights, _GRAPH_VERSION, self.labels], self._embed_labels)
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
        file, labels = self._folder / "video.onnx", {"labels": self._embeddings}
        if self.gpu:
            from reelgraph.models.gl import GlEngine

            self.context = gl_executor(self.gpu.index)
            shaders = GlEngine(file, self.context, labels)
            self._logits = lambda clips: shaders({"pixels": clips})
        else:
            engine = OpenVinoEngine(file, self.precision, lanes)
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


def _choose_precision(asked: Precision | Literal["auto"], checkpoint: str) -> Precision:
    if asked == "auto":
        return "bfloat16" if checkpoint in _CHECKED_IN_BFLOAT16 and has_native_bfloat16() else "float32"
    if asked == "bfloat16" and not has_native_bfloat16():
        raise UsageError("model.precision is bfloat16, which this CPU does not have; use auto or float32")
    return asked


def _convert(checkpoint: str, folder: Path) -> None:
    """Fill `folder` with all that later runs need, so that they never ask the hub."""
    from safetensors import SafetensorError, safe_open

    from reelgraph.models.onnx_builder import GraphBuilder
    from reelgraph.models.xclip_graph import build_text_graph, build_video_graph

    source = hub.fetch(checkpoint, (*_SMALL_FILES, _WEIGHTS))
    _log.info("Converting %s; this happens once", checkpoint)
    for name in _SMALL_FILES:
        shutil.copyfile(source / name, folder / name)

    def weight(name: str) -> NDArray[np.float32]:
        # Opening the file for each tensor keeps its pages from adding up in this process's memory.
        with safe_open(source / _WEIGHTS, "numpy") as weights:
            return np.asarray(weights.get_tensor(name), np.float32)

    try:
        spec = read_spec(source)
        for name, build in (("text", build_text_graph), ("video", build_video_graph)):
            with (folder / f"{name}.data").open("wb") as data:
                build(GraphBuilder(weight, data), spec, folder / f"{name}.onnx")
    except (SafetensorError, json.JSONDecodeError, KeyError) as error:
        raise UsageError(f"{source} is not a whole X-CLIP checkpoint: {error}") from error
    with (source / _WEIGHTS).open("rb") as file:
        weights = hashlib.file_digest(file, "sha256").hexdigest()
    small = [(folder / name).read_text(encoding="utf-8") for name in _SMALL_FILES]
    (folder / "weights.json").write_text(json.dumps(digest([weights, small])))
