"""Builds a config from a file, the files that it inherits from, and overrides."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from reelgraph.config.checking import ConfigError, join_keys, parse, refuse_unknown_keys
from reelgraph.config.imports import import_modules, locate_module
from reelgraph.config.registry import Registry
from reelgraph.config.yaml_text import read_assignment, read_yaml
from reelgraph.runtime.errors import UsageError, suggest

SECTIONS: Registry[Any] = Registry("config section")
register_section = SECTIONS.register
"""`@register_section("name")` on a dataclass adds a top-level section with its keys and defaults."""

# The wheel has the recipes inside the package, and a clone has them beside it.
_PACKAGE = Path(__file__).parents[1]
SHIPPED = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | DictConfig
Overrides = Iterable[str | tuple[str, Any]]
Translate = Callable[[dict[str, Any]], dict[str, Any]]


def load(
    source: ConfigSource, overrides: Overrides, translate: Translate, check: Callable[[DictConfig], None]
) -> DictConfig:
    """Return the checked config, with every default filled in and no room for unknown keys.

    An override is "dotted.key=value", or a (key, value) pair. `translate` brings each file's data into our
    sections. `check` looks for faults that span keys; like all others, the `ConfigError` that it raises
    gains the name of the file that set the key.
    """
    draft = _Draft(translate)
    if isinstance(source, Mapping):
        draft.add(to_plain(source), Path(), "")
    else:
        draft.add_file(find_config(source))
    for override in [overrides] if isinstance(overrides, str) else overrides:
        draft.override(override)
    try:
        cfg = draft.finish()
        check(cfg)
    except ConfigError as error:
        raise ConfigError(error.key, error.problem, draft.origin_of(error.key)) from None
    return cfg


def find_config(name: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """Return the config at that path, or else the shipped one of that name."""
    path = folder / Path(name).expanduser()
    shipped = {file.stem: file for file in SHIPPED.glob("*.yaml")}
    bare = os.fspath(name).removeprefix("configs/").removesuffix(".yaml")
    if bare in shipped and not path.is_file():
        return shipped[bare]
    if not path.exists():
        hint = suggest(path.stem, shipped)
        raise UsageError(f"there is no config {path}, nor a shipped one of that name; {hint}")
    return path


def to_plain(value: Any) -> Any:
    """Return a copy of a config, or of a part of one, as dicts, lists and scalars."""
    if OmegaConf.is_config(value):
        return OmegaConf.to_container(value, resolve=True)
    if isinstance(value, Mapping):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class _Draft:
    """The merged data so far, and where each key came from."""

    def __init__(self, translate: Translate) -> None:
        self._translate = translate
        self.data: dict[str, Any] = {}
        self.imports: dict[str, str] = {}
        self.origins: dict[str, str] = {}

    def add_file(self, path: Path, heirs: tuple[Path, ...] = ()) -> None:
        if path.resolve() in [heir.resolve() for heir in heirs]:
            raise UsageError("configs inherit in a circle: " + " -> ".join(map(str, (*heirs, path))))
        self.add(read_yaml(path), path.parent, str(path), (*heirs, path))

    def add(self, data: dict[str, Any], folder: Path, origin: str, heirs: tuple[Path, ...] = ()) -> None:
        for base in _names(data.pop("_BASE_", None), "_BASE_", origin):
            try:
                path = find_config(base, folder)
            except UsageError as error:
                raise ConfigError("_BASE_", f"cannot be followed: {error}", origin) from None
            self.add_file(path, heirs)
        for module in _names(data.pop("imports", None), "imports", origin):
            self.imports.setdefault(locate_module(module, folder), origin)
        try:
            data = self._translate(data)
        except ConfigError as error:
            raise ConfigError(error.key, error.problem, origin) from None
        # A section whose lines are all commented out reads as null, and should change nothing.
        data = {key: value for key, value in data.items() if value is not None or key not in self.data}
        self.data = merge(self.data, data)
        self.origins.update(dict.fromkeys(_keys(data), origin))

    def override(self, override: str | tuple[str, Any]) -> None:
        if isinstance(override, str):
            (key, value), origin = read_assignment(override), f"override {override!r}"
        else:
            key, value, origin = override[0], to_plain(override[1]), ""
        if key == "_BASE_":
            raise ConfigError(key, "can only stand in a file", origin)
        if key == "imports":
            self.add({key: value}, Path(), origin)
            return
        self.data = set_key(self.data, key.split("."), value, key, origin)
        self.origins.update(dict.fromkeys([key, *_keys(value, key)], origin))

    def origin_of(self, key: str) -> str:
        """Return who last set the key, something within it, or else the nearest key above it."""
        within = [origin for other, origin in self.origins.items() if other.startswith(f"{key}.")]
        if key in self.origins or within:
            return self.origins[key] if key in self.origins else within[-1]
        return self.origin_of(key.rpartition(".")[0]) if key else ""

    def finish(self) -> DictConfig:
        for module, origin in self.imports.items():
            try:
                import_modules([module])
            except UsageError as error:
                self.origins["imports"] = origin
                raise ConfigError("imports", f"cannot be followed: {error}") from None
        refuse_unknown_keys(self.data, ["_BASE_", "imports", *(name for name, _ in SECTIONS)])
        content: dict[str, Any] = {"imports": list(self.imports)}
        for name, annotation in SECTIONS:
            given = self.data.get(name)
            section = parse(annotation, {} if given is None else given, name)
            is_record = dataclasses.is_dataclass(annotation)
            content[name] = dataclasses.asdict(section) if is_record else section
        cfg = DictConfig(_escape(content))
        OmegaConf.set_struct(cfg, True)
        return cfg


def _names(value: Any, key: str, origin: str) -> list[str]:
    try:
        names: list[str] | str | None = parse(list[str] | str | None, value, key)
    except ConfigError as error:
        raise ConfigError(error.key, error.problem, origin) from None
    return [names] if isinstance(names, str) else names or []


def merge(base: Any, new: Any) -> Any:
    """Mappings merge key by key; anything else replaces."""
    if isinstance(base, dict) and isinstance(new, dict):
        return base | {key: merge(base.get(key), value) for key, value in new.items()}
    return new


def set_key(data: Any, path: list[str], value: Any, key: str, origin: str) -> Any:
    if not path:
        return merge(data, value)
    step, *rest = path
    if isinstance(data, list):
        if not step.isdecimal() or int(step) >= len(data):
            raise ConfigError(key, f"needs a position below {len(data)} in place of {step!r}", origin)
        return [
            set_key(item, rest, value, key, origin) if i == int(step) else item for i, item in enumerate(data)
        ]
    data = data if isinstance(data, dict) else {}
    return data | {step: set_key(data.get(step), rest, value, key, origin)}


def _keys(data: Any, parent: str = "") -> Iterator[str]:
    if isinstance(data, dict | list):
        for name, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield join_keys(parent, name)
            yield from _keys(value, join_keys(parent, name))


def _escape(value: Any) -> Any:
    """Make OmegaConf hand text back as written: it would act on `${...}` and `???` in a label or path."""
    if isinstance(value, dict):
        return {key: _escape(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escape(item) for item in value]
    if isinstance(value, str):
        return "\\" + value if re.fullmatch(r"\\*\?\?\?", value) else re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return value
