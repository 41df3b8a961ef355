"""What tagging needs of a model, and the config section that chooses one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from omegaconf import DictConfig

from reelgraph.config.checking import AtLeast
from reelgraph.config.loading import register_section
from reelgraph.config.registry import Registry


@dataclass(frozen=True)
class InputSpec:
    """The clips that a model takes. It sees `(pixels / 255 - mean) / std`, with the channels last."""

    num_frames: int
    size: int
    mean: Sequence[float]
    std: Sequence[float]


class Model(Protocol):
    """Scores clips against labels. Building one is quick once cached; `load` does the heavy part."""

    labels: Sequence[str]
    input: InputSpec
    settings: Mapping[str, Any]
    """As JSON values, all that shapes the scores, so that results from other settings are never mixed in."""
    description: str
    """What runs, where, and in which precision."""

    def load(self, lanes: int) -> None:
        """Get ready for `lanes` threads to call at once."""

    def __call__(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return probabilities `[clips, labels]` for `[clips, frames, height, width, 3]`."""


MODELS: Registry[Callable[..., Model]] = Registry("model")
register_model = MODELS.register


@register_section("model")
@dataclass(frozen=True)
class ModelConfig:
    name: Annotated[str, MODELS] = "xclip"
    checkpoint: str = "microsoft/xclip-base-patch32"
    labels: list[str] | str | None = None
    top_k: Annotated[int, AtLeast(1)] = 5
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    device: Literal["auto", "cpu"] = "auto"


def build_model(cfg: DictConfig, labels: Sequence[str] | None) -> Model:
    """Return the model that the config names, for these labels or else its own."""
    return MODELS.get(cfg.model.name)(cfg, labels=labels)
