"""Calculators that decide where packets go, and leave their values and timestamps alone."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

from reelgraph.graph import (
    Calculator,
    Context,
    Contract,
    Port,
    PortSpec,
    SameAs,
    Wiring,
    register_calculator,
    with_tag,
)


def mirrored(ports: Iterable[Port]) -> dict[Port, Any]:
    """Return the outputs of a contract that forwards each of these inputs to the port of the same name."""
    return {port: SameAs(port) for port in ports}


def forward_headers(cc: Context, ports: Iterable[Port]) -> None:
    for port in ports:
        if port in cc.input_headers:
            cc.set_header(cc.input_headers[port], port)


@register_calculator
class PassThroughCalculator(Calculator):
    """Forwards each input, with its header, to the output of the same port. Side packets likewise."""

    @classmethod
    def get_contract(cls, wiring: Wiring) -> Contract:
        return Contract(
            inputs=dict.fromkeys(wiring.inputs, Any),
            outputs=mirrored(wiring.inputs),
            side_inputs=dict.fromkeys(wiring.side_inputs, Any),
            side_outputs=mirrored(wiring.side_inputs) if wiring.side_outputs else {},
            offset=0,
        )

    def open(self, cc: Context) -> None:
        forward_headers(cc, cc.inputs)
        for port in cc.contract.side_outputs:
            cc.set_side_output(cc.side_inputs[port], port)

    def process(self, cc: Context) -> None:
        for port, packet in cc.inputs.items():
            if not packet.is_empty:
                cc.outputs[port].add(packet)


@register_calculator
class GateCalculator(Calculator):
    """Forwards the untagged inputs at the timestamps when the gate is open.

    ALLOW or DISALLOW, as a stream or a side packet, controls it; without either, the `allow` option does.
    Where a control stream has no packet, `empty_packets_as_allow` decides. The optional STATE_CHANGE
    output has the new state whenever it flips.
    """

    _CONTROLS = ("ALLOW", "DISALLOW")

    def __init__(self, allow: bool = False, empty_packets_as_allow: bool = False) -> None:
        self._allow = allow
        self._empty_packets_as_allow = empty_packets_as_allow
        self._was_open: bool | None = None

    @classmethod
    def get_contract(cls, wiring: Wiring) -> Contract:
        if sum(port in cls._CONTROLS for port in wiring.inputs + wiring.side_inputs) > 1:
            raise ValueError("a gate takes only one ALLOW or DISALLOW, as a stream or as a side packet")
        # Any value is read as true or false, since NumPy's comparisons do not give a `bool`.
        controls: dict[Port, Any] = dict.fromkeys(cls._CONTROLS, PortSpec(optional=True))
        return Contract(
            inputs={0: PortSpec(repeated=True), **controls},
            outputs={**mirrored(with_tag(wiring.inputs)), "STATE_CHANGE": PortSpec(bool, optional=True)},
            side_inputs=controls,
            offset=0,
        )

    def open(self, cc: Context) -> None:
        self._data = with_tag(cc.inputs)
        self._control = next((port for port in self._CONTROLS if port in cc.inputs), None)
        forward_headers(cc, self._data)
        for port, value in cc.side_inputs.items():
            self._allow = bool(value) == (port == "ALLOW")
        if self._control is None and not self._allow:
            for port in self._data:
                cc.outputs[port].close()

    def process(self, cc: Context) -> None:
        is_open = self._is_open(cc)
        if self._was_open is not None and is_open != self._was_open:
            cc.emit(is_open, "STATE_CHANGE")
        self._was_open = is_open
        for port in self._data if is_open else ():
            if not cc.inputs[port].is_empty:
                cc.outputs[port].add(cc.inputs[port])

    def _is_open(self, cc: Context) -> bool:
        if self._control is None:
            return self._allow
        control = cc.inputs[self._control]
        if control.is_empty:
            return self._empty_packets_as_allow
        return bool(control.value) == (self._control == "ALLOW")


@register_calculator
class MuxCalculator(Calculator):
    """Forwards to OUTPUT the INPUT whose index is on SELECT, without waiting for the other inputs."""

    contract = Contract(
        inputs={"INPUT": PortSpec(repeated=True), "SELECT": int},
        outputs={"OUTPUT": Any},
        offset=0,
        input_policy="Mux",
    )

    def open(self, cc: Context) -> None:
        self._choices = dict(enumerate(with_tag(cc.inputs, "INPUT")))

    def process(self, cc: Context) -> None:
        selection = cc.inputs["SELECT"]
        if not selection.is_empty and not (chosen := cc.inputs[self._choices[selection.value]]).is_empty:
            cc.outputs["OUTPUT"].add(chosen)


@register_calculator
class RoundRobinDemuxCalculator(Calculator):
    """Deals the input's packets to the OUTPUT ports in turn. SELECT tells a Mux how to merge them again."""

    contract = Contract(
        inputs={0: Any},
        outputs={"OUTPUT": PortSpec(SameAs(0), repeated=True), "SELECT": PortSpec(int, optional=True)},
        offset=0,
    )

    def open(self, cc: Context) -> None:
        self._turns = cycle(enumerate(with_tag(cc.outputs, "OUTPUT")))

    def process(self, cc: Context) -> None:
        index, port = next(self._turns)
        cc.outputs[port].add(cc.inputs[0])
        cc.emit(index, "SELECT")
