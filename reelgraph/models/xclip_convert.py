"""Turns an X-CLIP checkpoint into ONNX graphs in the cache, once."""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reelgraph.models import hub
from reelgraph.models.cache import cached_folder, digest
from reelgraph.models.xclip_spec import read_spec

GRAPH_VERSION = 1  # Raise it with any change to xclip_graph.py or int8.py, so that graphs are built again.
_SMALL_FILES = ("config.json", "preprocessor_config.json", "tokenizer.json")
_WEIGHTS = "model.safetensors"
_FILES = (*_SMALL_FILES, _WEIGHTS)

_log = logging.getLogger(__name__)


def converted(checkpoint: str) -> Path:
    """Return a folder with all that a run needs, so that it never asks the hub."""
    key = [hub.identity(checkpoint, _FILES), GRAPH_VERSION]
    return cached_folder("xclip", key, partial(_convert, checkpoint))


def converted_to_int8(checkpoint: str) -> Path:
    """Return a folder with another video.onnx."""
    return cached_folder("xclip-int8", converted(checkpoint).name, partial(_convert_to_int8, checkpoint))


def _convert(checkpoint: str, folder: Path) -> None:
    from reelgraph.models.onnx_builder import GraphBuilder
    from reelgraph.models.xclip_graph import build_text_graph, build_video_graph

    with _reading(checkpoint) as (source, weight):
        spec = read_spec(source)
        for name, build in (("text", build_text_graph), ("video", build_video_graph)):
            with (folder / f"{name}.data").open("wb") as data:
                build(GraphBuilder(weight, data), spec, folder / f"{name}.onnx")
    small = [shutil.copyfile(source / name, folder / name).read_text("utf-8") for name in _SMALL_FILES]
    with (source / _WEIGHTS).open("rb") as file:
        weights = hashlib.file_digest(file, "sha256").hexdigest()
    (folder / "weights.json").write_text(json.dumps(digest([weights, small])))


def _convert_to_int8(checkpoint: str, folder: Path) -> None:
    from reelgraph.models.int8 import Int8Builder
    from reelgraph.models.xclip_graph import HEAVY_LAYERS, build_video_graph

    with _reading(checkpoint) as (source, weight), (folder / "video.data").open("wb") as data:
        build_video_graph(Int8Builder(weight, data, HEAVY_LAYERS), read_spec(source), folder / "video.onnx")


@contextmanager
def _reading(checkpoint: str) -> Iterator[tuple[Path, Callable[[str], NDArray[np.float32]]]]:
    """Give the checkpoint's folder, and a function that returns a weight by its name."""
    source = hub.fetch(checkpoint, _FILES)
    _log.info("Converting %s; this happens once", checkpoint)
    with hub.reading(source, "X-CLIP") as (weight, _):
        yield source, weight
