"""Ports, and the `TAG:index:name` entries that connect them to streams and side packets.

A port has one spelling everywhere: its position if it has no tag (0, 1, ...), the bare tag for index 0
("IMAGE"), and both otherwise ("IMAGE:1").
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reelgraph.config.checking import ConfigError, join_keys

Port = str | int

_TAG = r"[A-Z_][A-Z0-9_]*"
_INDEX = r"0|[1-9][0-9]*"
_ENTRY = re.compile(rf"(?:(?P<tag>{_TAG}):(?:(?P<index>{_INDEX}):)?)?(?P<name>[a-z_][a-z0-9_]*)")
_REFERENCE = re.compile(rf"(?P<tag>{_TAG})?(?::(?P<index>{_INDEX}))?")


@dataclass(frozen=True)
class Link:
    """The stream or side packet at a port, and the config key that put it there."""

    name: str
    key: str


def make_port(tag: str, index: int) -> Port:
    """Return the port of that tag, which may be empty, and index."""
    if not tag:
        return index
    return f"{tag}:{index}" if index else tag


def split_port(port: Port) -> tuple[str, int]:
    """Return a port's tag and index."""
    if isinstance(port, int):
        return "", port
    tag, _, index = port.partition(":")
    return tag, int(index or 0)


def with_tag(ports: Iterable[Port], tag: str = "") -> list[Port]:
    """Return those of `ports` that have this tag, by index. The default picks the untagged ones."""
    return sorted((port for port in ports if split_port(port)[0] == tag), key=split_port)


def describe_port(port: Port) -> str:
    return f"untagged port {port}" if isinstance(port, int) else f"port {port!r}"


def parse_port(reference: Port) -> Port:
    """Return the port that a config refers to as `TAG`, `TAG:n`, `:n`, the empty string or a number."""
    if isinstance(reference, int):
        return reference
    if not (match := _REFERENCE.fullmatch(reference)):
        raise ValueError(f"{reference!r} is not a port; write 'TAG', 'TAG:1' or, without a tag, ':1'")
    return make_port(match["tag"] or "", int(match["index"] or 0))


def parse_links(entries: str | Sequence[str], key: str) -> dict[Port, Link]:
    """Return the ports that a list of entries connects, ordered by tag and then by index."""
    keyed = (
        {key: entries} if isinstance(entries, str) else {join_keys(key, i): e for i, e in enumerate(entries)}
    )
    links: dict[Port, Link] = {}
    untagged = 0
    for entry_key, entry in keyed.items():
        if not (match := _ENTRY.fullmatch(entry)):
            raise ConfigError(
                entry_key,
                f"is {entry!r}, but must be 'name', 'TAG:name' or 'TAG:index:name'; names are lower case "
                "and tags upper case, with digits and underscores",
            )
        port = make_port(match["tag"], int(match["index"] or 0)) if match["tag"] else untagged
        untagged += not match["tag"]
        if port in links:
            raise ConfigError(entry_key, f"connects {describe_port(port)} again; number them as 'TAG:1:name'")
        links[port] = Link(match["name"], entry_key)
    for port, link in links.items():
        tag, index = split_port(port)
        if index and make_port(tag, index - 1) not in links:
            raise ConfigError(link.key, f"has index {index}, but tag {tag!r} has no index {index - 1}")
    return {port: links[port] for port in sorted(links, key=split_port)}
