"""Drives a graph in reelgraph or in MediaPipe, through the same calls. Run by graph.py, on a JSON request."""

import json
import os
import sys
import time
from operator import attrgetter


class MediaPipe:
    def __init__(self):
        import mediapipe

        # Its C++ logs each deadlock that it resolves. Python's own errors keep the real stream.
        sys.stderr = os.fdopen(os.dup(2), "w")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        self.graph = mediapipe.CalculatorGraph
        self._creator, self.value = mediapipe.packet_creator, mediapipe.packet_getter.get_int
        self.timestamp = attrgetter("timestamp.value")

    def packet(self, value):
        return (self._creator.create_bool if isinstance(value, bool) else self._creator.create_int)(value)


class Reelgraph:
    def __init__(self):
        import reelgraph.calculators  # noqa: F401 - registers the library
        from reelgraph.graph import Calculator, CalculatorGraph, Contract, Packet, register_calculator

        @register_calculator
        class ClassCalculator(Calculator):
            contract = Contract(inputs={0: int}, outputs={0: int}, offset=0)

            def process(self, cc):
                cc.emit(cc.inputs[0].value)

        @register_calculator
        def FunctionCalculator(number: int) -> int:
            return number

        self.graph, self.packet = CalculatorGraph, Packet
        self.value, self.timestamp = attrgetter("value"), attrgetter("timestamp")


def packets_of(library, config, feed, watch):
    """Return the (timestamp, value) pairs of each watched stream."""
    graph = library.graph(graph_config=config)
    seen = {stream: [] for stream in watch}
    for stream in watch:
        graph.observe_output_stream(
            stream, lambda name, packet: seen[name].append((library.timestamp(packet), library.value(packet)))
        )
    graph.start_run()
    for stream, timestamp, value in feed:
        graph.add_packet_to_input_stream(stream, library.packet(value), timestamp)
    graph.close()
    return seen


def seconds_of(library, config, count):
    """Return the time from adding the first of `count` packets to observing the last."""
    graph = library.graph(graph_config=config)
    seen = []
    graph.observe_output_stream("last", lambda name, packet: seen.append(library.timestamp(packet)))
    graph.start_run()
    graph.wait_until_idle()
    packet = library.packet(7)
    started = time.perf_counter()
    for timestamp in range(count):
        graph.add_packet_to_input_stream("first", packet, timestamp)
    graph.wait_until_idle()
    seconds = time.perf_counter() - started
    graph.close()
    if seen != list(range(count)):
        raise AssertionError("packets are missing or out of order")
    return seconds


if __name__ == "__main__":
    request = json.load(sys.stdin)
    library = {"mediapipe": MediaPipe, "reelgraph": Reelgraph}[request["library"]]()
    action = {"packets": packets_of, "seconds": seconds_of}[request["action"]]
    print(json.dumps([action(library, **case) for case in request["cases"]]))
