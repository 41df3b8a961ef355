"""Loads a config with all of reelgraph's own parts registered, so that every name in it can be checked."""

from dataclasses import fields
from typing import Any

from omegaconf import DictConfig

import reelgraph.models.xclip
import reelgraph.readers.video_reader  # noqa: F401
from reelgraph.calculators import CalculatorGraph
from reelgraph.config.checking import ConfigError
from reelgraph.config.loading import ConfigSource, Overrides, load, register_section, to_plain
from reelgraph.graph.config import GraphConfig
from reelgraph.readers.zoo import get_reader

__all__ = ["DEFAULT_RECIPE", "get_reader", "load_config", "load_with_flags"]

DEFAULT_RECIPE = "xclip_k400"

register_section(dict[str, Any], name="graph")


def load_config(source: ConfigSource = DEFAULT_RECIPE, overrides: Overrides = ()) -> DictConfig:
    """Return the config in a YAML file, a shipped recipe or a mapping, with `overrides` applied.

    An override is "dotted.key=value" or a (key, value) pair. An unknown key, a wrong type or an unknown name
    raises `UsageError`, which names the file, the key and the nearest valid one.
    """
    return load(source, overrides, _gather_graph, _check_graph)


def load_with_flags(source: ConfigSource, overrides: Overrides, **flags: Any) -> DictConfig:
    """Return the config with a job's options applied last. An option that is None changes nothing."""
    sections = {"top_k": "model", "device": "model"}
    given = [
        (f"{sections.get(name, 'reader')}.{name}", value)
        for name, value in flags.items()
        if value is not None
    ]
    return load_config(source, [*([overrides] if isinstance(overrides, str) else overrides), *given])


def _gather_graph(data: dict[str, Any]) -> dict[str, Any]:
    """A graph's keys may stand at the top of a file, as they do in MediaPipe's."""
    if "node" not in data or "graph" in data:
        return data
    graph = {field.name: data.pop(field.name) for field in fields(GraphConfig) if field.name in data}
    return data | {"graph": graph}


def _check_graph(cfg: DictConfig) -> None:
    try:
        if cfg.graph:
            CalculatorGraph(to_plain(cfg.graph), cfg=cfg)
    except ConfigError as error:
        raise error.under("graph") from None
