"""What a calculator asks of the graph, so that bad wiring fails before anything runs."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from reelgraph.config.checking import ConfigError
from reelgraph.graph.ports import Link, Port, describe_port, make_port, split_port
from reelgraph.runtime.errors import suggest


@dataclass(frozen=True)
class PortSpec:
    """A port that needs more than a type.

    An `optional` port may be left unconnected. A `repeated` one stands for every index of its tag, or,
    declared as port 0, for every untagged port.
    """

    type: Any = Any
    _: KW_ONLY
    optional: bool = False
    repeated: bool = False


@dataclass(frozen=True)
class SameAs:
    """The type of an output that carries whatever arrives at the given input."""

    port: Port


@dataclass(frozen=True, kw_only=True)
class Contract:
    """A calculator's ports, each with a type or a `PortSpec`, and how it wants to be called.

    `offset` promises that a call at timestamp t emits at t + offset, if at all. The graph then moves the
    output bounds by itself, so that nodes downstream never wait for packets that will not come.
    With `process_timestamp_bounds`, `process` is also called, with empty inputs, when only a bound moves.
    `input_policy` names the policy that the calculator needs; a graph-wide policy does not replace it.
    """

    inputs: Mapping[Port, Any] = field(default_factory=dict)
    outputs: Mapping[Port, Any] = field(default_factory=dict)
    side_inputs: Mapping[Port, Any] = field(default_factory=dict)
    side_outputs: Mapping[Port, Any] = field(default_factory=dict)
    offset: int | None = None
    process_timestamp_bounds: bool = False
    input_policy: str | None = None


@dataclass(frozen=True)
class Wiring:
    """The ports that one node connects and the options that it gives, for contracts that depend on them."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    side_inputs: tuple[Port, ...]
    side_outputs: tuple[Port, ...]
    options: Mapping[str, Any]


def find_spec(declared: Mapping[Port, Any], port: Port) -> PortSpec | None:
    """Return what a contract says about a port, if it has one."""
    exact = port in declared
    first_of_tag = make_port(split_port(port)[0], 0)
    if not exact and first_of_tag not in declared:
        return None
    entry = declared[port if exact else first_of_tag]
    spec = entry if isinstance(entry, PortSpec) else PortSpec(entry)
    return spec if exact or spec.repeated else None


def match_ports(
    declared: Mapping[Port, Any], links: Mapping[Port, Link], key: str, calculator: str
) -> dict[Port, PortSpec]:
    """Return the spec of each connected port, having checked that none is unknown and none missing."""
    specs = {}
    for port, link in links.items():
        if (spec := find_spec(declared, port)) is None:
            raise unknown_port(declared, port, link.key, calculator)
        specs[port] = spec
    for port, entry in declared.items():
        if port not in links and not (isinstance(entry, PortSpec) and entry.optional):
            example = "name" if isinstance(port, int) else f"{port}:name"
            raise ConfigError(key, f"lacks {describe_port(port)}, which {calculator} needs; add {example!r}")
    return specs


def unknown_port(declared: Mapping[Port, Any], port: Port, key: str, owner: str) -> ConfigError:
    """Return the error for an entry that connects a port which its calculator or subgraph lacks."""
    tags = [each for each in declared if isinstance(each, str)]
    if tags:
        hint = suggest(str(port), tags)
    else:
        hint = f"it has {len(declared)} untagged and no tagged" if declared else "it has none of this kind"
    return ConfigError(key, f"connects {describe_port(port)}, which {owner} lacks; {hint}")
