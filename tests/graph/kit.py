"""Short ways to write calculators and configs in a test, and to drive a graph one step at a time."""

import itertools
from collections import defaultdict
from typing import Any

import reelgraph.calculators  # noqa: F401 - registers the library
from reelgraph.graph import Calculator, CalculatorGraph, Contract, Packet, PortSpec, register_calculator

PASS = "PassThroughCalculator"
PATIENCE = 30
ANY_NUMBER = {0: PortSpec(optional=True, repeated=True)}

_serial_numbers = itertools.count()


def scripted(process=None, *, open=None, close=None, **contract):
    """Register a calculator made of functions of `cc`, with any untagged ports, and return its name."""
    steps = {"open": open, "process": process, "close": close}
    members = {name: staticmethod(step or (lambda cc: None)) for name, step in steps.items()}
    members["contract"] = Contract(**{"inputs": ANY_NUMBER, "outputs": ANY_NUMBER, **contract})
    return register_calculator(type(f"Scripted{next(_serial_numbers)}", (Calculator,), members)).__name__


def mapping(function, **contract):
    """Register a calculator that emits `function` of its inputs' values, which are None where empty."""
    return scripted(lambda cc: cc.emit(function(*(each.value for each in cc.inputs.values()))), **contract)


def recorder(**contract):
    """Return a calculator's name, and the list of (timestamp, values) that gets an item for each call."""
    calls = []
    name = scripted(
        lambda cc: calls.append((cc.timestamp, [each.value for each in cc.inputs.values()])), **contract
    )
    return name, calls


def source(values, **contract):
    """Register a source that emits `values` at 0, 1, 2 and so on, afresh in each run."""

    class Source(Calculator):
        def open(self, cc):
            self.numbered = enumerate(values)

        def process(self, cc):
            if (numbered := next(self.numbered, None)) is None:
                cc.stop()
            else:
                cc.emit(numbered[1], timestamp=numbered[0])

    Source.contract = Contract(outputs={0: Any}, **contract)
    name = f"Source{next(_serial_numbers)}"
    register_calculator(Source, name=name)
    return name


def node(calculator, inputs="", outputs="", *, back_edge=None, policy=None, **settings):
    """Return a node's config. `inputs` and `outputs` are entries separated by spaces."""
    if back_edge is not None:
        settings["input_stream_info"] = [{"tag_index": back_edge, "back_edge": True}]
    if policy is not None:
        settings["input_stream_handler"] = policy
    return {
        "calculator": calculator,
        "input_stream": inputs.split(),
        "output_stream": outputs.split(),
        **settings,
    }


def config(inputs, *nodes, **settings):
    return {"input_stream": inputs.split(), "node": list(nodes), **settings}


def pairs(packets):
    return [(packet.value, packet.timestamp) for packet in packets]


class Rig(CalculatorGraph):
    """A graph whose watched streams are kept in `seen`, as (value, timestamp) pairs."""

    def __init__(self, inputs, *nodes, watch="", **settings):
        super().__init__(config(inputs, *nodes, **settings))
        self.seen = defaultdict(list)
        for stream in watch.split():
            self.observe_output_stream(stream, lambda name, packet: self.seen[name].extend(pairs([packet])))

    def started(self, **side_packets):
        self.start_run(side_packets)
        return self

    def add(self, stream, *timestamps, value=None):
        """Add packets, whose values are their timestamps unless given."""
        for timestamp in timestamps:
            self.add_packet_to_input_stream(stream, Packet(timestamp if value is None else value, timestamp))

    def step(self, stream, *timestamps, value=None):
        """Add packets, and let the graph go idle after each."""
        for timestamp in timestamps:
            self.add(stream, timestamp, value=value)
            self.wait_until_idle(PATIENCE)

    def step_bound(self, stream, bound):
        self.set_input_stream_timestamp_bound(stream, bound)
        self.wait_until_idle(PATIENCE)

    def step_close(self, stream):
        self.close_input_stream(stream)
        self.wait_until_idle(PATIENCE)

    def values(self, stream):
        return [value for value, _ in self.seen[stream]]

    def times(self, stream):
        return [timestamp for _, timestamp in self.seen[stream]]


def through(calculator, timestamps, **options):
    """Return what one node makes of packets whose values are their timestamps."""
    with Rig("a", node(calculator, "a", "x", options=options), watch="x").started() as rig:
        rig.add("a", *timestamps)
    return rig.seen["x"]
