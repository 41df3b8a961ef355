"""Users' own steps on a clip's pixels, which a config adds after decoding."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any

from reelgraph.config.checking import ConfigError, parse, parse_arguments
from reelgraph.config.registry import Registry

MAPPERS: Registry[Callable[..., Any]] = Registry("mapper")
register_mapper = MAPPERS.register
"""Registers `mapper(pixels, **options) -> pixels`, on uint8 `[frames, height, width, 3]`."""


def build_mapper(step: str | Mapping[str, Any], key: str = "") -> Callable[[Any], Any]:
    """Return the function of pixels that a name, or a mapping of `name` and options, stands for."""
    options = {"name": step} if isinstance(step, str) else dict(step)
    if "name" not in options:
        raise ConfigError(f"{key}.name", "is missing")
    name_key = key if isinstance(step, str) else f"{key}.name"
    mapper = MAPPERS.get(parse(Annotated[str, MAPPERS], options.pop("name"), name_key))
    return partial(mapper, **parse_arguments(partial(mapper, None), options, key))
