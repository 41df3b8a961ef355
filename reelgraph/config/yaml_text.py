"""Turns the text of a config file or an override into plain data."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from reelgraph.runtime.errors import UsageError

MAX_BYTES = 4 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000

# YAML 1.1, which PyYAML follows, reads `no` as false, `010` as 8, `1:30` as 90 and `1e-4` as text.
# These rules read what people mean; `None` is how Paddle's configs spell null.
_SCALARS = {
    "null": r"~|null|Null|NULL|None|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*(_[0-9]{3})*)",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+|\.inf)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(None, None, f"nested deeper than {MAX_DEPTH} levels", self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key.value, Hashable)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"key {key.value!r} is given twice", key.start_mark)
            seen.add(key.value)
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        # Aliases let a few lines stand for billions of values, or for a loop, so count before building.
        level, count = [node], 0
        for _ in range(MAX_DEPTH):
            parents, level = level, []
            for parent in (parent for parent in parents if isinstance(parent, yaml.CollectionNode)):
                count += len(parent.value)
                if count > MAX_VALUES:
                    raise yaml.MarkedYAMLError(
                        None, None, f"more than {MAX_VALUES} values", parent.start_mark
                    )
                level += (item[1] if isinstance(item, tuple) else item for item in parent.value)
        if level:
            raise yaml.MarkedYAMLError(None, None, f"nested deeper than {MAX_DEPTH} levels", node.start_mark)
        return super().construct_document(node)


for _tag, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^({_pattern})$"), None)


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the mapping in a YAML file. Nothing in it is executed; an empty file is an empty mapping."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the config {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is not a config: it is larger than {MAX_BYTES >> 20} MB")
    content = _load(data, str(path))
    if not isinstance(content, dict | None):
        raise UsageError(f"{path} is not a config: it must hold 'key: value' lines")
    return content or {}


def read_assignment(assignment: str) -> tuple[str, Any]:
    """Return the name and the value in "name=value".

    Only a whole list, mapping, quoted string, number, boolean or null is YAML. Anything else is taken as
    typed, so that a path can hold `#` or `: `.
    """
    name, equals, text = map(str.strip, assignment.partition("="))
    if not (name and equals):
        raise UsageError(f"{assignment!r} must be a name, '=' and a value, such as reader.workers=4")
    bracketed = text[:1] + text[-1:] in ("[]", "{}", '""', "''")
    if bracketed or any(re.fullmatch(_SCALARS[tag], text) for tag in ("null", "bool", "int", "float")):
        return name, _load(text, f"the value in {assignment!r}")
    return name, text


def _load(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{source}{line}: {error.problem}") from None
    except yaml.reader.ReaderError:
        raise UsageError(f"{source} is not UTF-8 text; save it as UTF-8") from None
